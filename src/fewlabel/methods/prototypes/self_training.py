"""The self-training cycles of STHP (Gu 2020, Algorithm 2), and the trace that they leave."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.methods.prototypes.forest import Forest
from fewlabel.methods.prototypes.kernels import NONE


@dataclass
class Trace:
    """How each row came to be learned.

    Attributes
    ----------
    cycle : ndarray of shape (n_samples,)
        The cycle that took the row, from 1. It is 0 for a given row, -1 for one never taken.
    condition : ndarray of shape (n_samples,)
        The condition that took the row, 2 or 3, else -1.
    layer : ndarray of shape (n_samples,)
        The layer, from 1 at the top, in which Condition 2 held, else -1.
    prototypes : ndarray of shape (n_samples, n_layers)
        The prototype that absorbed the row in each layer, or -1 for a row never taken.
    """

    cycle: IntArray
    condition: IntArray
    layer: IntArray
    prototypes: IntArray

    @classmethod
    def blank(cls, n_rows: int, n_layers: int) -> "Trace":
        cycle, condition, layer = np.full((3, n_rows), NONE)
        return cls(cycle, condition, layer, np.full((n_rows, n_layers), NONE))

    def of(self, rows: slice) -> "Trace":
        return Trace(*(column[rows] for column in vars(self).values()))

    def rows_behind(self, prototype: int) -> IntArray:
        """The rows whose mean direction `prototype` follows."""
        return np.flatnonzero((self.prototypes == prototype).any(axis=1))


def clear_winners(apex_distances: FloatArray, gamma: float) -> BoolArray:
    """Rows whose best class scores over `gamma` times as high as any other (Condition 3)."""
    two_nearest = np.partition(apex_distances, 1, axis=1)
    # A score is exp(-distance), so a ratio of scores is a gap between distances.
    return two_nearest[:, 1] - two_nearest[:, 0] > np.log(gamma)


class _Coverage:
    """Which classes have a prototype of one layer within its radius of each waiting row.

    It remembers one such prototype, a witness, per row and class. A later cycle then scans only
    the prototypes that moved, and everything again only for rows whose witness moved away.
    """

    def __init__(self, forest: Forest, X: FloatArray, layer: int) -> None:
        self._forest, self._X, self._layer = forest, X, layer
        self._rows: IntArray = np.empty(0, np.int64)
        self._witnesses: IntArray | None = None

    def _scan(self, rows: IntArray, candidates: IntArray) -> IntArray:
        distances, nearest = self._forest.nearest(self._X, rows, candidates)
        return np.where(distances <= self._forest.radii[self._layer], nearest, NONE)

    def update(self, rows: IntArray, last_paths: IntArray) -> BoolArray:
        """Shape (len(rows), n_classes). `rows` are sorted, and among those of the last call."""
        if self._witnesses is None:
            witnesses = self._scan(rows, self._forest.in_layer(self._layer))
        else:
            moved = np.unique(last_paths[:, self._layer])
            old = self._witnesses[np.searchsorted(self._rows, rows)]
            witnesses = self._scan(rows, moved)
            unanswered = witnesses == NONE
            witnesses[unanswered] = old[unanswered]
            lost = (unanswered & np.isin(old, moved)).any(axis=1)
            if lost.any():
                witnesses[lost] = self._scan(rows[lost], self._forest.in_layer(self._layer))
        self._rows, self._witnesses = rows, witnesses
        return witnesses != NONE


def self_train(
    forest: Forest,
    primed: Forest,
    X: FloatArray,
    waiting: IntArray,
    trace: Trace,
    gamma: float,
    conditions: Collection[int],
    repeat: bool,
) -> None:
    """Teach `forest` the sorted rows `waiting`: for one cycle, or until a cycle takes none.

    The first cycle judges by `primed`, the trees of the given labels alone. On a whole pool those
    equal `forest`. In a stream they keep the rows that happened to come first from deciding the
    class of all later ones.
    """
    n_layers = len(forest.radii)
    paths: IntArray = np.empty((0, n_layers), np.int64)
    for cycle in count(1) if repeat else [1]:
        if len(waiting) == 0:
            return
        if cycle <= 2:
            judge = primed if cycle == 1 else forest
            coverage = {layer: _Coverage(judge, X, layer) for layer in range(1, n_layers)}
        # Stage 1 judges every row against the same trees. `turn` is the layer that takes a
        # row, or `n_layers` for Condition 3.
        apex_distances, _ = judge.nearest(X, waiting, judge.in_layer(0))
        turn, owners = np.full(len(waiting), NONE), apex_distances.argmin(axis=1)
        for layer in range(n_layers) if 2 in conditions else ():
            open_ = np.flatnonzero(turn == NONE)
            if layer == 0:
                covered = apex_distances <= forest.radii[0]
            else:
                covered = coverage[layer].update(waiting[open_], paths)
            alone = covered.sum(axis=1) == 1
            turn[open_[alone]], owners[open_[alone]] = layer, covered[alone].argmax(axis=1)
        if 3 in conditions:
            turn[(turn == NONE) & clear_winners(apex_distances, gamma)] = n_layers

        # Stage 2 learns in the order of the author's program: by turn, then by row.
        taken = np.flatnonzero(turn != NONE)
        if len(taken) == 0 and cycle > 1:
            return
        taken = taken[np.argsort(turn[taken], kind="stable")]
        rows, by_radius = waiting[taken], turn[taken] < n_layers
        paths = forest.learn(X, rows, owners[taken])
        trace.cycle[rows], trace.prototypes[rows] = cycle, paths
        trace.condition[rows] = np.where(by_radius, 2, 3)
        trace.layer[rows] = np.where(by_radius, turn[taken] + 1, NONE)
        waiting = waiting[turn == NONE]
