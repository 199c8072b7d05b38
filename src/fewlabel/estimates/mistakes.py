"""Ranges for how many predictions are wrong, from which all other figures follow."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fewlabel.arrays import FloatArray, IntArray


class Bounds(NamedTuple):
    """Arrays of one shape."""

    value: FloatArray
    low: FloatArray
    high: FloatArray

    def plus(self, other: "Bounds") -> "Bounds":
        """For independent errors, whose margins add in squares (Zou and Donner 2008)."""
        value = self.value + other.value
        below = np.hypot(self.value - self.low, other.value - other.low)
        above = np.hypot(self.high - self.value, other.high - other.value)
        return Bounds(value, value - below, value + above)

    def taken_from(self, whole: Any) -> "Bounds":
        return Bounds(whole - self.value, whole - self.high, whole - self.low)

    def clipped(self, least: Any, most: Any) -> "Bounds":
        return Bounds(*(np.clip(part, least, most) for part in self))


class Mistakes(NamedTuple):
    """Numbers of predicted images, by group, such as a folder."""

    wrong: Bounds
    """Shape (n_groups,)."""
    false: Bounds
    """Shape (n_groups, n_classes): predicted as the class, and not of it."""
    missed: Bounds
    """Shape (n_groups, n_classes): of the class, and predicted as another."""


def summing(groups: IntArray, n_groups: int) -> csr_array:
    """The matrix that adds rows up by their group."""
    rows = np.arange(len(groups))
    return csr_array((np.ones(len(groups)), (groups, rows)), shape=(n_groups, len(groups)))
