"""The factor that turns class scores into probabilities that can be taken at their word."""

import math

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import softmax

from fewlabel.arrays import BoolArray, FloatArray
from fewlabel.calibration.leave_one_out import LeaveOneOut

_CONFIDENCE_WITHOUT_EVIDENCE = 0.75
_PRIOR_SPREAD = 0.6
# Some given labels are wrong. Without room for that, one such label would flatten everything.
_WRONG_LABELS = 0.02
_MAX_NUMBERS = 100_000
_LIMITS = 1e-2, 1e4


def probabilities(scores: FloatArray, inverse_temperature: float) -> FloatArray:
    return softmax(inverse_temperature * scores, axis=1)


def _thinned(rows: FloatArray) -> FloatArray:
    return rows[:: 1 + rows.size // _MAX_NUMBERS]


def mean_confidence(scores: FloatArray, inverse_temperature: float) -> float:
    return float(probabilities(_thinned(scores), inverse_temperature).max(axis=1).mean())


def inverse_temperature_for(scores: FloatArray, confidence: float) -> float:
    """The inverse temperature at which the mean confidence in `scores` is `confidence`."""
    thinned = _thinned(scores)
    below_best = np.ascontiguousarray((thinned - thinned.max(axis=1, keepdims=True)).T)

    def excess(log_factor: float) -> float:
        return (1 / np.exp(math.exp(log_factor) * below_best).sum(axis=0)).mean() - confidence

    low, high = map(math.log, _LIMITS)
    if excess(low) >= 0 or excess(high) <= 0:
        return math.exp(min(low, high, key=lambda end: abs(excess(end))))
    return math.exp(brentq(excess, low, high, xtol=1e-4))


def fit_inverse_temperature(
    leave_one_out: LeaveOneOut,
    usable: BoolArray,
    pool_scores: FloatArray,
    guess: float | None = None,
) -> float:
    """That which makes the `usable` left-out labels most likely, drawn toward `guess`."""
    guess = guess or inverse_temperature_for(pool_scores, _CONFIDENCE_WITHOUT_EVIDENCE)
    votes, n_classes = leave_one_out.votes(usable & leave_one_out.testable), pool_scores.shape[1]
    if not votes.any():
        return guess
    # Classes are not labelled in proportion to their sizes, but confidence is about the pool.
    sizes = np.bincount(pool_scores.argmax(axis=1), minlength=n_classes) + 1
    codes = leave_one_out.codes
    weights = votes * sizes[codes] / np.maximum(np.bincount(codes, votes), 1)[codes]
    rows = np.flatnonzero(votes)
    rows = rows[:: 1 + len(rows) * n_classes // (10 * _MAX_NUMBERS)]
    weights = weights[rows] / weights[rows].sum()
    weights *= min(1 / (weights**2).sum(), votes.sum())  # as many as they are worth

    def cost(step: float) -> float:
        given = probabilities(leave_one_out.scores[rows], guess * np.exp(step))
        likelihood = (1 - _WRONG_LABELS) * given[np.arange(len(rows)), codes[rows]]
        surprise = -np.log(likelihood + _WRONG_LABELS / n_classes)
        return float(weights @ surprise + (step / _PRIOR_SPREAD) ** 2 / 2)

    best = minimize_scalar(cost, bounds=(-4, 2), method="bounded", options={"xatol": 1e-3})
    return float(guess * np.exp(best.x))
