"""Gathering rows that are unlike every labelled class into groups that may be new classes."""

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.inference.classifier import Calibration
from fewlabel.neighbours.graphs import averaging
from fewlabel.neighbours.search import nearest

NO_GROUP = -1
_MAX_ROWS, _MAX_REFERENCES, _MIN_GROUP = 3000, 4000, 8
# Squared distances, as shares of the usual one between two labelled classes.
_STRANGE, _GROUP_WIDTH, _GROUP_STRANGE = 0.2, 0.45, 0.3
_MISSED_LABELS = 1.5
_MAX_CANDIDATES = 30_000


def find_groups(
    rows: FloatArray, labelled: FloatArray, codes: IntArray, n_unlabelled: int
) -> IntArray:
    """A group number for each unlabelled row, from 0 for the largest group, or `NO_GROUP`.

    `labelled` are the labelled rows, and `codes` their classes.
    """
    groups, step = np.full(len(rows), NO_GROUP), 1 + len(labelled) // _MAX_REFERENCES
    labelled, codes = labelled[::step], np.unique(codes[::step], return_inverse=True)[1]
    if len(rows) < _MIN_GROUP or not codes.any():
        return groups
    apart = _distance_between_classes(labelled, codes)
    strangeness = nearest(rows, labelled, 1)[1][:, 0] / apart
    strange = np.flatnonzero(strangeness > _STRANGE)
    if len(strange) < _MIN_GROUP:
        return groups
    sample = rows[np.random.default_rng(0).permutation(strange)[:_MAX_ROWS]]
    squares = (sample**2).sum(axis=1)
    distances = np.maximum(squares + squares[:, None] - 2 * sample @ sample.T, 0)
    tree = linkage(squareform(distances, checks=False), "average")
    clusters = fcluster(tree, _GROUP_WIDTH * apart, "distance") - 1
    clusters = clusters[nearest(rows[strange], sample, 1)[0][:, 0]]

    sizes = np.bincount(clusters)
    far = np.bincount(clusters, strangeness[strange]) > _GROUP_STRANGE * sizes
    least = max(_MIN_GROUP, _MISSED_LABELS * n_unlabelled / len(labelled))
    kept = np.flatnonzero(far & (sizes >= least))
    numbers = np.full(len(sizes), NO_GROUP)
    numbers[kept[np.argsort(-sizes[kept], kind="stable")]] = np.arange(len(kept))
    groups[strange] = numbers[clusters]
    return groups


def _distance_between_classes(labelled: FloatArray, codes: IntArray) -> float:
    """The mean squared distance between two labelled rows of different classes."""
    means = averaging(codes) @ labelled
    squares = averaging(codes) @ (labelled**2).sum(axis=1)
    between = squares + squares[:, None] - 2 * means @ means.T
    return max(float(between[~np.eye(len(means), dtype=bool)].mean()), 1e-9)


def groups_in_pool(
    novelty: FloatArray,
    known: IntArray,
    labelled: FloatArray,
    codes: IntArray,
    positions_of: Callable[[IntArray], FloatArray],
) -> IntArray:
    """`find_groups` for a whole pool, of which the rows at `known` have a label."""
    groups, rows = np.full(len(novelty), NO_GROUP), np.delete(np.arange(len(novelty)), known)
    strangest = np.sort(rows[np.argsort(-novelty[rows], kind="stable")[:_MAX_CANDIDATES]])
    if len(rows):
        groups[strangest] = find_groups(positions_of(strangest), labelled, codes, len(rows))
    return groups


def groups_beside(
    calibration: Calibration,
    novelty: FloatArray,
    known: IntArray,
    positions_of: Callable[[IntArray], FloatArray],
) -> IntArray:
    labelled = calibration.references, calibration.reference_codes
    return groups_in_pool(novelty, known, *labelled, positions_of)
