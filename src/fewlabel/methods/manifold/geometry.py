"""The shape of a pool, learned without any row's class: centre, whiten, smooth."""

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray, squared_lengths, unit_rows
from fewlabel.inference.geometry import Geometry, edge_weight
from fewlabel.neighbours.bursts import find_bursts, mean_pair_distance
from fewlabel.neighbours.directions import main_directions
from fewlabel.neighbours.graphs import averaging, edges, smooth
from fewlabel.neighbours.search import neighbours

MAX_ANCHORS = 10_000
_MIN_WIDTH, _MAX_WIDTH = 256, 512
PLAIN_IN_POSITIONS, WHITENED_SHARE = 0.45, 0.12
_RANK_SCALE, _RANK_DECAY = 2.0, 1.5
REACH_PER_ROUND = (0.8, 0.9)
# An edge that only one end wants counts for little. Otherwise the rows of a rare class, whose
# neighbours are mostly of the common one, would be smoothed into it.
ONE_SIDED = 0.01
# These keep rounding errors from being magnified, by a division and by a root.
LEAST_GAP, LEAST_OUTSIDE = 1e-3, 1e-4


def learn_geometry(sample: FloatArray, is_labelled: BoolArray, n_classes: int | None) -> Geometry:
    """`sample` holds unit rows, `MAX_ANCHORS` at most."""
    n_classes = n_classes or 10
    width = min(int(np.clip(3 * n_classes, _MIN_WIDTH, _MAX_WIDTH)), *sample.shape)
    basis = main_directions(sample, width, n_passes=2)

    bursts = find_bursts(sample @ basis, mean_pair_distance(sample))
    rows = unit_rows(averaging(bursts) @ sample)
    centre = _centre(rows @ basis, np.bincount(bursts, is_labelled) > 0)
    spread = float(np.sqrt(np.maximum(squared_lengths(sample - basis @ centre).mean(), 1e-6)))
    plain = (rows @ basis - centre) / spread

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
        wanted = edges(
            columns[:, :n_edges], edge_weight(np.arange(n_edges), n_edges, _RANK_SCALE, _RANK_DECAY)
        )
        graph = wanted.minimum(wanted.T) + ONE_SIDED * (wanted + wanted.T)
        scale = np.maximum(graph.sum(axis=1), 1e-9) ** -0.5
        unscaled = smooth((graph * scale * scale[:, None]).tocsr(), anchors, reach)
        smoothed = unit_rows(unscaled)
    return Geometry(
        basis=np.ascontiguousarray(basis),
        centre=centre,
        spread=spread,
        pair_distance=mean_pair_distance(sample) / spread**2,
        whitening=whitening,
        anchors=anchors.astype(np.float16),
        neighbour_distances=distances,
        smoothed_anchors=(unscaled * scale[:, None]).astype(np.float16),
        reach=REACH_PER_ROUND[-1],
        one_sided=ONE_SIDED,
        rank_scale=_RANK_SCALE,
        rank_decay=_RANK_DECAY,
        least_gap=LEAST_GAP,
        least_outside=LEAST_OUTSIDE,
        plain_in_positions=PLAIN_IN_POSITIONS,
        whitened_share=WHITENED_SHARE,
    )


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
