"""From a tag's scores to its log odds, and to the threshold for giving it."""

from typing import Any

import numpy as np
from scipy.special import expit

from fewlabel.arrays import BoolArray, FloatArray

# The log odds are a line over the score less a half: its slope, and then its intercept.
# One tag has too few labels to set its own, so it starts from all tags' line, and that from this.
_USUAL_LINE = np.array([[8.0, 0.3]])
_SPREAD_OF_POOLS, _SPREAD_OF_TAGS = np.array([3.0, 1.0]), np.array([2.0, 0.7])
# With five examples of each tag, this takes up to 7 points off the overconfidence on field sets.
_REWEIGHTINGS = 3
_LEAST_SLOPE, _NEWTON_STEPS = 0.5, 12
# Below this, most images that a threshold would add are wrong.
_LEAST_THRESHOLD = 0.25


def log_odds(scores: FloatArray, lines: FloatArray) -> FloatArray:
    return lines[:, 0] * (scores - 0.5) + lines[:, 1]


def platt_lines(scores: FloatArray, targets: Any, votes: FloatArray) -> FloatArray:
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


def lines_for_pool(
    scores: FloatArray, is_present: BoolArray, votes: FloatArray, pool_scores: FloatArray
) -> FloatArray:
    """`platt_lines`, with each row counting as far as the pool holds its like.

    People tag more examples than chance would bring, and too few rows with no tag, which are the
    ones that a rare tag is mistaken for. The pool's shares come from the lines of the step before.
    """
    lines, kinds = (
        platt_lines(scores, is_present, votes),
        np.c_[is_present, ~is_present.any(axis=1)],
    )
    rows = votes.any(axis=1)
    for _ in range(_REWEIGHTINGS if rows.any() else 0):
        chances = expit(log_odds(pool_scores, lines))
        in_pool = np.r_[chances.mean(axis=0), (1 - chances).prod(axis=1).mean()]
        ratios = (in_pool * rows.sum() + 1) / (kinds[rows].sum(axis=0) + 1)
        weights = np.where(kinds, ratios, np.inf).min(axis=1)
        lines = platt_lines(scores, is_present, votes * (weights / weights[rows].mean())[:, None])
    return lines
