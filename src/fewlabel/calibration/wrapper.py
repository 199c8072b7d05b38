"""Calibration and flags for a classifier that has only scores, by refitting it on folds."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from fewlabel.arrays import BoolArray, FloatArray, IntArray, unit_rows
from fewlabel.calibration.chart import Chart, charted_among
from fewlabel.calibration.doubts import suspects_by_ridge
from fewlabel.calibration.estimator import DoubtingClassifier
from fewlabel.calibration.fitting import PoolScores
from fewlabel.calibration.leave_one_out import LeaveOneOut, Roles
from fewlabel.calibration.transduction import Reading, calibrate
from fewlabel.estimator import checked, encode_labels
from fewlabel.inference.classifier import Classifier
from fewlabel.labels import UNLABELLED, deal_folds, require_two_classes
from fewlabel.neighbours.bursts import find_bursts, mean_pair_distance
from fewlabel.neighbours.sampling import sample_rows

_N_FOLDS, _ROWS_PER_FOLD = 6, 5000
_UNSEEN_CLASS_SCORE = -4.0  # as far as two unit vectors can be apart


class Calibrated(DoubtingClassifier):
    """Wraps `HPClassifier` or `STHPClassifier`, after an optional `ManifoldAdapter`."""

    stored_attributes = ("classes_", "calibration_", "classifier_", "adapter_")

    def __init__(self, classifier: Any, adapter: Any = None) -> None:
        self.classifier = classifier
        self.adapter = adapter

    def fit(self, X: ArrayLike, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        raw = checked(self, X, reset=True)
        self.classes_, codes = encode_labels(y, len(raw))
        require_two_classes(self.classes_)
        self.adapter_ = self.adapter and clone(self.adapter).fit(raw, codes)
        positions = self._positions(raw)
        self.classifier_ = clone(self.classifier).fit(positions, codes)
        scores = np.log(self.classifier_.class_scores(positions))

        rows = np.flatnonzero(codes != UNLABELLED)
        sample = sample_rows(raw, np.zeros(len(raw), bool), _ROWS_PER_FOLD)
        bursts = find_bursts(unit_rows(raw[rows]), mean_pair_distance(unit_rows(raw[sample])))
        roles = Roles.of(model_led, codes, rows)
        fold_scores = self._fold_scores(positions, codes, rows, bursts, roles.teaches, sample)
        leave_one_out = LeaveOneOut(rows, codes[rows], bursts, fold_scores)
        chart = self._chart(positions, charted_among(sample))
        taught = scores[chart.rows]
        if not roles.teaches.all():
            hidden, used = codes.copy(), np.union1d(rows, sample)
            hidden[rows[~roles.teaches]] = UNLABELLED
            model = clone(self.classifier).fit(positions[used], hidden[used])
            taught = np.log(model.class_scores(chart.positions))
        self.calibration_ = None
        found = calibrate(
            self.fitted(),
            leave_one_out,
            roles=roles,
            positions=positions[rows],
            chart=chart,
            scores=PoolScores.calibrated(scores[chart.rows], taught, leave_one_out, roles),
            readings=[Reading(scores, positions)],
            smoothed=bool(self.adapter_),
        )
        self._adopt(found.with_suspects(suspects_by_ridge(leave_one_out, positions[rows])))
        return self

    def _positions(self, raw: FloatArray) -> FloatArray:
        return self.adapter_.transform(raw) if self.adapter_ else unit_rows(raw)

    def _chart(self, positions: FloatArray, rows: IntArray) -> Chart:
        if not self.adapter_:
            return Chart.of(rows, positions[rows])
        whitened = unit_rows(positions[rows, self.adapter_.geometry_.width :])
        return Chart.of(rows, positions[rows], linked_by=whitened)

    def _fold_scores(
        self,
        X: FloatArray,
        codes: IntArray,
        rows: IntArray,
        bursts: IntArray,
        teaching: BoolArray,
        sample: IntArray,
    ) -> FloatArray:
        scores = np.full((len(rows), len(self.classes_)), _UNSEEN_CLASS_SCORE, np.float32)
        folds, used = deal_folds(codes[rows], bursts, _N_FOLDS), np.union1d(rows, sample)
        for fold in np.unique(folds):
            hidden = codes.copy()
            hidden[rows[(folds == fold) | ~teaching]] = UNLABELLED
            if len(np.unique(codes[rows[(folds != fold) & teaching]])) > 1:
                model = clone(self.classifier).fit(X[used], hidden[used])
                answers = np.log(model.class_scores(X[rows[folds == fold]]))
                scores[np.ix_(folds == fold, model.classes_)] = answers
        return scores

    def fitted(self) -> Classifier:
        adapters = [self.adapter_.geometry_] if self.adapter_ else []
        scorer = self.classifier_.fitted().scorer
        return Classifier(self.n_features_in_, adapters, scorer, self.calibration_)
