"""Placing any row, alone, among a pool's anchors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import FloatArray, blocks
from fewlabel.threads import for_each


@dataclass
class Geometry:
    """Anchors are rows of the pool, or bursts' means. `manifold.geometry` gives the constants."""

    basis: FloatArray
    """The pool's main directions, shape (n_features, width)."""
    centre: FloatArray
    spread: float
    """The root mean square distance of the pool from `centre`."""
    pair_distance: float
    """The mean squared distance between two rows, in the plain view."""
    whitening: FloatArray
    anchors: FloatArray
    """Whitened, shape (n_anchors, width)."""
    neighbour_distances: FloatArray
    """From each anchor to its k + 1 nearest, which tell the rank that a new row would have."""
    smoothed_anchors: FloatArray
    """Each anchor's smoothed vector, over the root of its degree."""
    reach: float
    one_sided: float
    rank_scale: float
    rank_decay: float
    least_gap: float
    least_outside: float
    plain_in_positions: float
    whitened_share: float

    @property
    def width(self) -> int:
        return self.basis.shape[1]

    def place(self, rows: Rows, xp: Arithmetic = NUMPY) -> list[Rows]:
        """Three views of each row: smoothed, whitened and plain.

        The first two have unit length. The plain view keeps the row's distance from the centre,
        and has one more column, for the length of what `basis` leaves out.
        """
        inside = xp.unit_rows(rows) @ self.basis
        outside = xp.with_axis(xp.clip(1 - xp.total(inside * inside), self.least_outside) ** 0.5)
        plain = xp.side_by_side([inside - self.centre, outside]) / self.spread
        smoothed = whitened = xp.unit_rows((inside - self.centre) @ self.whitening)
        if (k := self.neighbour_distances.shape[1] - 1) > 0:
            anchors, smoothed_anchors, ranked_distances, gaps = self._tables
            columns, distances = xp.nearest(whitened, anchors, k)
            # Where each distance falls among its anchor's own, interpolated so that it never jumps.
            above = (xp.with_axis(distances) - xp.take(ranked_distances, columns)) / xp.take(
                gaps, columns
            )
            shape = k, self.rank_scale, self.rank_decay
            theirs = edge_weight(xp.total(xp.clip(above, 0, 1)), *shape, xp)
            ours = edge_weight(np.arange(k, dtype=np.float32), *shape)
            weights = xp.clip(theirs, 0, ours) + self.one_sided * (ours + theirs)
            pull = xp.blend(
                smoothed_anchors, columns, weights / xp.with_axis(xp.total(weights)) ** 0.5
            )
            smoothed = xp.unit_rows(self.reach * pull + (1 - self.reach) * whitened)
        return [xp.halved(view) for view in (smoothed, whitened, plain)]

    def views(self, X: NDArray[Any]) -> FloatArray:
        """`place`, side by side. Half precision lets a million rows fit in 1.5 GB."""
        views = np.empty((len(X), 3 * self.width + 1), np.float16)

        def fill(block: slice) -> None:
            views[block] = np.concatenate(self.place(X[block]), axis=1)

        for_each(fill, blocks(len(X), max(X.shape[1], self.neighbour_distances.shape[1] ** 2)))
        return views

    def positions(self, views: list[Rows], xp: Arithmetic = NUMPY) -> Rows:
        """Where rows lie, for judging likeness. The plain view keeps strangers apart."""
        smoothed, _, plain = views
        return xp.side_by_side([smoothed, self.plain_in_positions * plain])

    def adapted(self, views: list[Rows], xp: Arithmetic = NUMPY) -> Rows:
        """Unit vectors for any classifier, in which the pool's clusters have drawn together."""
        smoothed, whitened, _ = views
        return xp.unit_rows(xp.side_by_side([smoothed, self.whitened_share**0.5 * whitened]))

    def transform(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows:
        return self.adapted(self.place(rows, xp), xp)

    @cached_property
    def _tables(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        ranked_distances = np.ascontiguousarray(self.neighbour_distances[:, :-1])
        gaps = np.maximum(np.diff(self.neighbour_distances, axis=1), self.least_gap)
        return (
            self.anchors.astype(np.float32),
            self.smoothed_anchors.astype(np.float32),
            ranked_distances,
            gaps,
        )


def split(views: FloatArray) -> list[FloatArray]:
    """The smoothed, the whitened and the plain view."""
    width = views.shape[1] // 3
    return np.split(views, [width, 2 * width], axis=1)


def edge_weight(rank: Rows, k: int, scale: float, decay: float, xp: Arithmetic = NUMPY) -> Rows:
    """By rank rather than distance, which makes dense and sparse classes alike. 0 from rank k."""
    return (1 + rank / scale) ** -decay * xp.clip(k - rank, 0, 1)
