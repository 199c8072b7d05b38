"""The shape of a pool, learned without any row's class: centre, whiten, smooth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks, squared_lengths, unit_rows
from fewlabel.neighbours.bursts import find_bursts, mean_pair_distance
from fewlabel.neighbours.graphs import averaging, edges, smooth
from fewlabel.neighbours.search import nearest, neighbours
from fewlabel.threads import for_each

MAX_ANCHORS = 10_000
_MIN_WIDTH, _MAX_WIDTH = 256, 512
PLAIN_IN_POSITIONS = 0.45
REACH_PER_ROUND = (0.8, 0.9)
# An edge that only one end wants counts for little. Otherwise the rows of a rare class, whose
# neighbours are mostly of the common one, would be smoothed into it.
ONE_SIDED = 0.01
# These keep rounding errors from being magnified, by a division and by a root.
LEAST_GAP, LEAST_OUTSIDE = 1e-3, 1e-4


@dataclass
class Geometry:
    """What places any row, alone, among the pool's anchors. Anchors are rows, or bursts' means."""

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
    offers: FloatArray
    """Each anchor's smoothed vector, over the root of its degree."""

    @property
    def width(self) -> int:
        return self.basis.shape[1]

    def views(self, X: NDArray[Any]) -> FloatArray:
        """Three views of each row, side by side: smoothed, whitened and plain.

        The first two have unit length. The plain view keeps the row's distance from the centre,
        and has one more column, for the length of what `basis` leaves out.
        """
        width, k = self.width, self.neighbour_distances.shape[1] - 1
        offers, reach = self.offers.astype(np.float32), REACH_PER_ROUND[-1]
        anchors = self.anchors.astype(np.float32)
        # Half precision lets a million rows fit in 1.5 GB.
        views = np.empty((len(X), 3 * width + 1), np.float16)

        def fill(block: slice) -> None:
            plain = _plain_view(unit_rows(X[block]), self.basis, self.centre, self.spread)
            smoothed = whitened = unit_rows(plain[:, :-1] @ self.whitening)
            if k > 0:
                columns, distances = nearest(whitened, anchors, k)
                ranks = _ranks_among(self.neighbour_distances, columns, distances)
                ours, theirs = edge_weight(np.arange(k), k), edge_weight(ranks, k)
                weights = np.minimum(ours, theirs) + ONE_SIDED * (ours + theirs)
                weights /= np.sqrt(weights.sum(axis=1, keepdims=True))
                pull = edges(columns, weights, len(offers)) @ offers
                smoothed = unit_rows(reach * pull + (1 - reach) * whitened)
            for view, values in zip(split(views[block]), (smoothed, whitened, plain), strict=True):
                view[:] = values

        for_each(fill, blocks(*X.shape))
        return views


def split(views: FloatArray) -> list[FloatArray]:
    """The smoothed, the whitened and the plain view."""
    width = views.shape[1] // 3
    return np.split(views, [width, 2 * width], axis=1)


def positions(views: FloatArray) -> FloatArray:
    """Where rows lie, for judging likeness. The plain view keeps strangers apart."""
    smoothed, _, plain = split(views)
    return np.hstack([smoothed, PLAIN_IN_POSITIONS * plain])


