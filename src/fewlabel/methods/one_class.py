"""Learning from good images alone: the rest are ranked, and flagged, by how odd they are."""

from typing import Self

import numpy as np

from fewlabel.arrays import FloatArray, IntArray, unit_rows
from fewlabel.calibration.classifier import DoubtingClassifier
from fewlabel.calibration.held_out import HeldOut
from fewlabel.inference.classifier import Classifier, Threshold
from fewlabel.inference.focus import Strength
from fewlabel.inference.scorers import Remoteness, Scorer
from fewlabel.labels import UNLABELLED
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.neighbours.bursts import find_bursts, mean_pair_distance
from fewlabel.neighbours.search import neighbours

_FALSE_ALARMS = 0.1  # at 0.05, over half of one line's cracks went unflagged
_LEAST_EXAMPLES, _MAX_REFERENCES = 5, 4000


class OneClass(DoubtingClassifier):
    def fit(self, X: FloatArray, codes: IntArray, subjects: Subjects | None) -> Self:
        """`subjects` comes with focused vectors, and has each labelled row left out already."""
        strength = subjects.strength if subjects else None
        rows, sample = np.flatnonzero(codes != UNLABELLED), unit_rows(X[:: 1 + len(X) // 2000])
        kept = unit_rows(X[rows[:: 1 + len(rows) // _MAX_REFERENCES]])
        bursts = find_bursts(kept, mean_pair_distance(sample))
        distinct = np.unique(bursts, return_index=True)[1]
        self.scorer_: Scorer = Remoteness(kept) if strength is None else Strength()
        oddness = self.scorer_.read(X)[0]
        left_out = neighbours(kept[distinct], 1)[1].ravel() if strength is None else strength[rows]
        if len(distinct) < _LEAST_EXAMPLES:  # too few to tell how odd a good image can be
            beyond = np.quantile(oddness, 0.75)
        else:  # a new good image passes the k-th highest of n with a chance of k in n + 1
            beyond = np.sort(left_out)[-max(1, int(_FALSE_ALARMS * (len(left_out) + 1)))]
        self.classes_, self.n_features_in_ = np.zeros(1, int), X.shape[1]
        self.calibration_ = Threshold(max(float(beyond), 1e-6))
        held_out = HeldOut(rows, codes[rows], np.arange(len(rows)), oddness[rows], tested=False)
        self._conclude(held_out, np.zeros(len(rows), bool), [(oddness, oddness)])
        return self

    def fitted(self) -> Classifier:
        return Classifier(self.n_features_in_, [], self.scorer_, self.calibration_)
