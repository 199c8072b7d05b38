"""From a tag's scores to its log odds, and to the threshold for giving it."""

import numpy as np
from scipy.special import expit

from fewlabel.arrays import FloatArray

# The log odds are a line over the score less a half: its slope, and then its intercept.
# One tag has too few labels to set its own, so it starts from all tags' line, and that from this.
_USUAL_LINE = np.array([[8.0, 0.3]])
_SPREAD_OF_POOLS, _SPREAD_OF_TAGS = np.array([3.0, 1.0]), np.array([2.0, 0.7])
_LEAST_SLOPE, _NEWTON_STEPS = 0.5, 12
# Below this, most images that a threshold would add are wrong.
_LEAST_THRESHOLD = 0.25


def log_odds(scores: FloatArray, lines: FloatArray) -> FloatArray:
    return lines[:, 0] * (scores - 0.5) + lines[:, 1]


def platt_lines(scores: FloatArray, targets: FloatArray, votes: FloatArray) -> FloatArray:
    """Platt's scaling, shape (n_tags, 2). The arguments have shape (n_rows, n_tags)."""
    pooled = (part.reshape(-1, 1) for part in (scores, targets, votes))
    shared = fit_lines(*pooled, start=_USUAL_LINE, spread=_SPREAD_OF_POOLS)
    # A tag's line turns about its usual score. About a half, a flatter one would make it commoner.
    shift = scores.mean(axis=0) - 0.5
    start = np.c_[np.full(len(shift), shared[0, 0]), log_odds(0.5 + shift, shared)]
    slopes, at_usual = fit_lines(
        scores - shift, targets, votes, start=start, spread=_SPREAD_OF_TAGS
    ).T
    return np.c_[slopes, at_usual - slopes * shift]


def fit_lines(
    scores: FloatArray,
    targets: FloatArray,
    votes: FloatArray,
    *,
    start: FloatArray,
    spread: FloatArray,
) -> FloatArray:
    """A logistic regression per column, under a normal prior around `start`."""
    inputs, precision = np.stack([scores.T - 0.5, np.ones(scores.T.shape)], axis=1), spread**-2.0
    lines = start.astype(float)
    for _ in range(_NEWTON_STEPS):
        chances = expit(log_odds(scores, lines))
        gradient = inputs @ (votes * (chances - targets)).T[..., None]
        gradient += (precision * (lines - start))[..., None]
        curvature = (inputs * (votes * chances * (1 - chances)).T[:, None]) @ inputs.mT
        step = np.linalg.solve(curvature + np.diag(precision), gradient)[..., 0]
        lines -= step / np.maximum(abs(step).max(axis=1, keepdims=True) / 2, 1)  # or it overshoots
        lines[:, 0] = np.maximum(lines[:, 0], _LEAST_SLOPE)
    return lines


def best_thresholds(chances: FloatArray) -> FloatArray:
    """Half of the best expected F1, where that is reached (Lipton et al. 2014)."""
    found = -np.sort(-chances, axis=0).cumsum(axis=0)
    f1 = 2 * found / (np.arange(1, len(found) + 1)[:, None] + found[-1])
    return np.maximum(f1.max(axis=0) / 2, _LEAST_THRESHOLD).astype(np.float32)
