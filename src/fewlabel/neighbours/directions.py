"""A matrix's main directions."""

import numpy as np
from scipy import linalg

from fewlabel.arrays import FloatArray

_SPARE_DIRECTIONS = 10


def main_directions(X: FloatArray, width: int, n_passes: int, seed: int = 0) -> FloatArray:
    """Shape (n_features, width at most), by the randomised SVD of Halko et al. (2011).

    scikit-learn has one too, but importing it would take longer than a small run's whole fit.
    """
    shape = X.shape[1], width + _SPARE_DIRECTIONS
    sketch = X @ np.random.RandomState(seed).normal(size=shape).astype(X.dtype)
    for _ in range(n_passes):
        # Without normalising between the products, float32 would lose the weaker directions.
        sketch = X @ _normalised(X.T @ _normalised(sketch))
    span = linalg.qr(sketch, mode="economic", check_finite=False)[0]
    return linalg.svd(span.T @ X, full_matrices=False, check_finite=False)[2][:width].T


def _normalised(columns: FloatArray) -> FloatArray:
    return linalg.lu(columns, permute_l=True, check_finite=False)[0]