def learn_geometry(sample: FloatArray, is_labelled: BoolArray, n_classes: int | None) -> Geometry:
    """`sample` holds unit rows, `MAX_ANCHORS` at most."""
    n_classes = n_classes or 10
    width = min(int(np.clip(3 * n_classes, _MIN_WIDTH, _MAX_WIDTH)), *sample.shape)
    # Without normalising between the passes, float32 would lose the weaker directions.
    settings = {"n_iter": 2, "power_iteration_normalizer": "LU", "transpose": False}
    basis = randomized_svd(sample, width, random_state=0, **settings)[2].T
    bursts = find_bursts(sample @ basis, mean_pair_distance(sample))
    rows = unit_rows(averaging(bursts) @ sample)
    centre = _centre(rows @ basis, np.bincount(bursts, is_labelled) > 0)
    spread = float(np.sqrt(max(squared_lengths(sample - basis @ centre).mean(), 1e-6)))
    plain = _plain_view(rows, basis, centre, spread)[:, :-1]

    per_class = len(rows) / n_classes
    k = int(np.clip(per_class / 3, 5, 30))
    # A small pool says little about what varies between neighbours, so it is whitened less.
    floor = (0.7 + (800 / len(rows)) ** 2) / min(sample.shape[1], 768)
    smoothed = unit_rows(plain)
    for reach, k_whitening in zip(REACH_PER_ROUND, (10, k + k // 3), strict=True):
        whitening = _whitening(plain, neighbours(smoothed, k_whitening)[0], floor)
        anchors = unit_rows(plain @ whitening)
        columns, distances = neighbours(anchors, k + 1)
        n_edges = max(columns.shape[1] - 1, 0)
        wanted = edges(columns[:, :n_edges], edge_weight(np.arange(n_edges), n_edges))
        graph = wanted.minimum(wanted.T) + ONE_SIDED * (wanted + wanted.T)
        scale = np.maximum(graph.sum(axis=1), 1e-9) ** -0.5
        unscaled = smooth((graph * scale * scale[:, None]).tocsr(), anchors, reach)
        smoothed = unit_rows(unscaled)
    return Geometry(
        np.ascontiguousarray(basis),
        centre,
        spread,
        mean_pair_distance(sample) / spread**2,
        whitening,
        anchors.astype(np.float16),
        distances,
        (unscaled * scale[:, None]).astype(np.float16),
    )


def _plain_view(
    rows: FloatArray, basis: FloatArray, centre: FloatArray, spread: float
) -> FloatArray:
    inside = rows @ basis
    outside = np.sqrt(np.maximum(1 - squared_lengths(inside), LEAST_OUTSIDE))
    return np.column_stack([inside - centre, outside]) / spread


def _centre(rows: FloatArray, is_labelled: BoolArray) -> FloatArray:
    """Between the classes, whatever their sizes.

    The pool's mean lies inside a class that dominates it, and centring there turns that class
    into noise. People label every class, so the labelled rows' mean does not follow class sizes,
    but it is noisy. Move toward it as far as its distance exceeds that noise (James and Stein).
    """
    mean = rows.mean(axis=0)
    if not is_labelled.any():
        return mean
    shift = rows[is_labelled].mean(axis=0) - mean
    noise = mean_pair_distance(rows) / 2 / int(is_labelled.sum())
    return mean + shift * max(0.0, 1 - noise / max(float(shift @ shift), 1e-12))


def _whitening(plain: FloatArray, columns: IntArray, floor: float) -> FloatArray:
    """Shrinks the directions in which neighbours differ, such as pose and light."""
    wanted = edges(columns, 1)
    graph = wanted.minimum(wanted.T) + 0.5 * (wanted + wanted.T)
    # The sum of w (a - b)(a - b)' over all edges is X' L X, with the graph's Laplacian L.
    scatter = plain.T @ (graph.sum(axis=1)[:, None] * plain - graph @ plain)
    variances, directions = np.linalg.eigh(scatter.astype(np.float64))
    shares = np.maximum(variances, 0) / max(variances.sum(), 1e-12)
    # Turning back makes the result unique, where the directions' signs are not.
    return ((directions / np.sqrt(shares + floor)) @ directions.T).astype(np.float32)


def edge_weight(rank: Any, k: int) -> Any:
    """By rank rather than distance, which makes dense and sparse classes alike. 0 from rank k."""
    return (1 + rank / 2) ** -1.5 * (k - rank).clip(0, 1)


@njit(cache=True, nogil=True)
def _ranks_among(ladders: FloatArray, columns: IntArray, distances: FloatArray) -> FloatArray:
    """Where each distance falls among its anchor's own, interpolated so that it never jumps."""
    ranks = np.zeros_like(distances)
    for row, i in np.ndindex(columns.shape):
        ladder, distance = ladders[columns[row, i]], distances[row, i]
        for rung in range(len(ladder) - 1):
            if distance <= ladder[rung]:
                break
            gap = max(ladder[rung + 1] - ladder[rung], np.float32(LEAST_GAP))
            ranks[row, i] += min((distance - ladder[rung]) / gap, np.float32(1))
    return ranks
