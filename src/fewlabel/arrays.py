"""Array types, and the checking and scaling of vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewlabel.errors import FewLabelError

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


def unit_rows(X: NDArray[Any]) -> FloatArray:
    """A float32 copy of `X` with rows of length one (Gu 2020, eq. 1).

    Rows of zeros have no direction. They all get the same one, so that every row lies on the
    sphere and a squared distance is always `2 - 2 a.b`.
    """
    unit = np.empty(X.shape, np.float32)
    for block in blocks(*X.shape):
        rows = X[block].astype(np.result_type(X.dtype, np.float32))
        # Dividing by the largest entry first keeps the squares in range at any scale.
        peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))
        if not np.isfinite(peaks).all():
            row = block.start + int(np.argmin(np.isfinite(peaks)))
            raise FewLabelError(f"Row {row} of the vectors holds NaN or infinity. Fix or drop it.")
        rows[peaks == 0], peaks[peaks == 0] = 1, 1
        rows /= peaks[:, None]
        unit[block] = rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return unit


def checked_rows(estimator: Any, X: ArrayLike, *, reset: bool) -> FloatArray:
    """`X` at unit length, after scikit-learn's checks of an estimator's input."""
    from sklearn.utils.validation import check_is_fitted, validate_data

    if not reset:
        check_is_fitted(estimator)
    return unit_rows(validate_data(estimator, X, reset=reset, ensure_all_finite=False))
