"""The last step of every fit: calibrating its scores, and answering for its own rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.calibration.chart import Chart
from fewlabel.calibration.fitting import PoolScores, fit_calibration
from fewlabel.calibration.leave_one_out import LeaveOneOut, Roles
from fewlabel.inference.classifier import Assessment, Calibration, Classifier, Flag
from fewlabel.inference.novelty import Bearings


@dataclass
class Transduction:
    """What a fit says of its own rows, and what it leaves for new ones."""

    classifier: Classifier
    assessed: Assessment
    leave_one_out: LeaveOneOut

    @property
    def codes(self) -> IntArray:
        """The given class, else the likeliest."""
        codes = self.assessed.probabilities.argmax(axis=1)
        codes[self.leave_one_out.rows] = self.leave_one_out.codes
        return codes

    def with_suspects(self, suspect: BoolArray) -> "Transduction":
        """`suspect` has an entry per labelled row, which gets that flag or none."""
        flags = self.assessed.flags.copy()
        flags[self.leave_one_out.rows] = np.where(suspect, Flag.SUSPECT.value, "").tolist()
        return replace(self, assessed=self.assessed._replace(flags=flags))


class Reading(NamedTuple):
    """What `Classifier.read` gives for a block of the fitted rows."""

    scores: FloatArray
    positions: FloatArray
    bearings: Bearings | None = None
    """Where they are known from an earlier fit."""


def calibrate(
    classifier: Classifier,
    leave_one_out: LeaveOneOut,
    *,
    roles: Roles,
    positions: FloatArray,
    chart: Chart,
    scores: PoolScores,
    readings: Iterable[Reading],
    smoothed: bool = False,
    adjusted: Callable[[Calibration], Calibration] | None = None,
) -> Transduction:
    """`classifier` has no calibration yet. `positions` are those of the labelled rows."""
    calibration = fit_calibration(leave_one_out, positions, chart, scores, roles, smoothed=smoothed)
    calibration = adjusted(calibration) if adjusted else calibration
    assessed = Assessment.joined(_assessed(reading, calibration) for reading in readings)
    return Transduction(replace(classifier, calibration=calibration), assessed, leave_one_out)


def _assessed(reading: Reading, calibration: Calibration) -> Assessment:
    scores, positions, bearings = reading
    if bearings is None or calibration.novelty is None:
        return calibration.assess(scores, positions)
    novelty = calibration.novelty.given(bearings, calibration.novelty.from_labelled(positions))
    return calibration.doubts_given(scores, novelty, scores.shape[1]).flagged()
