"""Choosing a depth and optimising prototypes, both against answers that owe nothing to the trees.

The trees' own pseudo-labels would only confirm the trees, and a handful of given labels is too
few to compare anything on.
"""

import numpy as np
from scipy.special import softmax

from fewlabel.arrays import BoolArray, FloatArray, IntArray, unit_rows
from fewlabel.calibration.ridge import RIDGE_INVERSE_TEMPERATURE, ridge, ridge_classifier
from fewlabel.inference.scorers import linear_scores
from fewlabel.labels import UNLABELLED
from fewlabel.methods.prototypes.forest import Forest
from fewlabel.neighbours.graphs import edges
from fewlabel.neighbours.sampling import sample_rows
from fewlabel.neighbours.search import neighbours

_MAX_ROWS, _N_NEIGHBOURS, _REACH, _N_STEPS = 10_000, 10, 0.8, 4
_OPINION_PENALTY = 0.1
_PENALTY, _GIVEN_WEIGHT, _STEP = 0.02, 10, 2.0


def second_opinion(X: FloatArray, codes: IntArray) -> tuple[IntArray, IntArray]:
    """A sample of rows, and their classes by ridge on the labels, averaged over neighbours."""
    known = np.flatnonzero(codes != UNLABELLED)
    rows, centre = sample_rows(X, codes != UNLABELLED, _MAX_ROWS), X[known].mean(axis=0)
    weights, _ = ridge_classifier(
        unit_rows(X[known] - centre),
        codes=codes[known],
        bursts=np.arange(len(known)),
        penalty=_OPINION_PENALTY,
    )
    own = opinion = softmax(
        RIDGE_INVERSE_TEMPERATURE * linear_scores(unit_rows(X[rows] - centre), weights), axis=1
    )
    around = edges(neighbours(X[rows], _N_NEIGHBOURS)[0], 1 / _N_NEIGHBOURS)
    for _ in range(_N_STEPS):
        opinion = _REACH * (around @ opinion) + (1 - _REACH) * own
    return rows, np.where(codes[rows] == UNLABELLED, opinion.argmax(axis=1), codes[rows])


def refine_prototypes(
    forest: Forest, X: FloatArray, answers: IntArray, is_given: BoolArray
) -> None:
    """Turn each class's prototypes toward what sets that class apart, by least squares.

    A prototype is a mean, so most of it is what all rows share. Adding the class's regression
    coefficients adds the fitted class indicator to each row's similarity to the prototype.
    """
    weights = np.where(is_given, _GIVEN_WEIGHT, 1) / np.bincount(answers)[answers]
    targets = np.eye(forest.n_classes)[answers]
    penalty, alone = _PENALTY / forest.n_classes, np.arange(len(X))
    turns, _ = ridge(X, targets, weights / weights.sum(), alone, penalty)
    centres, owners = forest.nodes.centre[: forest.size], forest.nodes.owner[: forest.size]
    centres[:] = unit_rows(centres + _STEP * turns.T.astype(np.float32)[owners])
