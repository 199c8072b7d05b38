"""The arithmetic, on clusters with a word model's answers imitated by noisy logits."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import clusters, keep_labels

from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.words.hints import Hints, rows_to_show
from fewlabel.methods.words.learner import WordLearner

N_CLASSES = 5


@pytest.fixture(scope="module")
def seen():
    X, truth = clusters([120] * N_CLASSES, noise=1.5)
    rng, unlabelled = np.random.default_rng(0), np.full(len(truth), -1)
    rows = np.sort(rng.permutation(len(truth))[:200])
    logits = 5 * np.eye(N_CLASSES)[truth[rows]] + 2.5 * rng.normal(size=(len(rows), N_CLASSES))
    pool = Pool.of(X, unlabelled)

    def fit(y=unlabelled, columns=range(N_CLASSES), codes=range(N_CLASSES), logits=logits):
        hints = Hints(rows, logits[:, list(columns)], np.array(codes))
        learner = WordLearner(pool, hints=hints)
        found = learner.learn(y)
        return SimpleNamespace(
            codes=found.codes, verdict=learner.verdict, **vars(found), **found.assessed._asdict()
        )

    return SimpleNamespace(truth=truth, rows=rows, logits=logits, fit=fit)


def test_the_pool_mends_the_word_models_mistakes_and_no_row_counts_as_labelled(seen):
    assert np.mean(seen.logits.argmax(axis=1) == seen.truth[seen.rows]) < 0.85
    model = seen.fit()
    assert np.mean(model.codes == seen.truth) > 0.95
    assert len(model.leave_one_out.rows) == model.classifier.calibration.grounds.tested.sum() == 0
    assert "suspect" not in model.flags


def test_labels_overrule_swapped_words_and_leave_the_others_trusted(seen):
    model = seen.fit(keep_labels(seen.truth, 3), columns=[1, 0, 2, 3, 4])
    assert np.mean(model.codes == seen.truth) > 0.95
    assert model.verdict.trust[:2].max() < 0.4 < model.verdict.trust[2:].min()
    assert (model.verdict.n_right, model.verdict.n_tested) == (9, 15)
    assert "suspect" not in model.flags


def test_classes_with_words_only_and_labels_only_stand_side_by_side(seen):
    y = np.where(seen.truth < 2, keep_labels(seen.truth, 3), -1)
    model = seen.fit(y, columns=[1, 2, 3, 4], codes=[1, 2, 3, 4])
    assert min(np.mean(model.codes[seen.truth == c] == c) for c in range(N_CLASSES)) > 0.85


def test_words_that_no_image_sways_give_no_confidence(seen):
    by_cluster = np.random.default_rng(1).normal(size=(N_CLASSES, N_CLASSES))
    model = seen.fit(logits=by_cluster[seen.truth[seen.rows]])
    assert model.probabilities.max(axis=1).mean() < 1.5 / N_CLASSES


def test_a_rare_kind_is_shown_and_a_copy_is_not():
    X, truth = clusters([990, 10], noise=0.4)
    X[1:500] = X[0]
    rows = rows_to_show(X, np.random.default_rng(0).random(len(X)), 20)
    assert truth[rows].any()
    assert np.sum(rows < 500) <= 1
