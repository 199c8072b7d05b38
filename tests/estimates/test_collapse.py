import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import clusters, keep_labels

from fewlabel import FewLabelClassifier, label, load
from fewlabel.estimates.collapse import collapse


def collapse_of(X, y):
    return collapse(FewLabelClassifier().fit(X, y).label_distributions_, y)


def test_an_unscaled_column_costs_no_accuracy_in_the_run_or_its_model(tmp_path):
    X, truth = clusters([100] * 4)
    X[:, 17] = 1e9 + 1e6 * np.random.default_rng(0).normal(size=len(X))
    y, names = keep_labels(truth, 5), np.arange(len(X)).astype(str)
    np.savez(vectors := tmp_path / "vectors.npz", file_name=names, vectors=X)
    result = label(vectors, dict(zip(names, y, strict=True)), out=tmp_path / "run")
    assert_array_equal(result.labels.astype(int), truth)
    assert_array_equal(load(tmp_path / "run").predict(X).astype(int), truth)


@pytest.mark.parametrize("n_rare", [5, 50])
@pytest.mark.parametrize("noise", [1, 4])
def test_a_pool_that_truly_is_nearly_all_one_class_is_no_collapse(n_rare, noise):
    X, truth = clusters([900, n_rare, n_rare], noise=noise)
    y = keep_labels(truth, 3)
    y[:40] = 0
    assert collapse_of(X, y) is None


def test_a_class_that_takes_the_other_classes_labels_is_named():
    codes = np.array([0, 0, 1, 1, 2, 2, *[-1] * 10])
    probabilities = np.eye(3)[[*[2] * 15, 0]]
    assert collapse(probabilities, codes) == (2, 0.9)


def test_nothing_is_said_where_nothing_is_predicted():
    assert collapse(np.eye(2)[[0] * 8], np.arange(8) % 2) is None
