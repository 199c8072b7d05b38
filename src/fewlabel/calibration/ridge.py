"""Ridge regression with its held-out answers in closed form."""

import numpy as np
from scipy.linalg import solve_triangular

from fewlabel.arrays import FloatArray, IntArray, squared_lengths

RIDGE_SHARPNESS = 8.0
"""What usually turns ridge scores of one-hot labels into probabilities."""


def ridge(
    features: FloatArray, targets: FloatArray, weights: FloatArray, groups: IntArray, penalty: float
) -> tuple[FloatArray, FloatArray]:
    """The coefficients, and each row's answer from a fit without its whole group."""
    root = np.sqrt(weights)[:, None]
    A, B = features * root, targets * root
    # With the hat matrix H, a group's held-out residuals are (I - H_gg)^-1 times its residuals.
    # H is `factor @ factor.T` where rows are many, and I less that where columns are.
    dual = len(A) <= A.shape[1]
    gram = A @ A.T if dual else A.T @ A
    lower = np.linalg.cholesky(gram + penalty * np.eye(len(gram)))
    inverse = solve_triangular(lower, np.eye(len(gram)), lower=True, check_finite=False).T
    if dual:
        factor = np.sqrt(penalty) * inverse
        coefficients = A.T @ (inverse @ (inverse.T @ B))
    else:
        factor = A @ inverse
        coefficients = inverse @ (factor.T @ B)

    residuals, own = B - A @ coefficients, squared_lengths(factor)
    held_out = residuals / (own if dual else 1 - own)[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = np.flatnonzero(groups == group)
        block = factor[rows] @ factor[rows].T
        held_out[rows] = np.linalg.solve(
            block if dual else np.eye(len(rows)) - block, residuals[rows]
        )
    return coefficients, targets - held_out / root
