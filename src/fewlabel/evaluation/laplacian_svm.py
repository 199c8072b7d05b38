"""The Laplacian SVM (Belkin, Niyogi and Sindhwani 2006), one class against the rest."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from sklearn.base import clone
from sklearn.svm import SVC

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.evaluation.consistency import neighbour_graph, normalised
from fewlabel.labels import UNLABELLED


class Setting(NamedTuple):
    sigma: float
    intrinsic: float
    """gamma_I"""
    ambient: float
    """gamma_A"""
    n_neighbours: int


SETTINGS = Setting(10, 1, 1e-6, 15), Setting(10, 0.5, 1e-6, 15), Setting(1, 1, 1e-5, 10)
"""Gu's LapSVM1, 2 and 3."""


class LaplacianSVM:
    """Minimises the sum of hinge losses + gamma_A |f|^2 + gamma_I f'Lf.

    That is a plain SVM whose kernel the graph has deformed, to (I + K L gamma_I / gamma_A)^-1 K
    (Sindhwani, Niyogi and Belkin 2005).
    """

    def __init__(self, cosines: FloatArray, setting: Setting) -> None:
        kernel = np.exp((cosines.astype(float) - 1) / setting.sigma**2)
        system = kernel - normalised(neighbour_graph(cosines, setting.n_neighbours)) @ kernel
        system *= setting.intrinsic / setting.ambient
        system[np.diag_indices_from(system)] += 1
        self.kernel = solve(system.T, kernel.T, overwrite_a=True, overwrite_b=True)
        self.machine = SVC(kernel="precomputed", C=1 / (2 * setting.ambient))

    def scores(self, codes: IntArray) -> FloatArray:
        known = np.flatnonzero(codes != UNLABELLED)
        columns = self.kernel[:, known]
        among_known = columns[known]
        weights, offsets = np.zeros((len(known), codes.max() + 1)), np.zeros(codes.max() + 1)
        for code in range(len(offsets)):
            machine = clone(self.machine).fit(among_known, codes[known] == code)
            weights[machine.support_, code] = machine.dual_coef_[0]
            offsets[code] = machine.intercept_[0]
        return columns @ weights + offsets
