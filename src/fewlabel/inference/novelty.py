"""How far a row, and the part of the pool in which it lies, are from every label."""

from dataclasses import dataclass

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import FloatArray, squared_lengths


@dataclass
class Landmarks:
    """Points spread over a pool. All distances are squared. `calibration.chart` makes them."""

    positions: FloatArray
    distances: FloatArray
    """From the labels, averaged over each landmark's neighbourhood."""
    usual: float
    """A row within this distance of a landmark is one of its neighbourhood."""
    softness: float
    """How much further than the nearest a landmark may be, and still have a say."""

    def distance(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows:
        """That of the row's neighbourhood, and as much more as the row lies outside it."""
        # |r - p|^2 = |r|^2 - closeness
        closeness = 2 * (rows @ self.positions.T) - squared_lengths(self.positions)
        outside = xp.total(rows * rows) - xp.highest(closeness) - self.usual
        # The floor keeps far landmarks' weights out of the slow range of subnormal numbers.
        behind = (closeness - xp.with_axis(xp.highest(closeness))) / self.softness
        return xp.softmax(xp.clip(behind, -30)) @ self.distances + xp.clip(outside, 0)


@dataclass
class Novelty:
    """Scaled so that rows above 1 are novel."""

    landmarks: Landmarks
    novel_beyond: float
    labelled: FloatArray
    novel_beyond_labelled: float
    """A row that is nearer than this to one of `labelled` is not novel, wherever it lies."""

    def of(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows:
        return self.given(rows, xp.total(xp.nearest(rows, self.labelled, 1)[1]), xp)

    def given(self, rows: Rows, from_labelled: Rows, xp: Arithmetic = NUMPY) -> Rows:
        """Where each row's distance from the nearest of `labelled` is known already."""
        most = from_labelled / self.novel_beyond_labelled
        return xp.clip(self.landmarks.distance(rows, xp) / self.novel_beyond, 0, most)
