"""How far a row, and the part of the pool in which it lies, are from every label."""

from dataclasses import dataclass
from typing import NamedTuple

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import FloatArray, IntArray


class Bearings(NamedTuple):
    """Where rows lie among the landmarks. New labels do not change it."""

    nearest: Rows
    weights: Rows
    outside: Rows
    """By how much each row is further from its nearest landmark than the radius."""

    def of(self, rows: IntArray | slice) -> "Bearings":
        return Bearings(*(part[rows] for part in self))


@dataclass
class Landmarks:
    """Points spread over a pool, by `calibration.chart`. All distances here are squared."""

    positions: FloatArray
    radius: float
    """A row within this distance of a landmark belongs to its neighbourhood."""
    n_nearest: int
    softness: float
    """How much further than the nearest a landmark may be, and still have a say."""

    def bearings(self, rows: Rows, xp: Arithmetic = NUMPY) -> Bearings:
        nearest, distances = xp.nearest(rows, self.positions, self.n_nearest)
        shares = xp.softmax(distances / -self.softness)
        # The last has next to no weight, so nothing jumps when another takes its place.
        weights = shares - xp.columns(shares, self.n_nearest - 1, self.n_nearest) + 1e-5
        outside = xp.clip(xp.total(xp.columns(distances, 0, 1)) - self.radius, 0)
        return Bearings(nearest, weights / xp.with_axis(xp.total(weights)), outside)


def remoteness(bearings: Bearings, of_landmarks: FloatArray, xp: Arithmetic = NUMPY) -> Rows:
    """That of each row's neighbourhood, and as much more as the row lies outside it."""
    return xp.total(bearings.weights * xp.take(of_landmarks, bearings.nearest)) + bearings.outside


@dataclass
class Novelty:
    """Scaled so that rows above 1 are novel."""

    landmarks: Landmarks
    of_landmarks: FloatArray
    """Their remoteness: the distance from the labels, averaged over their neighbourhoods."""
    novel_beyond: float
    labelled: FloatArray
    never_within: float
    """A row that is this near to one of `labelled` is not novel, wherever it lies."""

    def of(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows:
        return self.given(self.landmarks.bearings(rows, xp), self.from_labelled(rows, xp), xp)

    def from_labelled(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows:
        return xp.total(xp.nearest(rows, self.labelled, 1)[1])

    def given(self, bearings: Bearings, from_labelled: Rows, xp: Arithmetic = NUMPY) -> Rows:
        by_neighbourhood = remoteness(bearings, self.of_landmarks, xp) / self.novel_beyond
        return xp.clip(by_neighbourhood, 0, from_labelled / self.never_within)
