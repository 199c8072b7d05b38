"""Gathering rows into groups that may be classes with no label yet, for every method.

The pool and its labels are clustered together. A branch of that tree with no label in it is a new
class if it is too large for the labels to have missed by chance, or lies far from them. So a class
is found even where no single row of it is strange, as when it lies between others.

The tuned numbers are from `benchmarks/discovery.py`, with other seeds.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, leaves_list, linkage, to_tree
from scipy.spatial.distance import squareform

from fewlabel.arrays import FloatArray, IntArray, squared_lengths
from fewlabel.inference.classifier import Assessment, Calibration, Classifier
from fewlabel.inference.focus import Gate
from fewlabel.neighbours.graphs import averaging
from fewlabel.neighbours.sampling import thinned_by_class
from fewlabel.neighbours.search import nearest

NO_GROUP = -1
_MIN_GROUP = 8
# These bound the work.
_MAX_CANDIDATES, _MAX_SAMPLE, _MAX_BACKDROP, _MAX_LABELS = 30_000, 3000, 1000, 1000
# Labels drawn this far toward their class's mean lose their quirks.
_TOWARD_CLASS_MEAN = 0.6
# Distances are squared, and are shares of the usual one between two labelled classes. A branch is
# new where distance * missed labels ** 0.6 is over 0.42, which leaves about 96% of a pool alone
# when no class is new. Past 4 missed labels, the likelier cause is an uneven choice of labels.
_SIZE_POWER, _NEW_ABOVE, _MOST_MISSED = 0.6, 0.42, 4
# Where the labels of one class lie far apart, so do its unlabelled parts. The bar rises with the
# root of that spread. These are its least, usual and greatest values in six sets.
_LEAST_SPREAD, _USUAL_SPREAD, _MOST_SPREAD = 0.15, 0.4, 0.6
# Halves whose means are further apart are two groups. Less breaks up classes that are spread out.
_GROUP_WIDTH = 0.2
# A saved model draws rows toward the classes that it knows, which pulls a new class apart.
_GROUP_WIDTH_UNFITTED = 0.45
# As a share of its variance. The mean of 6 labels is off by a sixth of that through noise alone.
_LEAST_OFFSET = 0.4
# A smaller part of a new branch must be new by itself.
_LEAST_MISSED = 0.5


class _Branch(NamedTuple):
    """Of Ward's tree. Its rows lie side by side in the order of the tree's leaves."""

    node: ClusterNode
    rows: IntArray

    @classmethod
    def root(cls, positions: FloatArray) -> "_Branch":
        squares, products = squared_lengths(positions), positions @ positions.T
        distances = squareform(squares + squares[:, None] - 2 * products, checks=False)
        merges = linkage(np.sqrt(np.maximum(distances, 0)), "ward")
        return cls(to_tree(merges), leaves_list(merges))

    def width(self) -> float:
        """The squared distance between the means of its halves."""
        node = self.node
        return node.dist**2 * node.count / (2 * node.left.count * node.right.count)

    def largest(self, holds: Callable[["_Branch"], bool]) -> Iterator["_Branch"]:
        """The largest branches within it for which `holds`, if they are enough for a group."""
        waiting = [self]
        while waiting:
            if len((branch := waiting.pop()).rows) < _MIN_GROUP:
                continue
            if holds(branch):
                yield branch
            else:
                left, right = branch.node.left, branch.node.right
                waiting += map(
                    _Branch, (left, right), np.split(branch.rows, [left.count]), strict=True
                )


def _find_groups(
    sample: FloatArray, shares: FloatArray, labelled: FloatArray, codes: IntArray, width: float
) -> IntArray:
    """A group per row of `sample`. `shares` is the part of the pool that each stands for."""
    means = averaging(codes) @ labelled
    apart = _distance_between_classes(labelled, codes, means)
    drawn_in = labelled + _TOWARD_CLASS_MEAN * (means[codes] - labelled)
    distances = nearest(sample, drawn_in, 1)[1][:, 0] / apart
    bar = _NEW_ABOVE * np.sqrt(_spread(labelled - means[codes], len(means), apart) / _USUAL_SPREAD)

    def missed_labels(rows: IntArray) -> float:
        return min(float(shares[rows].sum()) * len(labelled), _MOST_MISSED)

    def is_new(rows: IntArray) -> bool:
        distance = np.average(distances[rows], weights=shares[rows])
        return bool(distance * missed_labels(rows) ** _SIZE_POWER > bar)

    def stands_apart(rows: IntArray) -> bool:
        """Noise makes every row distant, but cancels in the rows' mean."""
        offset = squared_lengths(means - sample[rows].mean(axis=0)).min()
        return bool(offset > _LEAST_OFFSET * sample[rows].var(axis=0).sum())

    groups, root = np.full(len(sample), NO_GROUP), _Branch.root(np.concatenate([sample, labelled]))
    for free in root.largest(lambda branch: int(branch.rows.max()) < len(sample)):
        if is_new(free.rows) and stands_apart(free.rows):
            for _, rows in free.largest(lambda branch: branch.width() < width * apart):
                if missed_labels(rows) > _LEAST_MISSED or is_new(rows):
                    groups[rows] = groups.max() + 1
    return groups


