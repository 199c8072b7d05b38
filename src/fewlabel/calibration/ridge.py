"""Ridge regression with its leave-one-out answers in closed form."""

import numpy as np
from scipy.linalg import solve_triangular

from fewlabel.arrays import FloatArray, IntArray, squared_lengths

RIDGE_INVERSE_TEMPERATURE = 8.0
"""What usually turns ridge scores of one-hot labels into probabilities."""


def ridge(
    features: FloatArray, targets: FloatArray, weights: FloatArray, groups: IntArray, penalty: float
) -> tuple[FloatArray, FloatArray]:
    """The coefficients, and each row's answer from a fit without its whole group."""
    root = np.sqrt(weights)[:, None]
    A, B = features * root, targets * root
    # With the hat matrix H, a group's left-out residuals are (I - H_gg)^-1 times its residuals.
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
    leave_one_out = residuals / (own if dual else 1 - own)[:, None]
    for group in np.flatnonzero(np.bincount(groups) > 1):
        rows = np.flatnonzero(groups == group)
        block = factor[rows] @ factor[rows].T
        leave_one_out[rows] = np.linalg.solve(
            block if dual else np.eye(len(rows)) - block, residuals[rows]
        )
    return coefficients, targets - leave_one_out / root


def class_balance(codes: IntArray) -> FloatArray:
    """The weight per row with which all classes count alike."""
    counts = np.bincount(codes)
    return len(codes) / (len(counts) * counts[codes])


def ridge_classifier(
    features: FloatArray,
    *,
    codes: IntArray,
    bursts: IntArray,
    penalty: float,
    weights: FloatArray | None = None,
) -> tuple[FloatArray, FloatArray]:
    """`ridge` to one-hot labels. The last row of the coefficients is the intercept.

    Without `weights`, all classes count alike.
    """
    return ridge(
        features=np.column_stack([features, np.ones(len(codes))]),
        targets=np.eye(codes.max() + 1)[codes],
        weights=class_balance(codes) if weights is None else weights,
        groups=bursts,
        penalty=penalty,
    )
