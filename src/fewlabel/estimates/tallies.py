"""All that the figures need to know of unlabelled images, as sums that add up over a pool's parts.

A tally has the shape (n_groups, n_kinds_of_sum, n_classes).
"""

from typing import NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.estimates.audited import Expected, expected_mistakes
from fewlabel.estimates.unaudited import Sums, sums_of
from fewlabel.inference.classifier import Calibration


def tally_of(
    probabilities: FloatArray,
    novelty: FloatArray,
    calibration: Calibration,
    groups: IntArray,
    n_groups: int,
) -> FloatArray:
    sums = sums_of(probabilities, novelty, calibration, groups, n_groups)
    return np.stack([*sums, *expected_mistakes(probabilities, groups, n_groups)], axis=1)


class Tallies(NamedTuple):
    """Of the images that no audit stands for, and of those that one does."""

    unaudited: FloatArray
    audited: FloatArray

    @property
    def sums(self) -> Sums:
        return Sums(*self.unaudited.swapaxes(0, 1)[: len(Sums._fields)])

    def expected(self, n_classes: int) -> Expected:
        """With zeros for the classes that the model lacks."""
        lacking = [(0, 0), (0, 0), (0, n_classes - self.audited.shape[2])]
        return Expected(*np.pad(self.audited, lacking).swapaxes(0, 1)[len(Sums._fields) :])

    @property
    def predicted(self) -> FloatArray:
        """Shape (n_groups, n_classes)."""
        return self.sums.predicted + self.expected(self.audited.shape[2]).predicted
