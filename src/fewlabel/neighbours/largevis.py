"""LargeVis (Tang et al. 2016): a layout in few dimensions that keeps each row's neighbours."""

import numpy as np
from numba import njit
from scipy.linalg import orthogonal_procrustes
from scipy.optimize.elementwise import find_root
from scipy.special import entr, softmax

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.neighbours.directions import main_directions
from fewlabel.neighbours.graphs import edges
from fewlabel.neighbours.search import neighbours

_PERPLEXITY, _N_NEGATIVES, _REPULSION, _MAX_GRADIENT = 50, 5, 7.0, 5.0
_MAX_EXACT_ROWS, _SEARCH_WIDTH = 10_000, 192
_LOG_PRECISIONS = -10.0, 20.0
_DRAWS_PER_ROW, _N_PASSES = 150, 4


def largevis(
    X: FloatArray, width: int, start: FloatArray | None = None, seed: int = 0
) -> FloatArray:
    """The layout of `X`, shape (n, width), from `start` or else from its principal components."""
    rng = np.random.default_rng(seed)
    if (
        len(X) > _MAX_EXACT_ROWS and X.shape[1] > _SEARCH_WIDTH
    ):  # the paper's search is approximate too
        sample = X[:: 1 + len(X) // _MAX_EXACT_ROWS]
        X = X @ main_directions(sample, _SEARCH_WIDTH, n_passes=1, seed=seed)
    columns, distances = neighbours(X, 3 * _PERPLEXITY)
    perplexity = np.clip(columns.shape[1] / 3, 1, _PERPLEXITY)
    directed = edges(columns, neighbour_probabilities(distances, perplexity))
    graph = (directed + directed.T).tocoo()
    if start is None:
        centred = X - X.mean(axis=0)
        scores = centred @ main_directions(centred, width, n_passes=2, seed=seed)
        start = np.pad(scores, [(0, 0), (0, width - scores.shape[1])])
        start *= 3 / np.maximum(start[:, 0].std(), 1e-9)
    layout, n_draws = np.array(start, np.float32, order="C"), _DRAWS_PER_ROW * len(X)
    noise = _draw(graph.sum(axis=1) ** 0.75, n_draws, rng)
    for done in range(_N_PASSES):
        drawn = _draw(graph.data, n_draws, rng)
        rates = 1 - done / _N_PASSES, 1 - (done + 1) / _N_PASSES
        _descend(layout, graph.row[drawn], graph.col[drawn], noise, *rates)
    return layout


def neighbour_probabilities(distances: FloatArray, perplexity: float) -> FloatArray:
    """Per row, Gaussian weights that sum to 1, as wide as gives them that perplexity."""

    def weights(log_precisions: FloatArray, rows: IntArray) -> FloatArray:
        precisions = np.exp(log_precisions[:, None], dtype=np.float32)
        return softmax(-precisions * distances[rows], axis=1)

    def excess_entropy(log_precisions: FloatArray, rows: IntArray) -> FloatArray:
        return entr(weights(log_precisions, rows)).sum(axis=1) - np.log(perplexity)

    rows, (low, high) = np.arange(len(distances)), _LOG_PRECISIONS
    found = find_root(excess_entropy, (low, high), args=(rows,), tolerances={"xatol": 1e-3})
    # A row with more copies than the perplexity has no root, and keeps to those copies.
    return weights(np.nan_to_num(found.x, nan=high), rows)


def align(layout: FloatArray, reference: FloatArray) -> FloatArray:
    """`layout` moved, turned and scaled to lie as close to `reference` as it can (Procrustes)."""
    centred, centre = layout - layout.mean(axis=0), reference.mean(axis=0)
    rotation, agreement = orthogonal_procrustes(centred, reference - centre)
    return centred @ rotation * (agreement / max((centred**2).sum(), 1e-12)) + centre


def _draw(weights: FloatArray, n: int, rng: np.random.Generator) -> IntArray:
    """About `n` positions, each as often as its weight says, in random order."""
    ends = np.cumsum(weights, dtype=float)
    counts = np.diff(np.floor(ends * (n / ends[-1]) + rng.random()), prepend=0).astype(int)
    return rng.permutation(np.repeat(np.arange(len(weights)), counts))


@njit(cache=True, nogil=True, fastmath=True)
def _descend(
    layout: FloatArray, heads: IntArray, tails: IntArray, noise: IntArray, first: float, last: float
) -> None:
    """Raise the likelihood of drawn edges and of their negatives' absence, under 1 / (1 + d^2)."""
    for draw in range(len(heads)):
        rate = first + (last - first) * draw / len(heads)
        head = heads[draw]
        for turn in range(1 + _N_NEGATIVES):
            other = tails[draw] if turn == 0 else noise[(draw * _N_NEGATIVES + turn) % len(noise)]
            if turn > 0 and other in (head, tails[draw]):
                continue
            a, b, squared = layout[head], layout[other], np.float32(0)
            for i in range(len(a)):
                squared += (a[i] - b[i]) ** 2
            pull = (
                -2 / (1 + squared)
                if turn == 0
                else 2 * _REPULSION / (1 + squared) / (0.1 + squared)
            )
            for i in range(len(a)):
                step = rate * min(max(pull * (a[i] - b[i]), -_MAX_GRADIENT), _MAX_GRADIENT)
                a[i] += step
                b[i] -= step
