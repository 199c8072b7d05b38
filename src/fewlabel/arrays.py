"""Array types, and the checking and scaling of vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

_BLOCK_NUMBERS = 1 << 22


def is_missing(value: Any) -> bool:
    """Whether `value` is None, NaN or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA has no truth value
        return True


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Slices of rows, so few that a temporary array `width` wide stays small."""
    step = max(1, _BLOCK_NUMBERS // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def squared_lengths(rows: FloatArray) -> FloatArray:
    return np.einsum("ij,ij->i", rows, rows)


def spread_of(rows: FloatArray) -> float:
    """The root mean square distance from their mean."""
    return float(np.sqrt(np.maximum(squared_lengths(rows - rows.mean(axis=0)).mean(), 1e-12)))


def unit_rows(X: NDArray[Any]) -> FloatArray:
    """A float32 copy of the finite `X`, with rows of length one (Gu 2020, eq. 1).

    Rows of zeros have no direction. They all get the same one, so that every row lies on the
    sphere and a squared distance is always `2 - 2 a.b`.
    """
    unit = np.empty(X.shape, np.float32)
    for block in blocks(*X.shape):
        rows = np.asarray(X[block], np.result_type(X.dtype, np.float32))
        squares = squared_lengths(rows)
        if len(extreme := np.flatnonzero(~((squares > 1e-20) & (squares < 1e20)))):
            rows = rows.copy()
            peaks = abs(rows[extreme]).max(axis=1, keepdims=True)
            rows[extreme] = np.where(peaks > 0, rows[extreme] / np.where(peaks > 0, peaks, 1), 1)
            squares[extreme] = squared_lengths(rows[extreme])
        np.divide(rows, np.sqrt(squares)[:, None], out=unit[block])
    return unit


def first_not_finite(X: NDArray[Any]) -> int | None:
    """The first row that holds NaN or infinity."""
    for block in blocks(*X.shape):
        if not (finite := np.isfinite(X[block])).all():
            return int(block.start + finite.all(axis=1).argmin())
    return None
