"""The prototype hierarchies of all classes (Gu 2020, section 3). Distances are squared."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks, squared_lengths
from fewlabel.methods.prototypes.kernels import NONE, Nodes, keep_best_per_class, learn_rows
from fewlabel.neighbours.directions import main_directions
from fewlabel.threads import for_each

_PROTOTYPES_PER_PRODUCT = 1024
_BOUND_WIDTH, _BOUND_SAMPLE, _ROUNDING = 96, 4000, 1e-5


def halving_radii(theta: float, n_layers: int) -> FloatArray:
    """Each layer's radius: the squared chord of an angle that halves per layer (eq. 2)."""
    return 2 * (1 - np.cos(theta / 2.0 ** np.arange(n_layers)))


@dataclass
class Forest:
    """One hierarchy per class. The first `size` rows of `nodes` are prototypes, the rest spare."""

    radii: FloatArray
    nodes: Nodes
    size: int
    newest_apex: IntArray

    @classmethod
    def empty(cls, radii: FloatArray, n_features: int) -> "Forest":
        columns = (np.empty(0, np.int64) for _ in Nodes._fields[1:])
        nodes = Nodes(np.empty((0, n_features), np.float32), *columns)
        return cls(radii, nodes, 0, np.empty(0, np.int64))

    @property
    def n_classes(self) -> int:
        return len(self.newest_apex)

    def renumber_classes(self, new_numbers: IntArray, n_classes: int) -> None:
        """Make room for more classes: class `i` becomes `new_numbers[i]` of `n_classes`."""
        newest_apex = np.full(n_classes, NONE, np.int64)
        newest_apex[new_numbers] = self.newest_apex
        self.newest_apex = newest_apex
        self.nodes.owner[: self.size] = new_numbers[self.nodes.owner[: self.size]]

    def learn(self, X: FloatArray, rows: IntArray, owners: IntArray) -> IntArray:
        """Learn `X[rows]` in order (Algorithm 1), and return each one's prototype per layer."""
        n_layers = len(self.radii)
        paths = np.empty((len(rows), n_layers), np.int64)
        for block in blocks(len(rows), n_layers * X.shape[1]):
            needed = self.size + paths[block].size
            if needed > len(self.nodes.support):
                self._resize(needed + self.size // 2)
            state = self.nodes, self.size, self.newest_apex, self.radii
            self.size = learn_rows(*state, X, rows[block], owners[block], paths[block])
        return paths

    def trim(self) -> None:
        """Give up the spare rows."""
        self._resize(self.size)

    def _resize(self, capacity: int) -> None:
        resized: list[Any] = [np.zeros((capacity, *old.shape[1:]), old.dtype) for old in self.nodes]
        for new, old in zip(resized, self.nodes, strict=True):
            new[: self.size] = old[: self.size]
        self.nodes = Nodes(*resized)

    def in_layer(self, layer: int) -> IntArray:
        """Numbers of the prototypes in `layer`, counted from 0 at the top."""
        return np.flatnonzero(self.nodes.layer[: self.size] == layer)

    def counts(self) -> IntArray:
        """Prototypes per class and layer."""
        counts = np.zeros((self.n_classes, len(self.radii)), np.int64)
        np.add.at(counts, (self.nodes.owner[: self.size], self.nodes.layer[: self.size]), 1)
        return counts

    def nearest(
        self, X: FloatArray, rows: IntArray, candidates: IntArray
    ) -> tuple[FloatArray, IntArray]:
        """Distance from each of `X[rows]` to each class's nearest candidate, and that candidate.

        Both have shape (len(rows), n_classes), with infinity and `NONE` for a class with none.
        """
        best = np.full((len(rows), self.n_classes), -np.inf, np.float32)
        winner = np.full(best.shape, NONE, np.int32)
        for start in range(0, len(candidates) if len(rows) else 0, _PROTOTYPES_PER_PRODUCT):
            chunk = candidates[start : start + _PROTOTYPES_PER_PRODUCT]
            centres, owners = self.nodes.centre[chunk], self.nodes.owner[chunk]
            for block in blocks(len(rows), max(centres.shape)):
                similarities = X[rows[block]] @ centres.T
                keep_best_per_class(similarities, chunk, owners, best[block], winner[block])
        return np.maximum(2 - 2 * best, 0), winner

    def surely_nearest(
        self, X: FloatArray, rows: IntArray, own: IntArray, candidates: IntArray
    ) -> BoolArray:
        """Rows to which no candidate of another class can be nearer than their `own` prototype.

        Keeping a vector's main directions, and only the length of the rest, never lengthens a
        distance. So a scan at a fraction of the width gives lower bounds.
        """
        centres = self.nodes.centre[: self.size]
        sample = centres[:: 1 + self.size // _BOUND_SAMPLE]
        basis = main_directions(sample, _BOUND_WIDTH, n_passes=1)

        def narrowed(vectors: FloatArray) -> FloatArray:
            main = vectors @ basis
            return np.column_stack(
                [main, np.sqrt(np.maximum(1 - squared_lengths(main), 0) + _ROUNDING)]
            )

        narrow = replace(self, nodes=self.nodes._replace(centre=narrowed(centres)))
        sure = np.empty(len(rows), bool)

        def settle(block: slice) -> None:
            vectors, places = X[rows[block]], np.arange(block.stop - block.start)
            bounds, _ = narrow.nearest(narrowed(vectors), places, candidates)
            bounds[places, self.nodes.owner[own[block]]] = np.inf
            sure[block] = (
                bounds.min(axis=1) > squared_lengths(vectors - centres[own[block]]) + _ROUNDING
            )

        for_each(settle, blocks(len(rows), 4 * X.shape[1]))
        return sure
