"""Confidence and flags, which every method gets from the same code."""

import numpy as np
import pytest
from support import clusters, keep_labels

from fewlabel import FewLabelClassifier, HPClassifier, ManifoldAdapter, STHPClassifier, load, save
from fewlabel.calibration.leave_one_out import ANSWERED_ALONE, Roles
from fewlabel.calibration.wrapper import Calibrated


@pytest.fixture(params=["auto", "sthp", "raw hp"])
def classifier(request):
    return {
        "auto": FewLabelClassifier(),
        "sthp": Calibrated(STHPClassifier(), ManifoldAdapter()),
        "raw hp": Calibrated(HPClassifier()),
    }[request.param]


def overconfidence(model, y, truth):
    asked = y == -1
    right = (model.transduction_ == truth)[asked]
    return model.label_distributions_.max(axis=1)[asked].mean() - right.mean()


def test_confidence_is_near_accuracy(classifier, example):
    ys = [keep_labels(example.codes, 8, seed) for seed in range(4)]
    X = example.embedded.vectors
    assert abs(np.mean([overconfidence(classifier.fit(X, y), y, example.codes) for y in ys])) < 0.07


def test_labelled_bursts_do_not_inflate_confidence(classifier):
    pictures, truth = clusters([60] * 5, noise=4)
    burst = np.repeat(range(300), 4)
    X = pictures[burst] + 0.3 * np.random.default_rng(0).normal(size=(len(burst), 96))
    y = keep_labels(truth, 8)[burst]
    assert np.mean(classifier.fit(X, y).transduction_ == truth[burst]) < 0.85
    assert overconfidence(classifier, y, truth[burst]) < 0.12


def test_flipped_labels_are_suspect(classifier, digits):
    y = keep_labels(digits.truth, 20)
    flipped = np.flatnonzero(y != -1)[::10]
    y[flipped] = (y[flipped] + 3) % 10
    flagged = np.flatnonzero(classifier.fit(digits.X, y).flags_ == "suspect")
    found = len(np.intersect1d(flagged, flipped))
    assert found >= 0.8 * len(flipped)
    assert found >= 0.7 * len(flagged)
    assert (classifier.transduction_[flipped] == y[flipped]).all()


def test_one_picture_under_two_classes_is_suspect_in_both(classifier):
    X, truth = clusters([40, 40])
    y = keep_labels(truth, 5)
    row = np.flatnonzero(y == 0)[0]
    classifier.fit(np.vstack([X, X[row]]), np.r_[y, 1])
    assert np.flatnonzero(classifier.flags_ == "suspect").tolist() == [row, 80]
    assert np.ptp(classifier.label_distributions_[[row, 80]], axis=0).max() < 1e-4


@pytest.mark.parametrize("per_class", [2, 8])
def test_an_unseen_class_is_novel_in_the_pool_and_after_loading(classifier, per_class, tmp_path):
    X, truth = clusters([80] * 5, noise=0.5)
    pool = truth < 4
    y = np.where(truth == 3, -1, keep_labels(truth, per_class))[pool]
    novel = classifier.fit(X[pool], y).flags_ == "novel"
    assert novel[truth[pool] == 3].mean() > 0.9
    assert classifier.label_distributions_[truth[pool] == 3].max(axis=1).mean() < 0.9
    assert novel[truth[pool] < 3].mean() < 0.1
    save(classifier, tmp_path / "model")
    assert np.mean(load(tmp_path / "model").assess(X[~pool]).flags == "novel") > 0.8


def test_one_label_per_class_works(classifier):
    X, truth = clusters([30, 30], noise=0.5)
    assert (classifier.fit(X, keep_labels(truth, 1)).transduction_ == truth).all()
    assert "suspect" not in classifier.flags_


def test_labels_that_the_model_led_to_do_not_raise_its_confidence(example):
    X, y = example.embedded.vectors, keep_labels(example.codes, 5)
    model = FewLabelClassifier().fit(X, y)
    accepted = (y == -1) & (np.arange(len(y)) % 2 == 0)
    y = np.where(accepted, model.transduction_, y)
    honest = overconfidence(model.relabel(y, model_led=accepted), y, example.codes)
    assert honest < overconfidence(model.relabel(y), y, example.codes) - 0.03


def test_a_guess_answered_alone_teaches_in_tests_and_a_bulk_accept_does_not():
    codes, marks = np.array([0, 0, 0, 1]), [0, 1, ANSWERED_ALONE, 1]
    usable, teaching = Roles.of(marks, codes, np.arange(4))
    assert (usable.tolist(), teaching.tolist()) == ([True] + [False] * 3, [True, False, True, True])
