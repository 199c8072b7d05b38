"""A bounded sample of a pool that does not depend on the order of its rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import BoolArray, IntArray, blocks, unit_rows


def sample_rows(X: NDArray[Any], preferred: BoolArray, size: int) -> IntArray:
    """At most `size` distinct rows, of which up to half are `preferred` ones taken first."""
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    # einsum, unlike a matrix product, rounds alike wherever a row lies, so copies get one key.
    keys = np.concatenate(
        [np.einsum("ij,j->i", unit_rows(X[b]), direction) for b in blocks(*X.shape)]
    )
    candidates = np.r_[np.flatnonzero(preferred), np.flatnonzero(~preferred)]
    distinct = candidates[np.unique(keys[candidates], return_index=True)[1]]
    if len(distinct) <= size:
        return distinct
    # A key's later digits say nothing of where its row lies.
    shuffled = distinct[np.argsort(keys[distinct] * 1000 % 1)]
    first = preferred[shuffled] & (np.cumsum(preferred[shuffled]) <= size // 2)
    return np.r_[shuffled[first], shuffled[~first]][:size]


def thinned_by_class(rows: IntArray, codes: IntArray, size: int) -> IntArray:
    """At most `size` of `rows`: the large classes are thinned out, and the small kept whole."""
    rows = rows[np.argsort(codes[rows], kind="stable")]
    place = np.arange(len(rows)) - np.searchsorted(codes[rows], codes[rows])
    return rows[np.argsort(place, kind="stable")[:size]]


def sample_with_labelled(codes: IntArray, size: int) -> IntArray:
    """`size` rows at random, and all that have a label, in order."""
    drawn = np.random.default_rng(0).choice(len(codes), min(size, len(codes)), replace=False)
    return np.union1d(drawn, np.flatnonzero(codes >= 0))
