"""Arrays as users have them, given to every classifier."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fewlabel
from fewlabel import FewLabelError


@pytest.fixture(params=["HPClassifier", "STHPClassifier", "FewLabelClassifier"])
def classifier(request):
    return getattr(fewlabel, request.param)()


@pytest.fixture
def pool(digits):
    rows = np.union1d(np.arange(300), np.flatnonzero(digits.y != -1))
    return digits.X[rows], digits.y[rows]


def test_the_scale_and_type_of_vectors_do_not_matter(classifier, pool, tmp_path):
    X, y = pool
    expected = classifier.fit(X, y).transduction_
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for form in (
        X * 1e200,
        X * 1e-200,
        X.astype(np.float16),
        X.astype("u1"),
        pd.DataFrame(X),
        mapped,
    ):
        before = np.array(form)
        assert_array_equal(classifier.fit(form, y).transduction_, expected)
        assert_array_equal(form, before)


@pytest.mark.parametrize("marker", [-1, "-1", None, np.nan, pd.NA])
def test_each_marker_beside_text_means_unlabelled(classifier, pool, marker):
    X, y = pool
    expected = [f"digit {code}" for code in classifier.fit(X, y).transduction_]
    texts = [marker if code == -1 else f"digit {code}" for code in y]
    forms = [texts, pd.Series(texts), np.array(texts, None if marker in {-1, "-1"} else object)]
    for form in forms:
        assert classifier.fit(X, form).transduction_.tolist() == expected


def test_too_few_classes_get_a_clear_error(classifier, pool):
    X, y = pool
    with pytest.raises(FewLabelError, match="one class"):
        classifier.fit(X, np.minimum(y, 0))
    with pytest.raises(FewLabelError, match="No row has a label"):
        classifier.fit(X, np.full(len(y), -1))


def test_three_rows_are_enough(classifier):
    model = classifier.fit([[1, 0, 0], [0, 1, 0], [0.1, 1, 0]], ["a", "b", None])
    assert model.transduction_.tolist() == ["a", "b", "b"]


def test_zero_and_identical_rows_get_probabilities(classifier, pool):
    X, y = pool
    X = np.vstack([X, np.zeros((30, 64)), np.tile(X[0], (100, 1))])
    probabilities = classifier.fit(X, np.r_[y, [-1] * 130]).predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert len(set(classifier.transduction_[-100:])) == 1


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_the_first_row_that_is_not_finite_is_named(classifier, pool, value):
    X, y = pool
    X[[17, 40], 3] = value
    with pytest.raises(FewLabelError, match="Row 17 "):
        classifier.fit(X, y)


@pytest.mark.parametrize("kind", ["HPClassifier", "STHPClassifier", "FewLabelClassifier"])
def test_unlabelled_rows_are_not_scored(digits, kind):
    model = getattr(fewlabel, kind)().fit(digits.X[:600], digits.y[:600])
    X, truth = digits.X[600:], digits.truth[600:]
    partly = np.where(np.arange(len(X)) < 100, truth, -1)
    assert model.score(X, partly) == np.mean(model.predict(X[:100]) == truth[:100])
