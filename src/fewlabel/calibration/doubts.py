"""Which answers and which given labels to doubt."""

from dataclasses import replace

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray, squared_lengths
from fewlabel.calibration.held_out import HeldOut
from fewlabel.calibration.ridge import RIDGE_SHARPNESS, ridge
from fewlabel.calibration.temperature import fit_sharpness, probabilities
from fewlabel.inference.classifier import Calibration
from fewlabel.neighbours.bursts import mean_pair_distance
from fewlabel.neighbours.sampling import thinned_by_class
from fewlabel.neighbours.search import nearest, neighbours

_UNSURE_BELOW, _STRANGER_DISCOUNT = 0.7, 1.5
_MAX_REFERENCES = 4000
_SUSPECT_BELOW = 0.4  # as a share of the probability that a class would have by chance
_COPY_DISTANCE = 1e-3


def fit_calibration(sharpness: float, held_out: HeldOut, positions: FloatArray) -> Calibration:
    """`positions` are those of the labelled rows."""
    n_classes, codes = held_out.scores.shape[1], held_out.codes
    kept: IntArray = np.unique(held_out.bursts * n_classes + codes, return_index=True)[1]
    if len(kept) > _MAX_REFERENCES:
        kept = thinned_by_class(kept, codes, _MAX_REFERENCES)
    references = positions[kept].astype(np.float32)
    # Novel is further than labelled rows lie from each other. With very few labels that is
    # no measure, so it is kept within the distance at which classes lie apart.
    usual = np.quantile(neighbours(references, 1)[1], 0.95)
    apart = max(mean_pair_distance(references) * len(kept) / (len(kept) - 1), 1e-6)
    return Calibration(
        sharpness=sharpness,
        references=references,
        reference_codes=codes[kept],
        novel_beyond=float(np.clip(usual, 0.3 * apart, 0.75 * apart)),
        stranger_discount=_STRANGER_DISCOUNT,
        unsure_below=_UNSURE_BELOW,
    )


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
