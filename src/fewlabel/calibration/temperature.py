"""The factor that turns class scores into probabilities that can be taken at their word."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from fewlabel.arrays import BoolArray, FloatArray
from fewlabel.calibration.held_out import HeldOut

_CONFIDENCE_WITHOUT_EVIDENCE = 0.75
_PRIOR_SPREAD = 0.6
# Some given labels are wrong. Without room for that, one such label would flatten everything.
_WRONG_LABELS = 0.02
_MAX_NUMBERS = 100_000


def probabilities(scores: FloatArray, sharpness: float) -> FloatArray:
    return softmax(sharpness * scores, axis=1)


def _thinned(rows: FloatArray) -> FloatArray:
    return rows[:: 1 + rows.size // _MAX_NUMBERS]


def mean_confidence(scores: FloatArray, sharpness: float) -> float:
    return float(probabilities(_thinned(scores), sharpness).max(axis=1).mean())


def sharpness_for(scores: FloatArray, confidence: float) -> float:
    """The sharpness at which the mean confidence in `scores` is `confidence`."""
    below_best = np.ascontiguousarray((_thinned(scores) - _thinned(scores).max(axis=1)[:, None]).T)
    low, high = np.log(1e-2), np.log(1e4)
    for _ in range(16):
        middle = (low + high) / 2
        reached = (1 / np.exp(float(np.exp(middle)) * below_best).sum(axis=0)).mean() >= confidence
        low, high = (low, middle) if reached else (middle, high)
    return float(np.exp(high))


def fit_sharpness(
    held_out: HeldOut, usable: BoolArray, pool_scores: FloatArray, guess: float | None = None
) -> float:
    """The sharpness that makes the `usable` held-out labels most likely, drawn toward `guess`."""
    guess = guess or sharpness_for(pool_scores, _CONFIDENCE_WITHOUT_EVIDENCE)
    votes, n_classes = held_out.votes(usable & held_out.testable), pool_scores.shape[1]
    if not votes.any():
        return guess
    # Classes are not labelled in proportion to their sizes, but confidence is about the pool.
    sizes = np.bincount(pool_scores.argmax(axis=1), minlength=n_classes) + 1
    codes = held_out.codes
    weights = votes * sizes[codes] / np.maximum(np.bincount(codes, votes), 1)[codes]
    rows = np.flatnonzero(votes)
    rows = rows[:: 1 + len(rows) * n_classes // (10 * _MAX_NUMBERS)]
    weights = weights[rows] / weights[rows].sum()
    weights *= min(1 / (weights**2).sum(), votes.sum())  # as many as they are worth

    def cost(step: float) -> float:
        given = probabilities(held_out.scores[rows], guess * np.exp(step))
        likelihood = (1 - _WRONG_LABELS) * given[np.arange(len(rows)), codes[rows]]
        surprise = -np.log(likelihood + _WRONG_LABELS / n_classes)
        return float(weights @ surprise + (step / _PRIOR_SPREAD) ** 2 / 2)

    best = minimize_scalar(cost, bounds=(-4, 2), method="bounded", options={"xatol": 1e-3})
    return float(guess * np.exp(best.x))
