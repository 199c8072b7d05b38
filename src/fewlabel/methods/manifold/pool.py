"""A pool as the default method sees it. New labels do not change it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import FloatArray, IntArray, blocks, squared_lengths, unit_rows
from fewlabel.calibration.chart import Chart, charted_among
from fewlabel.inference.geometry import Geometry, split
from fewlabel.inference.novelty import Bearings
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.geometry import MAX_ANCHORS, learn_geometry
from fewlabel.methods.manifold.sample import Sample
from fewlabel.neighbours.bursts import find_bursts, joined
from fewlabel.neighbours.sampling import sample_rows


def sample_geometry(X: NDArray[Any], codes: IntArray) -> tuple[Geometry, IntArray]:
    """The geometry of `X`, and the rows that it was learned from."""
    is_labelled = codes != UNLABELLED
    sample = sample_rows(X, is_labelled, MAX_ANCHORS)
    n_classes = int(codes.max()) + 1
    known = n_classes if n_classes > 1 else None
    return learn_geometry(unit_rows(X[sample]), is_labelled[sample], known), sample


@dataclass
class Pool:
    geometry: Geometry
    sample: IntArray
    views: FloatArray
    events: IntArray | None = None
    """A number per row, which rows share that are known to be frames of one event."""

    @classmethod
    def of(cls, X: NDArray[Any], codes: IntArray, events: IntArray | None = None) -> "Pool":
        geometry, sample = sample_geometry(X, codes)
        return cls(geometry, sample, geometry.views(X), events)

    @cached_property
    def remoteness(self) -> FloatArray:
        """Each row's squared distance from the centre. Rare classes lie among the largest."""
        plain = split(self.views)[2]
        return np.concatenate(
            [squared_lengths(plain[b].astype("f4")) for b in blocks(*plain.shape)]
        )

    @cached_property
    def sampled(self) -> Sample:
        return Sample(self.views_of(self.sample))

    @cached_property
    def chart(self) -> Chart:
        rows = charted_among(self.sample)
        # Smoothing has already drawn the positions together. The whitened view keeps classes apart.
        return Chart.of(rows, self.positions_of(rows), split(self.views_of(rows))[1])

    @cached_property
    def bearings(self) -> Bearings:
        landmarks = self.chart.landmarks
        parts = (landmarks.bearings(self.positions_of(b)) for b in blocks(*self.views.shape))
        return Bearings(*map(np.concatenate, zip(*parts, strict=True)))

    def views_of(self, rows: IntArray | slice) -> FloatArray:
        return self.views[rows].astype(np.float32)

    def positions_of(self, rows: IntArray | slice) -> FloatArray:
        return self.geometry.positions(split(self.views_of(rows)))

    def adapted(self) -> FloatArray:
        return self.geometry.adapted(split(self.views_of(slice(None))))

    def bursts_among(self, rows: IntArray) -> IntArray:
        bursts = find_bursts(split(self.views_of(rows))[2], self.geometry.pair_distance)
        return bursts if self.events is None else joined(bursts, self.events[rows])
