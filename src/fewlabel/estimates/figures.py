"""Accuracy, counts, recall and precision, from the ranges of the mistakes."""

from typing import NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.estimates.mistakes import Bounds, Mistakes


class Figures(NamedTuple):
    """By group, and all but the first also by class. NaN where there is nothing to divide by."""

    accuracy: Bounds
    """Of the predicted images. The others are over the whole pool, given labels included."""
    counts: Bounds
    recall: Bounds
    precision: Bounds


def figures_from(mistakes: Mistakes, *, given: FloatArray, predicted: FloatArray) -> Figures:
    """`given` and `predicted` count images, shape (n_groups, n_classes)."""
    n_predicted = predicted.sum(axis=1)
    right = mistakes.wrong.clipped(0, n_predicted).taken_from(n_predicted)
    found = mistakes.false.clipped(0, predicted).taken_from(given + predicted)
    missed = mistakes.missed.clipped(0, n_predicted[:, None] - predicted)
    with np.errstate(invalid="ignore", divide="ignore"):
        return Figures(
            accuracy=Bounds(*(part / n_predicted for part in right)),
            counts=found.plus(missed),
            recall=_share(found, missed),
            precision=Bounds(*(part / (given + predicted) for part in found)),
        )


def _share(part: Bounds, rest: Bounds) -> Bounds:
    """part / (part + rest). Each one's margin moves it alone, and the two moves add in squares."""

    def share(a: FloatArray, b: FloatArray) -> FloatArray:
        return a / np.maximum(a + b, 1e-12)

    value = np.where(part.high + rest.high > 0, share(part.value, rest.value), np.nan)
    below = np.hypot(value - share(part.low, rest.value), value - share(part.value, rest.high))
    above = np.hypot(share(part.high, rest.value) - value, share(part.value, rest.low) - value)
    low = np.maximum(value - below, share(part.low, rest.high))
    return Bounds(value, low, np.minimum(value + above, share(part.high, rest.low)))
