"""Exact nearest neighbours, by matrix products on blocks of rows."""

import numpy as np
from numba import njit

from fewlabel.arrays import FloatArray, IntArray, blocks, squared_lengths
from fewlabel.threads import for_each

_STRIDE = 32
_LEAST_WIDTH = 10_000  # blocks of some 400 rows, so that a small pool is shared among cores too


@njit(cache=True, nogil=True, fastmath=True)
def _keep_smallest(
    products: FloatArray, offsets: FloatArray, kept: FloatArray, columns: IntArray
) -> None:
    """Per row, the smallest of `offsets - products`, sorted. `kept` comes filled with a bound."""
    last = kept.shape[1] - 1
    for row in range(len(products)):
        best, where = kept[row], columns[row]
        for start in range(0, len(offsets), _STRIDE):
            part, shifts = products[row, start : start + _STRIDE], offsets[start : start + _STRIDE]
            # This loop has no branch, so it runs in vector registers and skips most strides.
            bound, any_better = best[last], False
            for i in range(len(part)):
                any_better |= shifts[i] - part[i] < bound
            if not any_better:
                continue
            for i in range(len(part)):
                value, place = shifts[i] - part[i], last
                if value < best[last]:
                    while place > 0 and best[place - 1] > value:
                        best[place], where[place] = best[place - 1], where[place - 1]
                        place -= 1
                    best[place], where[place] = value, start + i


def nearest(queries: FloatArray, references: FloatArray, k: int) -> tuple[IntArray, FloatArray]:
    """Each query's `k` nearest references, nearest first, and their squared distances."""
    k, references = min(k, len(references)), np.asarray(references, np.float32)
    half_squares = squared_lengths(references) / 2
    columns = np.zeros((len(queries), k), np.int32)
    distances = np.full((len(queries), k), 1e30, np.float32)

    def search(block: slice) -> None:
        rows = np.asarray(queries[block], np.float32)
        # |q - r|^2 / 2 = |q|^2 / 2 + (|r|^2 / 2 - q.r), and only the bracket orders the r.
        _keep_smallest(rows @ references.T, half_squares, distances[block], columns[block])
        distances[block] = np.maximum(2 * distances[block] + squared_lengths(rows)[:, None], 0)

    for_each(search, blocks(len(queries), max(*references.shape, _LEAST_WIDTH)) if k else ())
    return columns, distances


def neighbours(rows: FloatArray, k: int) -> tuple[IntArray, FloatArray]:
    """Each row's `k` nearest other rows, or all others where there are fewer."""
    columns, distances = nearest(rows, rows, k + 1)
    is_self = columns == np.arange(len(rows))[:, None]
    is_self[~is_self.any(axis=1), -1] = True  # crowded out by its own copies
    shape = len(rows), columns.shape[1] - 1
    return columns[~is_self].reshape(shape), distances[~is_self].reshape(shape)
