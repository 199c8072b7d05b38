"""Bursts: rows so alike that they count as one picture."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from fewlabel.arrays import FloatArray, IntArray, squared_lengths
from fewlabel.neighbours.graphs import edges
from fewlabel.neighbours.search import nearest, neighbours

# Squared distances, as shares of the mean over all pairs in the pool. On six public image sets,
# 95% of images or more have no neighbour within the first, except where the set repeats pictures.
_NEAR, _VERY_NEAR, _ROUNDING = 0.06, 0.02, 1e-4
_GAP = 2.0
_LOOKED_AT = 24
# In few dimensions, every row of a dense pool has very near neighbours.
_MIN_WIDTH_FOR_LONG_BURSTS = 32
_MOST_RETAKES = 3  # what cameras usually take at one trigger


def mean_pair_distance(pool: FloatArray) -> float:
    """The mean squared distance between two rows, which is twice their variance."""
    return 2 * float(squared_lengths(pool - pool.mean(axis=0)).mean())


def find_bursts(rows: FloatArray, pair_distance: float) -> IntArray:
    """A number per row, from 0, shared by rows of one burst.

    A burst is a set of rows that are near each other, and clearly further from all the rest.
    `pair_distance` is the `mean_pair_distance` of the pool that `rows` come from.
    """
    if len(rows) < 2:
        return np.zeros(len(rows), int)
    columns, distances = neighbours(rows, _LOOKED_AT)
    distances = np.maximum(distances / max(pair_distance, 1e-12), _ROUNDING)
    following = np.pad(distances[:, 1:], [(0, 0), (0, 1)])
    ends_burst = (distances < _NEAR) & (following > _GAP * distances) | (distances <= _ROUNDING)
    linked = np.logical_or.accumulate(ends_burst[:, ::-1], axis=1)[:, ::-1]
    links = edges(columns, linked)
    links = links.minimum(links.T)
    # In a burst longer than what was looked at, no gap is seen, and links need not be mutual.
    limit = _VERY_NEAR if rows.shape[1] >= _MIN_WIDTH_FOR_LONG_BURSTS else _ROUNDING
    links = links + edges(columns, distances[:, -1:] <= limit)
    links.eliminate_zeros()
    return connected_components(links, directed=False)[1]


def find_retakes(rows: FloatArray, others: FloatArray, pair_distance: float) -> IntArray:
    """`find_bursts`, with the rows of a fixed view counted apart, as new images will share it.

    A burst is a fixed view if any of `others`, the unlabelled rows, shows it too. Where there are
    none, it is one if it is long.
    """
    bursts = find_bursts(rows, pair_distance)
    if len(others):
        is_shared = nearest(rows, others, 1)[1][:, 0] < _NEAR * pair_distance
        is_view = np.bincount(bursts, is_shared) > 0
    else:
        is_view = np.bincount(bursts) > _MOST_RETAKES
    apart = np.where(is_view[bursts], len(rows) + np.arange(len(rows)), bursts)
    return np.unique(apart, return_inverse=True)[1]


def joined(bursts: IntArray, events: IntArray) -> IntArray:
    """A number per row, from 0, shared by rows that a burst or an event links."""
    if not len(bursts):
        return bursts
    kinds = (
        np.unique(numbers, return_index=True, return_inverse=True) for numbers in (bursts, events)
    )
    links = edges(np.column_stack([firsts[kind] for _, firsts, kind in kinds]), 1)
    return connected_components(links, directed=False)[1]
