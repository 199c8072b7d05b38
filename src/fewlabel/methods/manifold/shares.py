"""The classes' shares of the pool: estimating them, and what follows if they are equal or not."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, softmax

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.inference.scorers import linear_scores
from fewlabel.methods.manifold.sample import Sample

# Turns ridge scores of one-hot labels into soft answers. From 10 to 25 it hardly matters.
_INVERSE_TEMPERATURE = 15
# On pools of equal classes, estimated log sizes spread by about 0.4 over the root of the labels
# per class. The limit lies just above that, and long-tailed pools lie beyond it.
_LEAST_SPREAD, _SPREAD_PER_LABEL, _SPREAD_DOUBT = 0.085, 0.5, 0.04
# Guessing spreads rows evenly too. Below this leave-one-out correlation, evenness counts for less.
_SKILLED_CORRELATION = 0.3
# Twice the rounds gain 0.1 points on curated sets, and twice the penalty loses 0.2.
_ROUNDS, _SINKHORN_STEPS, _POOL_PENALTY = 4, 10, 0.025
# At 1 the labels would be forgotten after the first round, and wrong answers feed on themselves.
_OWN_ANSWERS, _NOT_WORTH_FITTING = 0.8, 0.02
# More of either buys accuracy with the recall of rare classes. Without the cap, a class that is
# nine tenths of the pool would take the rest.
_BY_MEAN_SCORE, _MEAN_SCORE_CAP, _BY_LOG_SIZE = 0.8, 0.25, 0.04


def class_sizes(sample: Sample, weights: FloatArray) -> FloatArray:
    """Soft counts of the sample's answers, and one more for each class."""
    scores = linear_scores(sample.views, weights)
    return softmax(_INVERSE_TEMPERATURE * scores, axis=1).sum(axis=0) + 1


def evenness(sizes: FloatArray, *, n_labels: IntArray, correlation: float) -> float:
    """Near 1 where the luck of the labels explains why `sizes` differ, and near 0 where not."""
    limit = _LEAST_SPREAD + _SPREAD_PER_LABEL * np.sqrt(np.mean(1 / n_labels))
    skill = np.clip(correlation / _SKILLED_CORRELATION, 0, 1)
    return float(skill * expit((limit - np.log(sizes).std()) / _SPREAD_DOUBT))


def balanced_assignment(scores: FloatArray, sizes: FloatArray) -> FloatArray:
    """Soft answers whose sums per class are in proportion to `sizes`, by Sinkhorn's scaling."""
    likelihoods = softmax(_INVERSE_TEMPERATURE * scores, axis=1) + np.float32(1e-12)
    scale = np.ones_like(sizes)
    for _ in range(_SINKHORN_STEPS):
        scale = sizes / ((1 / (likelihoods @ scale)) @ likelihoods)
        scale /= scale.max()
    return likelihoods * scale / (likelihoods @ scale)[:, None]


def self_training(
    weights: FloatArray, sample: Sample, *, sizes: FloatArray, evenness: float, reach: FloatArray
) -> FloatArray:
    """Refits on the pool's own answers, which evens out the luck of which rows were labelled.

    That pays only where the answers can be held to equal classes. `reach`, shape
    (n_classes, n_classes), takes each refit's change to the part of it that is kept.
    """
    step = (_OWN_ANSWERS * evenness * reach).astype(np.float32)
    if step.max() < _NOT_WORTH_FITTING:
        return weights
    used = sample.columns(smoothed=1, whitened=1)
    penalty = _POOL_PENALTY / len(sizes) * np.eye(used.shape[1])
    factor = cho_factor(used.T @ sample.covariance @ used + penalty)
    trained = weights
    for _ in range(_ROUNDS):
        answers = balanced_assignment(linear_scores(sample.views, trained), sizes ** (1 - evenness))
        shares = answers.mean(axis=0)
        covariances = sample.views.T @ (answers - shares) / len(answers)
        slopes = used @ cho_solve(factor, used.T @ covariances).astype(np.float32)
        trained = weights + (np.vstack([slopes, shares - sample.mean @ slopes]) - weights) @ step
    return trained


def prior_shift(weights: FloatArray, sample: Sample, *, sizes: FloatArray) -> FloatArray:
    """What to add to each class's score, since the labels do not follow the classes' sizes.

    Soft counts miss a large class that is hard to tell, since its rows are dealt out among all.
    Ridge scores estimate probabilities, so their mean over the pool is a second estimate.
    """
    means = linear_scores(sample.mean, weights)
    above_usual = np.minimum(means - np.median(means), _MEAN_SCORE_CAP)
    shift = _BY_MEAN_SCORE * above_usual + _BY_LOG_SIZE * np.log(sizes)
    return shift - shift.mean()
