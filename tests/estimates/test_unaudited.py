from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import clusters, keep_labels

from fewlabel import FewLabelClassifier, ManifoldAdapter, STHPClassifier, load, save, suggest
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.estimates.figures import figures_from
from fewlabel.estimates.unaudited import unaudited_mistakes


def mistakes_among(model, X, groups=None, n_groups=1, calibration=None):
    chances, novelty, _ = model.assess(X)
    groups = np.zeros(len(X), int) if groups is None else groups
    calibration = calibration or model.calibration_
    return unaudited_mistakes(chances, novelty, calibration, groups=groups, n_groups=n_groups)


def figures(model, X, **more):
    predicted = (model.predict(X)[:, None] == model.classes_).sum(axis=0)[None]
    return figures_from(mistakes_among(model, X, **more), given=0 * predicted, predicted=predicted)


def covers(bounds, true):
    return (bounds.low[0] <= true + 1e-9) & (true - 1e-9 <= bounds.high[0])


def width(bounds):
    return (bounds.high - bounds.low)[0]


def asked_for(X, truth, *batches):
    y = np.full(len(truth), -1)
    for n in batches:
        rows = suggest(X, y, n, random_state=0)
        y[rows] = truth[rows]
    return y


@pytest.fixture(scope="module")
def fitted(digits):
    return FewLabelClassifier().fit(digits.X, digits.y)


@pytest.mark.parametrize(
    "model", [FewLabelClassifier(), Calibrated(STHPClassifier(), ManifoldAdapter())]
)
def test_the_ranges_hold_the_truth_and_agree_with_the_confidence(model, example):
    X, truth, covered, n_held = example.embedded.vectors, example.codes, [], 0
    for seed in range(4):
        asked = (y := keep_labels(truth, 6, seed)) == -1
        said, right = figures(model.fit(X, y), X[asked]), (model.transduction_ == truth)[asked]
        n_held += covers(said.accuracy, right.mean())
        assert width(said.accuracy) < 0.35
        confidence = model.label_distributions_[asked].max(axis=1).mean()
        assert said.accuracy.value[0] == pytest.approx(confidence, abs=0.02)
        counts = np.bincount(truth[asked])
        found = np.bincount(truth[asked], right)
        covered += [covers(said.counts, counts), covers(said.recall, found / counts)]
    assert n_held >= 3  # the range aims at nine times in ten
    assert np.mean(covered) >= 0.85


def test_eight_answers_for_ten_classes_are_not_taken_for_enough(example):
    X, truth = example.embedded.vectors, example.codes
    asked = (y := asked_for(X, truth, 8)) == -1
    model = FewLabelClassifier().fit(X, y)
    said, true = figures(model, X[asked]).accuracy, np.mean((model.transduction_ == truth)[asked])
    assert covers(said, true)
    assert said.value[0] < true + 0.1


def test_a_batch_rich_in_defects_that_pass_is_not_taken_for_right():
    X, truth = clusters([900, 130, 130, 130], noise=6)
    rows = np.r_[:200, np.flatnonzero(keep_labels(truth, 3) > 0)]
    model, new = FewLabelClassifier().fit(X[rows], truth[rows]), np.setdiff1d(range(len(X)), rows)
    right = model.predict(X[new]) == truth[new]
    assert right[truth[new] > 0].mean() < 0.3
    said = figures(model, X[new])
    assert covers(said.accuracy, right.mean())
    assert covers(said.recall, np.bincount(truth[new], right) / np.bincount(truth[new])).all()


def test_images_that_have_drifted_get_a_lower_figure(digits, fitted):
    X, truth = digits.X[digits.y == -1], digits.truth[digits.y == -1]
    noisy = X + 6 * np.random.default_rng(0).normal(size=X.shape)
    said = figures(fitted, noisy).accuracy
    assert said.value[0] < figures(fitted, X).accuracy.low[0]
    assert said.low[0] < fitted.score(noisy, truth)


def test_a_class_with_five_scenes_is_less_firm_than_one_with_five_hundred(digits, fitted):
    grounds = replace(fitted.calibration_.grounds, scenes=np.array([500, *[5] * 9]))
    few = figures(fitted, digits.X)
    many = figures(fitted, digits.X, calibration=replace(fitted.calibration_, grounds=grounds))
    assert width(many.precision)[0] < 0.7 * width(few.precision)[0]
    assert width(many.recall)[0] < 0.7 * width(few.recall)[0]


@pytest.mark.parametrize(
    "model", [FewLabelClassifier(), Calibrated(STHPClassifier(), ManifoldAdapter())]
)
def test_accepted_guesses_neither_raise_the_figure_nor_narrow_its_range(model, example):
    X, y = example.embedded.vectors, keep_labels(example.codes, 3)
    accepted = (y == -1) & (np.arange(len(y)) % 2 == 0)
    rest = X[(y == -1) & ~accepted]
    before = figures(model.fit(X, y), rest)
    after = figures(model.fit(X, np.where(accepted, model.transduction_, y), accepted), rest)
    # The pool's centre moves a little with the rows that are labelled.
    assert after.accuracy.value[0] < before.accuracy.value[0] + 0.02
    assert width(after.accuracy) > width(before.accuracy) - 0.03
    assert width(after.recall).mean() > width(before.recall).mean() - 0.03


def test_the_groups_add_up_to_the_whole_and_an_empty_one_has_no_mistakes(digits, fitted):
    whole = mistakes_among(fitted, digits.X)
    parts = mistakes_among(fitted, digits.X, groups=digits.truth % 3, n_groups=4)
    for of_whole, of_parts in zip(whole, parts, strict=True):
        assert_allclose(of_parts.value.sum(axis=0), of_whole.value[0], rtol=0.01)
        assert np.all(of_parts.low <= of_parts.value)
        assert np.all(of_parts.value <= of_parts.high)
        assert not of_parts.high[3].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [0, 1])
def test_a_single_image_may_be_right_or_wrong(digits, fitted, n):
    chances, novelty = fitted.label_distributions_[:n], fitted.novelty_[:n]
    said = unaudited_mistakes(
        chances, novelty, fitted.calibration_, groups=np.zeros(n, int), n_groups=1
    )
    assert said.wrong.low[0] == 0
    assert 0.7 * n <= said.wrong.high[0] <= n
    assert np.isfinite(said.missed).all()


def test_a_loaded_model_states_the_same(digits, fitted, tmp_path):
    save(fitted, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_allclose(figures(loaded, digits.X).recall, figures(fitted, digits.X).recall)


def test_a_model_file_that_kept_no_grounds_still_gets_ranges(digits, fitted):
    said = figures(fitted, digits.X, calibration=replace(fitted.calibration_, grounds=None))
    assert covers(said.accuracy, fitted.score(digits.X, digits.truth))
