"""A coarse map of a pool, on which the distance from the labels is judged by neighbourhood.

One row's distance from the labels is noisy. A class that has no label is a whole part of the
pool's graph that lies far from them, so the distance is averaged along that graph.

Tuned numbers were set on the curated and the field sets of docs/method.md, by how well novelty
finds withheld classes: whole ones, a few rows of one, and ones that the pool never held.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fewlabel.arrays import FloatArray, IntArray, squared_lengths
from fewlabel.inference.novelty import Bearings, Landmarks
from fewlabel.neighbours.graphs import averaging, edges
from fewlabel.neighbours.search import nearest, neighbours

# These bound the work. With half the landmarks, a hundred classes lose 0.01 of AUROC.
_MAX_ROWS, _MAX_LANDMARKS, _ROWS_PER_LANDMARK = 4000, 512, 4
# Edges that only one end wants count for little, so that a small new class keeps its distance.
_NEIGHBOURS, _ONE_SIDED = 8, 0.15
# A row's own weight, beside 1 for its neighbours. At 0.1 the AUROC is about 0.006 lower.
_OWN_WEIGHT, _STEPS = 0.02, 50
# Labels drawn this far toward their class's mean lose their quirks, and still cover a varied
# class. Both 0 and 1 lose over 0.01 of AUROC.
_TOWARD_CLASS_MEAN = 0.6
# These only keep novelty from jumping between landmarks. The second is a share of their radius.
_N_NEAREST, _SOFTNESS = 6, 0.25


def charted_among(sample: IntArray) -> IntArray:
    return sample[np.linspace(0, len(sample) - 1, min(len(sample), _MAX_ROWS)).astype(int)]


@dataclass
class Chart:
    """It uses no row's class, so new labels do not change it."""

    rows: IntArray
    positions: FloatArray
    graph: csr_array
    popularity: FloatArray
    """Each row's rank, from 0 to 1, by how many rows have it among their neighbours."""
    landmarks: Landmarks
    """Each is the mean of a few rows."""
    of_row: IntArray
    """Each row's landmark."""
    bearings: Bearings

    @classmethod
    def of(
        cls, rows: IntArray, positions: FloatArray, linked_by: FloatArray | None = None
    ) -> "Chart":
        """`positions` are those of `rows`. Neighbours are sought in `linked_by`, if it is given."""
        n_landmarks = int(np.clip(len(rows) // _ROWS_PER_LANDMARK, 1, _MAX_LANDMARKS))
        seeds = positions[np.linspace(0, len(rows) - 1, n_landmarks).astype(int)]
        of_row = np.unique(nearest(positions, seeds, 1)[0][:, 0], return_inverse=True)[1]
        centres = (averaging(of_row) @ positions).astype(np.float32)

        # The radius holds nine rows in ten. A new row had no part in its landmark, so each row is
        # measured from the others' mean.
        sizes = np.bincount(of_row)[of_row]
        inside = squared_lengths(positions - centres[of_row])
        left_out = (inside * (sizes / np.maximum(sizes - 1, 1)) ** 2)[sizes > 1]
        radius = max(float(np.quantile(left_out, 0.9)) if len(left_out) else 0, 1e-3)
        landmarks = Landmarks(centres, radius, min(_N_NEAREST, len(centres)), _SOFTNESS * radius)

        columns, _ = neighbours(positions if linked_by is None else linked_by, _NEIGHBOURS)
        wanted = edges(columns, (1 + np.arange(columns.shape[1]) / 2) ** -1.5)
        graph = wanted.minimum(wanted.T) + _ONE_SIDED * (wanted + wanted.T)
        wanted_by = np.bincount(columns.ravel(), minlength=len(rows))
        return cls(
            rows=rows,
            positions=positions,
            graph=graph.tocsr(),
            popularity=np.searchsorted(np.sort(wanted_by), wanted_by) / len(rows),
            landmarks=landmarks,
            of_row=of_row,
            bearings=landmarks.bearings(positions),
        )

    def remoteness_from(self, labelled: FloatArray, codes: IntArray) -> FloatArray:
        """Per landmark. Every class is among the labelled rows."""
        means = (averaging(codes) @ labelled)[codes]
        drawn_in = labelled + _TOWARD_CLASS_MEAN * (means - labelled)
        own = nearest(self.landmarks.positions, drawn_in, 1)[1][self.of_row, 0]
        degrees = self.graph.sum(axis=1)
        weight, averaged = _OWN_WEIGHT * degrees.mean() + 1e-9, own
        for _ in range(_STEPS):
            averaged = (self.graph @ averaged + weight * own) / (degrees + weight)
        return (averaging(self.of_row) @ averaged).astype(np.float32)
