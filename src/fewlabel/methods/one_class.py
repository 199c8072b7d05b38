"""Learning from good images alone: the rest are ranked, and flagged, by how odd they are."""

import numpy as np

from fewlabel.arrays import FloatArray, IntArray, unit_rows
from fewlabel.calibration.leave_one_out import LeaveOneOut
from fewlabel.calibration.transduction import Transduction
from fewlabel.inference.classifier import Classifier, Threshold
from fewlabel.inference.focus import Strength
from fewlabel.inference.scorers import Remoteness, Scorer
from fewlabel.labels import UNLABELLED
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.neighbours.bursts import find_retakes, mean_pair_distance
from fewlabel.neighbours.search import neighbours

_FALSE_ALARMS = 0.1  # at 0.05, over half of one line's cracks went unflagged
_LEAST_EXAMPLES, _MAX_REFERENCES = 5, 4000


def learn_one_class(X: FloatArray, codes: IntArray, subjects: Subjects | None) -> Transduction:
    """`subjects` comes with focused vectors, and has each labelled row left out already."""
    rows = np.flatnonzero(codes != UNLABELLED)
    kept = unit_rows(X[rows[:: 1 + len(rows) // _MAX_REFERENCES]])
    sample, is_other = unit_rows(X[:: (step := 1 + len(X) // 2000)]), codes[::step] == UNLABELLED
    bursts = find_retakes(kept, sample[is_other], mean_pair_distance(sample))
    distinct = np.unique(bursts, return_index=True)[1]

    scorer: Scorer = Strength() if subjects else Remoteness(kept)
    oddness = scorer.read(X)[0]
    left_out = subjects.strength[rows] if subjects else neighbours(kept[distinct], 1)[1].ravel()
    if len(distinct) < _LEAST_EXAMPLES:  # too few to tell how odd a good image can be
        beyond = np.quantile(oddness, 0.75)
    else:  # a new good image passes the k-th highest of n with a chance of k in n + 1
        beyond = np.sort(left_out)[-max(1, int(_FALSE_ALARMS * (len(left_out) + 1)))]

    threshold = Threshold(max(float(beyond), 1e-6))
    return Transduction(
        Classifier(X.shape[1], [], scorer, threshold),
        threshold.assess(oddness, oddness),
        LeaveOneOut(rows, codes[rows], np.arange(len(rows)), oddness[rows], tested=False),
    ).with_suspects(np.zeros(len(rows), bool))
