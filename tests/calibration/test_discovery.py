import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import clusters, keep_labels

from fewlabel.calibration import discovery
from fewlabel.neighbours.search import nearest


def groups(X, y):
    X, known = X.astype("f4"), np.flatnonzero(y != -1)
    novelty = nearest(X, X[known], 1)[1][:, 0]
    return discovery.groups_in_pool(novelty, known, X[known], y[known], X.__getitem__)


def labels_for(truth, n_known):
    return np.where(truth < n_known, keep_labels(truth, 6), -1)


def test_a_class_midway_between_two_others_is_found():
    X, truth = clusters([100, 100, 200], noise=0.15)
    X[200:] += X[:200].mean(axis=0) - X[200:].mean(axis=0)
    assert_array_equal(groups(X, labels_for(truth, 2)), np.where(truth == 2, 0, -1))


def test_a_class_that_is_spread_out_stays_one_group():
    X, truth = clusters([100, 100, 100], noise=0.2)
    X[200:] += np.random.default_rng(1).normal(size=X[200:].shape) * 0.8
    assert_array_equal(groups(X, labels_for(truth, 2)), np.where(truth == 2, 0, -1))


def test_a_pool_of_new_classes_alone_gives_a_group_for_each_largest_first():
    X, truth = clusters([6, 6, 30, 60], noise=0.3)
    assert_array_equal(groups(X, labels_for(truth, 2)), np.array([-1, -1, 1, 0])[truth])


@pytest.mark.parametrize("noise", [0, 0.3, 2])
def test_nothing_is_found_where_every_class_has_labels(noise):
    X, truth = clusters([300, 60, 20], noise=noise)
    assert (groups(X, labels_for(truth, 3)) == -1).all()


def test_a_rare_class_is_found_whole_in_a_pool_that_is_sampled(monkeypatch):
    for name, size in {"CANDIDATES": 300, "SAMPLE": 150, "BACKDROP": 100}.items():
        monkeypatch.setattr(discovery, f"_MAX_{name}", size)
    X, truth = clusters([3000, 3000, 40], noise=0.3)
    y = np.where(truth < 2, keep_labels(truth, 40), -1)
    assert_array_equal(groups(X, y), np.where(truth == 2, 0, -1))


def test_spread_is_the_distance_between_two_labels_of_a_class():
    pairs = np.random.default_rng(0).normal(size=(500, 2, 4))
    offsets = (pairs - pairs.mean(axis=1, keepdims=True)).reshape(-1, 4)
    expected = ((pairs[:, 0] - pairs[:, 1]) ** 2).sum(axis=1).mean() / 30
    assert discovery._spread(offsets, n_classes=500, apart=30) == pytest.approx(expected, rel=0.01)


def test_one_label_per_class_is_enough_to_find_another():
    X, truth = clusters([100, 100, 100], noise=0.2)
    y = np.where(truth < 2, keep_labels(truth, 1), -1)
    assert_array_equal(groups(X, y), np.where(truth == 2, 0, -1))
