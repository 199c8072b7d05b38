"""Which given labels to doubt."""

from dataclasses import replace

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, spread_of, squared_lengths
from fewlabel.calibration.leave_one_out import LeaveOneOut, one_per_example
from fewlabel.calibration.ridge import RIDGE_INVERSE_TEMPERATURE, ridge_classifier
from fewlabel.calibration.temperature import fit_inverse_temperature, probabilities
from fewlabel.neighbours.search import nearest

_SUSPECT_BELOW = 0.4  # as a share of the probability that a class would have by chance
_COPY_DISTANCE = 1e-3
_PENALTY = 0.5


def suspects(
    leave_one_out: LeaveOneOut, positions: FloatArray, inverse_temperature: float
) -> BoolArray:
    """Labelled rows that the other labels speak against, or that have a copy in another class."""
    scores, codes = leave_one_out.scores, leave_one_out.codes
    n_classes = scores.shape[1]
    chances = probabilities(scores, inverse_temperature)[np.arange(len(codes)), codes]
    suspect = leave_one_out.testable & (chances < _SUSPECT_BELOW / n_classes)
    examples = one_per_example(leave_one_out.bursts, codes)[0]
    classes_per_burst = np.bincount(leave_one_out.bursts[examples])
    mixed = np.flatnonzero(classes_per_burst[leave_one_out.bursts] > 1)
    for code in np.unique(codes[mixed]):
        own, others = mixed[codes[mixed] == code], mixed[codes[mixed] != code]
        closest = others[nearest(positions[own], positions[others], 1)[0][:, 0]]
        suspect[own] |= squared_lengths(positions[own] - positions[closest]) < _COPY_DISTANCE
    return suspect


def suspects_by_ridge(leave_one_out: LeaveOneOut, positions: FloatArray) -> BoolArray:
    """For methods that go by the nearest example, where a wrong label spoils its neighbours."""
    centred = positions - positions.mean(axis=0)
    _, scores = ridge_classifier(
        centred / spread_of(positions),
        codes=leave_one_out.codes,
        bursts=leave_one_out.bursts,
        penalty=_PENALTY,
    )
    linear = replace(leave_one_out, tested=True, scores=scores)
    inverse_temperature = fit_inverse_temperature(
        linear, linear.testable, linear.scores, RIDGE_INVERSE_TEMPERATURE
    )
    return suspects(linear, positions, inverse_temperature)
