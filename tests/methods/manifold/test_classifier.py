import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import clusters, estimator_checks, keep_labels, probe_answers

from fewlabel import FewLabelClassifier, LabelledKFold, ManifoldAdapter, STHPClassifier, load, save


@estimator_checks(FewLabelClassifier(), ManifoldAdapter())
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted(digits):
    return FewLabelClassifier().fit(digits.X, digits.y)


def test_the_unlabelled_rows_gain_over_a_probe(digits, fitted):
    probe = np.mean(probe_answers(digits.X, digits.y) == digits.truth)
    assert np.mean(fitted.transduction_ == digits.truth) > probe + 0.07
    assert fitted.pool_reliance_ > 0.9


def test_shuffling_the_rows_changes_hardly_any_answer(digits, fitted):
    order = np.random.default_rng(1).permutation(len(digits.y))
    shuffled = FewLabelClassifier().fit(digits.X[order], digits.y[order])
    assert np.mean(shuffled.transduction_ != fitted.transduction_[order]) < 0.01


def test_a_row_alone_gets_the_answer_that_it_got_in_the_pool(digits, fitted):
    alone = np.vstack([fitted.predict_proba(row[None]) for row in digits.X[:40]])
    assert_allclose(alone, fitted.label_distributions_[:40], atol=0.01)


def test_new_rows_do_as_well_as_the_pool(digits):
    new = (np.arange(len(digits.y)) % 4 == 0) & (digits.y == -1)
    model = FewLabelClassifier().fit(digits.X[~new], digits.y[~new])
    on_pool = np.mean(model.transduction_ == digits.truth[~new])
    assert model.score(digits.X[new], digits.truth[new]) > on_pool - 0.02


def test_relabel_takes_other_labels_and_classes(digits):
    model = FewLabelClassifier().fit(digits.X, digits.y)
    before = model.label_distributions_
    model.relabel(np.where(digits.y == -1, None, np.where(digits.truth % 2, "odd", "even")))
    assert np.mean((model.transduction_ == "odd") == digits.truth % 2) > 0.9
    assert_array_equal(model.relabel(digits.y).label_distributions_, before)


def test_rare_classes_survive_beside_a_dominant_one():
    X, truth = clusters([980, 10, 10], noise=1.5)
    answers = FewLabelClassifier().fit(X, keep_labels(truth, 3)).transduction_
    assert np.mean(answers[truth > 0] == truth[truth > 0]) >= 0.9
    assert np.mean(answers[truth == 0] == 0) > 0.99


def test_it_steps_back_where_the_clusters_are_not_the_classes():
    X, _ = clusters([50] * 8, noise=0.4)
    truth = np.arange(len(X)) % 2
    X[:, :3] += 1.5 * truth[:, None]
    y = keep_labels(truth, 20)
    model = FewLabelClassifier().fit(X, y)
    assert model.pool_reliance_ < 0.5
    assert np.mean(model.transduction_ == truth) > np.mean(probe_answers(X, y) == truth) - 0.02


def test_the_adapter_never_sees_a_rows_class(digits):
    scrambled = digits.y.copy()
    scrambled[digits.y != -1] = np.roll(digits.y[digits.y != -1], 7)
    adapted = ManifoldAdapter().fit_transform(digits.X, digits.y)
    assert_array_equal(ManifoldAdapter().fit(digits.X, scrambled).transform(digits.X), adapted)


def test_a_pipeline_is_searched_on_labelled_rows_and_saved(digits, tmp_path):
    pipeline = make_pipeline(ManifoldAdapter(), STHPClassifier())
    search = GridSearchCV(pipeline, {"sthpclassifier__n_layers": [1, 3]}, cv=LabelledKFold(3))
    best = search.fit(digits.X, digits.y).best_estimator_
    assert search.best_score_ > 0.8  # it would be under 0.03 if -1 were scored as a class
    raw = STHPClassifier().fit(digits.X, digits.y)
    assert best.score(digits.X, digits.truth) > raw.score(digits.X, digits.truth) + 0.03
    save(best, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(digits.X), best.predict(digits.X))
