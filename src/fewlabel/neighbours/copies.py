"""Pairs of rows that may be copies of one picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import FloatArray, IntArray, blocks, squared_lengths, unit_rows
from fewlabel.neighbours.bursts import mean_pair_distance
from fewlabel.neighbours.search import nearest, neighbours

_WIDTH, _LOOKED_AT, _CELL_SIZE, _LARGEST_CELL = 96, 4, 2000, 10_000
# Squared distances, as shares of the pool's mean. Saving a picture again at JPEG quality 60, or at
# three quarters of its size, moves it by under the first in nine cases of ten.
_FAR, _NEAR, _GAP = 0.15, 0.04, 0.6


def close_pairs(vectors: NDArray[Any], among: IntArray) -> tuple[IntArray, FloatArray]:
    """Shape (n_pairs, 2), and each pair's squared distance as a share of the pool's mean.

    A large pool is searched cell by cell, so a few pairs that straddle two cells are missed.
    """
    rng, n, width = np.random.default_rng(0), len(among), vectors.shape[1]
    turn = np.linalg.qr(rng.normal(size=(width, min(width, _WIDTH))))[0].astype(np.float32)
    rows = np.concatenate([unit_rows(vectors[among[b]]) @ turn for b in blocks(n, width)])
    scale, found = max(mean_pair_distance(rows[:: 1 + n // 5000]), 1e-9), [np.empty((0, 2), int)]
    for cell in _cells(rows, rng):
        columns, distances = neighbours(rows[cell], _LOOKED_AT)
        stands_out = distances < _GAP * distances[:, -1:]
        is_close = (distances < _FAR * scale) & ((distances < _NEAR * scale) | stands_out)
        found.append(np.column_stack([cell[is_close.nonzero()[0]], cell[columns[is_close]]]))
    pairs = np.unique(np.sort(np.concatenate(found), axis=1), axis=0)
    shares = [
        squared_lengths(rows[a] - rows[b])
        for a, b in (pairs[p].T for p in blocks(len(pairs), _WIDTH))
    ]
    return among[pairs], np.concatenate([np.empty(0), *shares]) / scale


def _cells(rows: FloatArray, rng: np.random.Generator) -> list[IntArray]:
    if len(rows) <= _LARGEST_CELL:
        return [np.arange(len(rows))]
    homes = nearest(rows, rng.choice(rows, len(rows) // _CELL_SIZE, replace=False), 1)[0][:, 0]
    # Within a cell that is still too large, rows that are alike stay together by this order.
    order = np.lexsort((rows[:, 0], homes))
    cells = np.split(order, np.flatnonzero(np.diff(homes[order])) + 1)
    return [part for c in cells for part in np.array_split(c, 1 + len(c) // _LARGEST_CELL)]
