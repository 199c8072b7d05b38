"""The deep rule-based classifier, DRB, and SSDRB, which self-trains it (Gu and Angelov 2018)."""

from dataclasses import dataclass

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.labels import UNLABELLED
from fewlabel.methods.prototypes.self_training import clear_winners
from fewlabel.neighbours.graphs import averaging

_OMEGA = 1.2  # Gu's setting
_FIRST_RADIUS = 2 - 2 * np.cos(np.pi / 6)  # squared, as all distances here
_ROUNDING = 1e-6  # a class's first two rows are equally far from their mean


class Rule:
    """One class's prototypes. Each is a mean of unit rows, so the rows' cosines say all of it."""

    def __init__(self, cosines: FloatArray) -> None:
        self.cosines = cosines
        self.rows, self.prototype_of = np.empty((2, 0), int)
        self.squared_lengths, self.radii = np.empty((2, 0))
        self._with_sum = np.zeros(len(cosines))
        """Every row's product with the sum of the learned ones."""

    def learn(self, row: int) -> None:
        self._with_sum += self.cosines[row]
        products = self._by_prototype(self.cosines[row])
        distances = 1 - 2 * products + self.squared_lengths
        own = len(distances)
        if own and self._is_of_usual_density(row):
            closest = int(distances.argmin())
            own = closest if distances[closest] <= self.radii[closest] else own
        if own == len(distances):
            self.squared_lengths = np.append(self.squared_lengths, 1)
            self.radii = np.append(self.radii, _FIRST_RADIUS)
        else:
            n = np.sum(self.prototype_of == own)
            square = (n**2 * self.squared_lengths[own] + 2 * n * products[own] + 1) / (n + 1) ** 2
            self.squared_lengths[own] = square
            self.radii[own] = (self.radii[own] + 1 - square) / 2
        self.rows, self.prototype_of = np.append(self.rows, row), np.append(self.prototype_of, own)

    def distances(self, rows: IntArray) -> FloatArray:
        """From each of `rows` to its nearest prototype."""
        products = averaging(self.prototype_of) @ self.cosines[np.ix_(self.rows, rows)]
        return (1 - 2 * products + self.squared_lengths[:, None]).min(axis=0)

    def _is_of_usual_density(self, row: int) -> bool:
        """Density falls with the distance from the class's mean, so distances are compared."""
        with_mean = self._with_sum / (len(self.rows) + 1)
        of_prototypes = self.squared_lengths - 2 * self._by_prototype(with_mean)
        of_row = 1 - 2 * with_mean[row]
        return bool(of_prototypes.min() - _ROUNDING <= of_row <= of_prototypes.max() + _ROUNDING)

    def _by_prototype(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.prototype_of, values[self.rows]) / np.bincount(self.prototype_of)


@dataclass
class DeepRules:
    cosines: FloatArray
    self_training: bool

    def scores(self, codes: IntArray) -> FloatArray:
        rules = [Rule(self.cosines) for _ in range(codes.max() + 1)]

        def distances(rows: IntArray) -> FloatArray:
            return np.column_stack([rule.distances(rows) for rule in rules])

        taken, waiting = np.flatnonzero(codes != UNLABELLED), np.flatnonzero(codes == UNLABELLED)
        labels = codes[taken]
        while len(taken):
            for row, code in zip(taken, labels, strict=True):
                rules[code].learn(row)
            if not self.self_training:
                break
            found = distances(waiting)
            is_clear = clear_winners(found, _OMEGA)
            taken, labels = waiting[is_clear], found[is_clear].argmin(axis=1)
            waiting = waiting[~is_clear]
        return np.exp(-distances(np.arange(len(codes))))
