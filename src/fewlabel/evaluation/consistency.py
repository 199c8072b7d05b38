"""Local and global consistency (Zhou et al. 2004), on the graph that Gu gives all graph methods."""

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_array

from fewlabel.arrays import FloatArray, IntArray, blocks
from fewlabel.labels import UNLABELLED
from fewlabel.neighbours.graphs import edges

N_NEIGHBOURS, _ALPHA = 5, 0.99  # Gu's settings


def neighbour_graph(cosines: FloatArray, k: int) -> csr_array:
    """An edge of weight 1 wherever one of two rows is among the other's `k` nearest."""
    k = min(k, len(cosines) - 1)
    columns = np.empty((len(cosines), k), int)
    for block in blocks(*cosines.shape):
        remoteness = -cosines[block]
        np.fill_diagonal(remoteness[:, block], np.inf)
        columns[block] = np.argpartition(remoteness, k - 1, axis=1)[:, :k]
    directed = edges(columns, 1)
    return directed.maximum(directed.T)


def normalised(graph: csr_array) -> csr_array:
    scale = graph.sum(axis=1) ** -0.5
    return (graph * scale * scale[:, None]).tocsr()


def diffusion(graph: csr_array, alpha: float) -> FloatArray:
    """(I - alpha S)^-1: how much of each row's label reaches each other row."""
    system = (-alpha * normalised(graph)).toarray()
    np.fill_diagonal(system, 1)
    return inv(system, overwrite_a=True, check_finite=False)


class Consistency:
    def __init__(self, cosines: FloatArray) -> None:
        self.reach = diffusion(neighbour_graph(cosines, N_NEIGHBOURS), _ALPHA)

    def scores(self, codes: IntArray) -> FloatArray:
        known = np.flatnonzero(codes != UNLABELLED)
        return self.reach[known].T @ np.eye(codes.max() + 1, dtype=np.float32)[codes[known]]
