"""Sparse graphs of neighbours, and what spreads along them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from fewlabel.arrays import FloatArray, IntArray

_SMOOTHING_STEPS = 8


def edges(columns: IntArray, weights: ArrayLike, n_columns: int | None = None) -> csr_array:
    """The matrix whose row `i` has `weights` (broadcast) at `columns[i]`."""
    n_rows, k = columns.shape
    values = np.broadcast_to(np.asarray(weights, np.float32), columns.shape).flatten()
    starts = np.arange(n_rows + 1) * k
    return csr_array((values, columns.flatten(), starts), (n_rows, n_columns or n_rows))


def averaging(groups: IntArray) -> csr_array:
    """The matrix that takes rows to their groups' means. Groups count from 0, with no gap."""
    sizes = np.bincount(groups)
    return edges(groups[:, None], 1 / sizes[groups, None], len(sizes)).T.tocsr()


def smooth(transitions: csr_array, values: FloatArray, reach: float) -> FloatArray:
    """Approach the `S` with `S = reach * transitions @ S + (1 - reach) * values`.

    Chebyshev's acceleration gets in eight steps as far as plain iteration does in about thirty.
    """
    step, own = reach * transitions, (1 - reach) * values
    previous, current, weight = values, step @ values + own, 2.0
    for _ in range(_SMOOTHING_STEPS - 1):
        weight = 1 / (1 - reach**2 * weight / 4)
        previous, current = current, weight * (step @ current + own - previous) + previous
    return current