def _spread(offsets: FloatArray, n_classes: int, apart: float) -> float:
    """The distance between two labels of one class, from their `offsets` from its mean.

    One imagined pair at the usual distance settles it where no class has two labels.
    """
    total = 2 * squared_lengths(offsets).sum() / apart + _USUAL_SPREAD
    return float(np.clip(total / (len(offsets) - n_classes + 1), _LEAST_SPREAD, _MOST_SPREAD))


def _distance_between_classes(labelled: FloatArray, codes: IntArray, means: FloatArray) -> float:
    """The mean squared distance between two labelled rows of different classes."""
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
    """A group number per row, from 0 for the largest group, or `NO_GROUP`.

    The rows at `known` are in none. `labelled` are the labels' positions, and `codes` their
    classes. In a large pool, only the most novel rows are sure to be put in their group.
    """
    groups, rows = np.full(len(novelty), NO_GROUP), np.delete(np.arange(len(novelty)), known)
    kept = thinned_by_class(np.arange(len(codes)), codes, _MAX_LABELS)
    labelled, codes = labelled[kept], np.unique(codes[kept], return_inverse=True)[1]
    if len(rows) < _MIN_GROUP or not codes.any():
        return groups

    # The most novel rows are sampled more densely, so that a rare class shows among them.
    by_novelty, rng = rows[np.argsort(-novelty[rows], kind="stable")], np.random.default_rng(0)
    candidates, backdrop = map(np.sort, np.split(by_novelty, [_MAX_CANDIDATES]))
    shares = np.zeros(len(novelty))
    for stratum, most in ((candidates, _MAX_SAMPLE), (backdrop, _MAX_BACKDROP)):
        drawn = rng.permutation(stratum)[:most]
        shares[drawn] = len(stratum) / max(len(drawn), 1) / len(rows)
    sampled = np.flatnonzero(shares)
    sample, width = positions_of(sampled), _GROUP_WIDTH if len(known) else _GROUP_WIDTH_UNFITTED
    groups[sampled] = found = _find_groups(sample, shares[sampled], labelled, codes, width)
    if found.max() != NO_GROUP and len(others := np.setdiff1d(candidates, sampled)):
        groups[others] = found[nearest(positions_of(others), sample, 1)[0][:, 0]]
    return _numbered_by_size(groups)


def _numbered_by_size(groups: IntArray) -> IntArray:
    sizes = np.bincount(groups[groups != NO_GROUP])
    places = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.append(places, NO_GROUP)[groups]


def groups_beside(
    classifier: Classifier,
    assessed: Assessment,
    labelled_rows: IntArray,
    positions_of: Callable[[IntArray], FloatArray],
) -> IntArray:
    """Among the rows that a fitted classifier has assessed."""
    if not isinstance(calibration := classifier.calibration, Calibration):
        return np.full(len(assessed.novelty), NO_GROUP)
    known = labelled_rows
    if isinstance(gate := classifier.scorer, Gate):  # a background's scenes are no classes
        known = np.union1d(known, gate.background_among(assessed.probabilities))
    labelled = calibration.references, calibration.reference_codes
    return groups_in_pool(assessed.novelty, known, *labelled, positions_of)
