"""The classes' shares of the pool: estimating them, and what follows if they are equal or not."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, softmax

from fewlabel.arrays import FloatArray
from fewlabel.inference.scorers import linear_scores
from fewlabel.methods.manifold.fits import Examples
from fewlabel.methods.manifold.sample import Sample

# Turns ridge scores of one-hot labels into soft answers. At 11, means move by 0.2 points.
_INVERSE_TEMPERATURE = 15
# On pools of equal classes, estimated log sizes spread by up to 0.3 with two labels per class and
# 0.15 with six. Long-tailed pools start at about 0.5. The limit lies between.
_LEAST_SPREAD, _SPREAD_PER_LABEL, _SPREAD_DOUBT = 0.085, 0.5, 0.04
# Guessing spreads rows evenly too. Below this leave-one-out correlation, evenness counts for less.
_SKILLED_CORRELATION = 0.3
# A class's only label cannot be tested. At 0, curated sets lose 6 points with one label per class;
# at 1, long-tailed ones lose 2.
_UNTESTED_SKILL = 0.5
# Twice the rounds gain 0.1 points on curated sets, and twice the penalty loses 0.2.
_ROUNDS, _SINKHORN_STEPS, _POOL_PENALTY = 4, 10, 0.025
# At 1 the labels would be forgotten after the first round, and wrong answers feed on themselves.
_OWN_ANSWERS, _NOT_WORTH_FITTING = 0.8, 0.02
# More of either buys accuracy with the recall of rare classes. Without the cap, a class that is
# nine tenths of the pool would take the rest.
_BY_MEAN_SCORE, _BY_LOG_SIZE, _LARGEST_SHIFT = 0.6, 0.08, 0.25
# Labels per class past which the shift fades. With a third of a pool labelled, all of it costs
# two points of mean recall and gains no accuracy.
_FEW_LABELS = 8


def class_sizes(sample: Sample, weights: FloatArray) -> FloatArray:
    """Soft counts of the sample's answers, and one more for each class."""
    scores = linear_scores(sample.views, weights)
    return softmax(_INVERSE_TEMPERATURE * scores, axis=1).sum(axis=0) + 1


def evenness(sizes: FloatArray, *, examples: Examples, correlation: float) -> float:
    """Near 1 where the luck of the labels explains why `sizes` differ, and near 0 where not."""
    limit = _LEAST_SPREAD + _SPREAD_PER_LABEL * np.sqrt(np.mean(1 / examples.counts))
    tested_skill = np.clip(correlation / _SKILLED_CORRELATION, 0, 1)
    skill = np.where(examples.testable, tested_skill, _UNTESTED_SKILL).mean()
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


def prior_shift(
    weights: FloatArray, sample: Sample, *, sizes: FloatArray, examples: Examples
) -> FloatArray:
    """What to add to each class's score for label shift: the pool's shares are not the labels'.

    Soft counts miss a large class that is hard to tell, since its rows are dealt out among all.
    Ridge scores estimate probabilities, so their mean over the pool is a second estimate.
    """
    taught = np.bincount(examples.codes, examples.weights) / examples.weights.sum()
    mean_scores = linear_scores(sample.mean, weights)
    shift = _BY_MEAN_SCORE * (mean_scores - taught) + _BY_LOG_SIZE * np.log(sizes / taught)
    capped = np.minimum(shift - np.median(shift), _LARGEST_SHIFT)
    return capped * min(1, _FEW_LABELS / examples.counts.mean())
