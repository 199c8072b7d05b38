"""Greedy gradient Max-Cut, GGMC (Wang, Jebara and Chang 2013)."""

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.evaluation.consistency import N_NEIGHBOURS, diffusion, neighbour_graph
from fewlabel.labels import UNLABELLED

_MU = 0.01  # Gu's setting


class MaxCut:
    """Labels one row at a time: the one that is most strongly connected to some class.

    With P = (L / mu + I)^-1, the paper's graph A = P L P + mu (P - I)^2 equals mu (I - P). So its
    smallest connectivity is the largest entry of P Lambda Y, and P is a multiple of LGC's matrix.
    """

    def __init__(self, cosines: FloatArray) -> None:
        graph = neighbour_graph(cosines, N_NEIGHBOURS)
        self.degrees = graph.sum(axis=1)
        self.reach = np.ascontiguousarray(diffusion(graph, 1 / (1 + _MU)))

    def scores(self, codes: IntArray) -> FloatArray:
        codes, classes = codes.copy(), np.arange(codes.max() + 1)
        # Lambda: a class's rows count by their degrees, and all classes weigh the same.
        members = (codes == classes[:, None]) * self.degrees
        known = codes != UNLABELLED
        pulls, masses = members[:, known] @ self.reach[known], members.sum(axis=1)
        pulls[:, known] = -np.inf
        favourites = pulls.argmax(axis=1)
        for _ in range(np.sum(~known)):
            code = (pulls[classes, favourites] / masses).argmax()
            row = favourites[code]
            codes[row], pulls[:, row] = code, -np.inf
            pulls[code] += self.degrees[row] * self.reach[row]
            masses[code] += self.degrees[row]
            favourites[favourites == row] = pulls[favourites == row].argmax(axis=1)
        return np.eye(len(classes))[codes]
