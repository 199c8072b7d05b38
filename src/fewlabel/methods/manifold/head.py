"""From a pool's views and a few labels to a linear map from views to class scores."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, softmax

from fewlabel.arrays import FloatArray, IntArray, unit_rows
from fewlabel.calibration.ridge import ridge
from fewlabel.inference.scorers import linear_scores
from fewlabel.methods.manifold.geometry import WHITENED_SHARE
from fewlabel.neighbours.graphs import averaging

_PENALTY, _PLAIN_PENALTY, _POOL_PENALTY = 0.15, 0.1, 0.05
_PLAIN_SHARE, _PLAIN_SHARE_WHEN_SKEWED = 0.05, 10.0
# Ridge scores of one-hot labels run from about 0 to 1. These turn them into rough probabilities.
_SHARPNESS, _PSEUDO_SHARPNESS = 10, 15
_PRIOR_TRUST = 0.6
_POOL_MIX = 8.0
_SAME_CLUSTER_DISTANCE = 0.25


@dataclass
class Head:
    weights: FloatArray
    """Shape (n_view_columns + 1, n_classes); the last row is the intercept."""
    first_weights: FloatArray
    """The same before learning from the pool's own answers. `held_out` belongs to these."""
    held_out: FloatArray
    """Each labelled row's scores, had its burst not been labelled."""
    held_out_plain: FloatArray
    """The same from the labelled rows alone."""
    pool_reliance: float
    """From 0, where the pool's shape was found to mislead and is ignored, to 1."""


def class_shares(pool_scores: FloatArray) -> FloatArray:
    """Each class's share of the pool, by expectation maximisation (Saerens et al. 2002)."""
    likelihoods = softmax(_SHARPNESS * pool_scores, axis=1)
    shares = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1], np.float32)
    for _ in range(20):
        counts = shares * ((1 / (likelihoods @ shares)) @ likelihoods) + 5
        shares = counts / counts.sum()
    return shares


def fit_head(
    labelled: FloatArray, codes: IntArray, bursts: IntArray, pool: FloatArray, n_classes: int
) -> Head:
    """`labelled` and `pool` are views. The pool is a sample, which may include labelled rows."""
    # A burst is one piece of evidence for each class that it was given.
    pairs, example = np.unique(bursts * n_classes + codes, return_inverse=True)
    groups, classes = np.divmod(pairs, n_classes)
    features = np.column_stack([averaging(example) @ labelled, np.ones(len(pairs))])
    targets, counts = np.eye(n_classes)[classes], np.bincount(classes)
    balance = counts.mean() / counts[classes]
    width = labelled.shape[1] // 3

    def fit(smoothed: float, plain: float, penalty: float) -> tuple[FloatArray, FloatArray]:
        shares = [smoothed, WHITENED_SHARE * smoothed, plain, 0, 1]
        scale = np.repeat(np.sqrt(shares), [width, width, width, 1, 1])
        coefficients, held_out = ridge(features * scale, targets, balance, groups, penalty)
        return (scale[:, None] * coefficients).astype(np.float32), held_out

    plain_weights, held_out_plain = fit(0, 1, _PLAIN_PENALTY)
    weights, held_out = fit(1, 0, _PENALTY)
    # Where one class dominates, the graph mostly describes that class, and the rare ones are
    # better told by the plain view. `skew` is 0 for equal classes and 1 for a single one.
    shares = class_shares(linear_scores(pool, (weights + plain_weights) / 2))
    skew = max(0.0, 1 - float(entr(shares).sum() / np.log(n_classes)))
    weights, held_out = fit(1, _PLAIN_SHARE + _PLAIN_SHARE_WHEN_SKEWED * skew**2, _PENALTY)

    # Classes that share one cluster, such as two framings of one subject, are told apart by
    # the plain fit, since smoothing has erased their difference.
    sharing = _cluster_sharing(averaging(classes) @ features[:, :width])
    weights = plain_weights + (weights - plain_weights) @ sharing
    held_out = held_out_plain + (held_out - held_out_plain) @ sharing

    testable = counts[classes] > 1
    reliance = _reliance(held_out[testable], held_out_plain[testable], targets[testable])
    first = reliance * weights + (1 - reliance) * plain_weights
    held_out = reliance * held_out + (1 - reliance) * held_out_plain

    # The pool's own answers, fitted afresh, even out the luck of which rows were labelled. That
    # helps as far as the answers are right, and the classes large enough to average over.
    right = (held_out.argmax(axis=1) == classes)[testable]
    mix = _POOL_MIX * reliance * (1 - skew) ** 2 * ((right.sum() + 1) / (len(right) + 2)) ** 2
    weights = first + mix / (1 + mix) * (_fit_to_own_answers(pool, first) - first) @ sharing

    prior = (
        _PRIOR_TRUST * min(1.0, 0.2 + 3 * skew) * np.log(class_shares(linear_scores(pool, weights)))
    )
    weights[-1] += prior / _SHARPNESS
    first[-1] += prior / _SHARPNESS
    held_out = held_out + prior / _SHARPNESS
    return Head(
        weights.astype(np.float32), first, held_out[example], held_out_plain[example], reliance
    )


def _cluster_sharing(class_means: FloatArray) -> FloatArray:
    """The matrix that averages scores over classes whose smoothed means nearly coincide."""
    directions = unit_rows(class_means)
    closeness = np.exp(-(((2 - 2 * directions @ directions.T) / _SAME_CLUSTER_DISTANCE) ** 2))
    return closeness / closeness.sum(axis=0)


def _reliance(held_out: FloatArray, held_out_plain: FloatArray, targets: FloatArray) -> float:
    """Near 1 where held-out answers beat guessing and the plain fit, near 0 where they lose."""
    guesses = np.full_like(targets, 1 / targets.shape[1])
    ours, plain, guessing = (
        ((answers - targets) ** 2).sum() + 1e-9 for answers in (held_out, held_out_plain, guesses)
    )
    # Two labels per class leave one to learn from, and barely beat guessing on any pool. With
    # more, a pool whose clusters are the classes does much better than that.
    n_labels, n_classes = targets.shape
    expected_skill = 0.5 * (1 - 2 * n_classes / max(n_labels, 2 * n_classes))
    evidence = 4 * min(1 - ours / guessing - expected_skill, 0.1) + 1.5 * np.log(plain / ours)
    return float(expit(1 + np.sqrt(n_labels) * evidence))


def _fit_to_own_answers(pool: FloatArray, weights: FloatArray) -> FloatArray:
    """Ridge from the first two views to the pool's answers, with each class counting alike."""
    answers = softmax(_PSEUDO_SHARPNESS * linear_scores(pool, weights), axis=1)
    n_classes, n_used = answers.shape[1], 2 * (pool.shape[1] // 3)
    root = np.sqrt(answers @ (1 / (answers.sum(axis=0) + 1e-6) / n_classes))[:, None]
    A = np.column_stack([pool[:, :n_used] * root, root])
    gram = A.T @ A + _POOL_PENALTY / n_classes * np.eye(n_used + 1)
    fitted = np.zeros_like(weights)
    fitted[np.r_[:n_used, -1]] = np.linalg.solve(gram, A.T @ (answers * root))
    return fitted
