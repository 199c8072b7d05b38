"""From vectors to class scores, in each of the ways that the methods leave behind."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import FloatArray, IntArray
from fewlabel.inference.geometry import Geometry

_NO_PROTOTYPE = -1e4


class Scorer(Protocol):
    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        """Each class's score, and where the rows lie as the method sees them."""


def linear_scores(features: Rows, weights: FloatArray) -> Rows:
    """The last row of `weights` is the intercept."""
    weights = weights.astype(np.float32, copy=False)
    return features @ weights[:-1] + weights[-1]


@dataclass
class Linear:
    weights: FloatArray

    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        unit = xp.unit_rows(rows)
        return linear_scores(unit, self.weights), unit


@dataclass
class LinearOnViews:
    geometry: Geometry
    weights: FloatArray

    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        return self.read_views(self.geometry.place(rows, xp), xp)

    def read_views(self, views: list[Rows], xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        return linear_scores(xp.side_by_side(views), self.weights), self.geometry.positions(
            views, xp
        )


@dataclass
class NearestPrototype:
    """A class's score is minus the squared distance to its nearest prototype (Gu 2020, eq. 12)."""

    centres: FloatArray
    owners: IntArray
    """Each prototype's class, in rising order."""
    numbers: IntArray
    """Each prototype's number in its forest."""
    n_classes: int

    @classmethod
    def among(
        cls, centres: FloatArray, owners: IntArray, numbers: IntArray, n_classes: int
    ) -> "NearestPrototype":
        numbers = numbers[np.argsort(owners[numbers], kind="stable")]
        return cls(centres[numbers], owners[numbers], numbers, n_classes)

    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        unit, (starts, spreading) = xp.unit_rows(rows), self._by_class
        closest = xp.clip(2 * xp.highest_of_each(unit @ self.centres.T, starts) - 2, -4, 0)
        return linear_scores(closest, spreading), unit

    @cached_property
    def _by_class(self) -> tuple[IntArray, FloatArray]:
        """A class that `partial_fit` was told of, and never saw, has no prototype."""
        present, starts = np.unique(self.owners, return_index=True)
        spreading = np.eye(self.n_classes, dtype=np.float32)[present]
        return starts, np.vstack([spreading, _NO_PROTOTYPE * (1 - spreading.sum(axis=0))])


@dataclass
class Remoteness:
    """The scorer of a model with one class, whose only score is how odd an image is."""

    references: FloatArray

    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        unit = xp.unit_rows(rows)
        return xp.nearest(unit, self.references, 1)[1], unit
