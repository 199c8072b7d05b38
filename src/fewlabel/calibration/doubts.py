"""Which given labels to doubt."""

from dataclasses import replace

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, squared_lengths
from fewlabel.calibration.held_out import HeldOut
from fewlabel.calibration.ridge import RIDGE_SHARPNESS, ridge
from fewlabel.calibration.temperature import fit_sharpness, probabilities
from fewlabel.neighbours.search import nearest

_SUSPECT_BELOW = 0.4  # as a share of the probability that a class would have by chance
_COPY_DISTANCE = 1e-3


def suspects(held_out: HeldOut, positions: FloatArray, sharpness: float) -> BoolArray:
    """Labelled rows that the other labels speak against, or that have a copy in another class."""
    scores, codes = held_out.scores, held_out.codes
    n_classes = scores.shape[1]
    chances = probabilities(scores, sharpness)[np.arange(len(codes)), codes]
    suspect = held_out.testable & (chances < _SUSPECT_BELOW / n_classes)
    classes_per_burst = np.bincount(np.unique(held_out.bursts * n_classes + codes) // n_classes)
    mixed = np.flatnonzero(classes_per_burst[held_out.bursts] > 1)
    for code in np.unique(codes[mixed]):
        own, others = mixed[codes[mixed] == code], mixed[codes[mixed] != code]
        closest = others[nearest(positions[own], positions[others], 1)[0][:, 0]]
        suspect[own] |= squared_lengths(positions[own] - positions[closest]) < _COPY_DISTANCE
    return suspect


def suspects_by_ridge(held_out: HeldOut, positions: FloatArray) -> BoolArray:
    """For methods that go by the nearest example, where a wrong label spoils its neighbours."""
    codes, centred = held_out.codes, positions - positions.mean(axis=0)
    spread = max(np.sqrt(squared_lengths(centred).mean()), 1e-6)
    features = np.column_stack([centred / spread, np.ones(len(codes))])
    balance = np.bincount(codes).mean() / np.bincount(codes)[codes]
    targets = np.eye(held_out.scores.shape[1])[codes]
    linear = replace(
        held_out, tested=True, scores=ridge(features, targets, balance, held_out.bursts, 0.5)[1]
    )
    sharpness = fit_sharpness(linear, linear.testable, linear.scores, RIDGE_SHARPNESS)
    return suspects(linear, positions, sharpness)
