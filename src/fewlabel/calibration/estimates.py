"""How good the answers are, as far as the labels can tell."""

import math
from typing import NamedTuple

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray
from fewlabel.calibration.held_out import HeldOut

MIN_FOR_INTERVAL = 20
WANTED_MARGIN = 0.1
_Z_95 = 1.96


class Measured(NamedTuple):
    """A share of right answers among `n` independent checks, and its 95% interval."""

    accuracy: float
    low: float
    high: float
    n: int


def measure(n_right: float, n: float) -> Measured:
    """Wilson's interval, which keeps its coverage at small `n` and near 100%."""
    share, widening = n_right / n, _Z_95**2 / n
    middle = (share + widening / 2) / (1 + widening)
    margin = math.sqrt(widening * share * (1 - share) + widening**2 / 4) / (1 + widening)
    return Measured(
        float(share), float(max(middle - margin, 0)), float(min(middle + margin, 1)), round(n)
    )


def measure_on(
    held_out: HeldOut, is_random: BoolArray, least: int = MIN_FOR_INTERVAL
) -> Measured | None:
    """People label what is easy, and `suggest` asks for what is hard. Only chance is fair."""
    used = is_random & held_out.tested
    n_bursts = len(np.unique(held_out.bursts[used]))
    return measure(held_out.right[used].mean() * n_bursts, n_bursts) if n_bursts >= least else None


def checks_needed(accuracy: float) -> int:
    """Random labels that narrow the interval to about `WANTED_MARGIN` on each side."""
    share = min(accuracy, 0.9)
    return max(MIN_FOR_INTERVAL, math.ceil(share * (1 - share) * (_Z_95 / WANTED_MARGIN) ** 2))


def expected_recall_and_precision(probabilities: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Per class, if the probabilities are true. NaN where there is nothing to divide by."""
    n_classes, answers = probabilities.shape[1], probabilities.argmax(axis=1)
    right = np.bincount(answers, probabilities.max(axis=1), n_classes)
    with np.errstate(invalid="ignore"):
        members = probabilities.sum(axis=0, dtype=float)
        return right / members, right / np.bincount(answers, minlength=n_classes)
