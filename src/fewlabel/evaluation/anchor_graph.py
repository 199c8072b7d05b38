"""Anchor graph regularisation (Liu, He and Chang 2010): AGR, and AGRL with learned weights."""

import warnings

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fewlabel.arrays import FloatArray, IntArray, blocks
from fewlabel.labels import UNLABELLED
from fewlabel.neighbours.graphs import edges
from fewlabel.neighbours.search import nearest

# Gu's settings.
_N_CLOSEST, _N_STEPS = 3, 10
# Gu leaves these open. Liu et al. take about one anchor for seven rows, and this gamma.
_ROWS_PER_ANCHOR, _MAX_ANCHORS, _GAMMA = 7, 1000, 0.01


def find_anchors(X: FloatArray) -> FloatArray:
    n_anchors = min(max(len(X) // _ROWS_PER_ANCHOR, _N_CLOSEST), _MAX_ANCHORS, len(X))
    clustering = KMeans(n_anchors, init="random", n_init=1, max_iter=10, random_state=0)
    # Copies of an image can leave two anchors in one place, which does no harm.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return clustering.fit(X).cluster_centers_


def kernel_weights(X: FloatArray, anchors: FloatArray) -> csr_array:
    """Z by a Gaussian kernel, which is as wide as the last of the closest anchors is far."""
    columns, distances = nearest(X, anchors, _N_CLOSEST)
    width = max(float(distances[:, -1].mean()), 1e-9)
    return edges(columns, softmax(-distances / width, axis=1), len(anchors))


def embedding_weights(X: FloatArray, anchors: FloatArray) -> csr_array:
    """Z by local anchor embedding: the mixture of its closest anchors that is nearest to a row."""
    columns = nearest(X, anchors, _N_CLOSEST)[0]
    weights = np.empty(columns.shape)
    for block in blocks(len(X), _N_CLOSEST * X.shape[1]):
        weights[block] = _nearest_mixtures(anchors[columns[block]], X[block])
    return edges(columns, weights, len(anchors))


def _nearest_mixtures(corners: FloatArray, rows: FloatArray) -> FloatArray:
    """Nesterov's projected descent. `corners` has shape (n_rows, n_corners, n_features)."""
    centres = corners.mean(axis=1, keepdims=True)
    corners, rows = corners - centres, rows[:, None] - centres
    curvature, pull = corners @ corners.mT, (corners @ rows.mT)[..., 0]
    step = 1 / np.maximum(np.linalg.eigvalsh(curvature)[:, -1:], 1e-9)
    weights = previous = np.full(pull.shape, 1 / pull.shape[1])
    for number in range(_N_STEPS):
        ahead = weights + number / (number + 3) * (weights - previous)
        gradient = np.einsum("nij,nj->ni", curvature, ahead) - pull
        previous, weights = weights, _onto_simplex(ahead - step * gradient)
    return weights


def _onto_simplex(rows: FloatArray) -> FloatArray:
    sums = -np.sort(-rows, axis=1).cumsum(axis=1)
    shifts = ((sums - 1) / np.arange(1, rows.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(rows - shifts, 0)


class AnchorGraph:
    """`weights` is Z, shape (n_rows, n_anchors). The rows' graph is Z diag(1 / Z'1) Z'."""

    def __init__(self, weights: csr_array) -> None:
        self.weights = weights.astype(float)
        shared = (self.weights.T @ self.weights).toarray()
        self.laplacian = shared - shared / np.maximum(shared.sum(axis=0), 1e-12) @ shared

    def scores(self, codes: IntArray) -> FloatArray:
        known = np.flatnonzero(codes != UNLABELLED)
        labelled, targets = self.weights[known], np.eye(codes.max() + 1)[codes[known]]
        # The ridge settles the parts of the graph that hold no label.
        system = labelled.T @ labelled + _GAMMA * self.laplacian
        system[np.diag_indices_from(system)] += 1e-9
        soft = self.weights @ np.linalg.solve(system, labelled.T @ targets)
        return soft / soft.sum(axis=0)  # every class gets the same mass
