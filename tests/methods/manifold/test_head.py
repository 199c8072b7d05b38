from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from support import clusters, keep_labels, probe_answers

from fewlabel import FewLabelClassifier
from fewlabel.inference.scorers import linear_scores
from fewlabel.methods.manifold import fits, shares
from fewlabel.methods.manifold.head import fit_head
from fewlabel.methods.manifold.learner import ManifoldLearner
from fewlabel.methods.manifold.pool import Pool


def head_for(X, y):
    pool, known = Pool.of(X, y), np.flatnonzero(y != -1)
    return fit_head(
        pool.views_of(known),
        codes=y[known],
        bursts=pool.bursts_among(known),
        sample=pool.sampled,
    )


def examples_with(counts):
    codes = np.repeat(range(len(counts)), counts)
    views, bursts = np.zeros((len(codes), 4)), np.arange(len(codes))
    return fits.Examples.of(views, codes=codes, bursts=bursts)


def test_a_faint_subject_is_found_in_every_scene():
    X, _ = clusters([40] * 20, noise=0.3)
    truth = np.arange(len(X)) % 2
    X[:, :6] += 0.9 * truth[:, None]
    y = keep_labels(truth, 15)
    right = np.mean(FewLabelClassifier().fit(X, y).transduction_ == truth)
    assert right > 0.9
    assert right > np.mean(probe_answers(X, y) == truth) + 0.12


def test_only_the_classes_that_span_the_scenes_stop_trusting_neighbours():
    X, scene = clusters([40] * 12 + [100] * 2, noise=0.4)
    truth = np.where(scene < 12, np.arange(len(X)) % 2, scene - 10)
    X[:, :4] += 1.0 * (truth == 1)[:, None]
    reliance = head_for(X, keep_labels(truth, 12)).reliance
    assert reliance[:2].max() < reliance[2:].min()


@pytest.mark.parametrize("fit", [fits.smoothed_fit, fits.shrunk_fit, fits.plain_fit])
def test_leave_one_out_scores_are_those_of_a_fit_without_the_burst(digits, fit):
    pool, known = Pool.of(digits.X, digits.y), np.flatnonzero(digits.y != -1)
    bursts = np.arange(len(known)) // 2
    examples = fits.Examples.of(pool.views_of(known), codes=digits.y[known], bursts=bursts)
    kept, scores = examples.bursts != 0, fit(examples, pool.sampled).leave_one_out
    parts = ("views", "codes", "bursts", "weights")
    others = SimpleNamespace(**{part: getattr(examples, part)[kept] for part in parts})
    expected = linear_scores(examples.views[~kept], fit(others, pool.sampled).weights)
    assert_allclose(scores[~kept], expected, atol=1e-3)


def test_balanced_assignment_gives_each_class_its_share():
    scores = 0.1 * np.random.default_rng(0).normal(size=(600, 3)) + [0.2, 0, 0]
    assert softmax(15 * scores, axis=1)[:, 0].mean() > 0.7
    answers = shares.balanced_assignment(scores, np.array([1.0, 2.0, 3.0]))
    assert_allclose(answers.sum(axis=1), 1)
    assert_allclose(answers.sum(axis=0), [100, 200, 300], rtol=0.02)


@pytest.mark.parametrize(
    ("sizes", "n_labels", "correlation", "is_even"),
    [
        ([100, 100, 100], 6, 0.8, True),
        ([70, 100, 140], 2, 0.8, True),
        ([70, 100, 140], 50, 0.8, False),
        ([20, 100, 400], 2, 0.8, False),
        ([100, 100, 100], 6, 0.0, False),
    ],
)
def test_classes_count_as_equal_where_luck_explains_their_sizes(
    sizes, n_labels, correlation, is_even
):
    examples = examples_with([n_labels] * 3)
    evenness = shares.evenness(np.array(sizes), examples=examples, correlation=correlation)
    assert evenness > 0.9 if is_even else evenness < 0.1


def test_self_training_gains_where_classes_are_equal_and_is_left_out_where_not():
    X, truth = clusters([150] * 6, noise=3.0)
    model = FewLabelClassifier().fit(X, y := keep_labels(truth, 3))
    (learner := ManifoldLearner(model.pool_)).learn(y)
    first = linear_scores(model.pool_.views_of(slice(None)), learner.head.first_weights).argmax(
        axis=1
    )
    assert np.mean(model.transduction_ == truth) > np.mean(first == truth)

    X, truth = clusters([600, 100, 20], noise=2.0)
    head = head_for(X, keep_labels(truth, 3))
    assert_allclose(head.weights, head.first_weights)
