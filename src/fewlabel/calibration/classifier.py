"""What every calibrated classifier offers, whatever gives it its scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewlabel.arrays import BoolArray, FloatArray, IntArray, checked
from fewlabel.calibration.held_out import HeldOut
from fewlabel.errors import FewLabelError
from fewlabel.inference.classifier import Assessment, Classifier, Flag
from fewlabel.labels import PartlyLabelledClassifier

Readings = tuple[FloatArray, FloatArray]
"""For a block of rows: each class's score, and where the rows lie as the method sees them."""


class DoubtingClassifier(PartlyLabelledClassifier, ABC):
    """A classifier that says which of its answers to doubt.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    transduction_ : ndarray of shape (n_samples,)
        The given label, else the prediction.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        Calibrated probabilities. They are the model's own opinion, for labelled rows too.
    novelty_ : ndarray of shape (n_samples,)
        The distance to the nearest labelled row, scaled so that above 1 is `novel`.
    flags_ : ndarray of shape (n_samples,)
        "", "unsure" or "novel", or for a labelled row "" or "suspect".
    held_out_ : HeldOut
        The answers for labelled rows when they were left out, which estimates rest on.
    """

    classes_: NDArray[Any]
    calibration_: Any

    @abstractmethod
    def fitted(self) -> Classifier:
        """What new rows need, apart from this estimator."""

    def _vectors(self, X: Any) -> NDArray[Any]:
        return checked(self, X, reset=False)

    def assess(self, X: Any) -> Assessment:
        """Probabilities, novelty and flags for new rows, in one pass."""
        vectors = self._vectors(X)
        return self.fitted().assess(vectors)

    def predict_proba(self, X: Any) -> FloatArray:
        return self.assess(X).probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def novelty(self, X: Any) -> FloatArray:
        """How unlike all labelled rows each row is. Above 1 it is flagged `novel`."""
        return self.assess(X).novelty

    def positions(self, X: Any) -> FloatArray:
        """Where rows lie as the method sees them. Novelty and likeness are distances there."""
        vectors = self._vectors(X)
        return self.fitted().positions(vectors)

    def _conclude(self, held_out: HeldOut, suspect: BoolArray, pool: Iterable[Readings]) -> None:
        """Set the attributes for the fitted rows, once `classes_` and `calibration_` are set."""
        assessed = Assessment.joined(self.calibration_.assess(*reading) for reading in pool)
        self._adopt(held_out, suspect, assessed)

    def _adopt(self, held_out: HeldOut, suspect: BoolArray, assessed: Assessment) -> None:
        self.held_out_ = held_out
        self.label_distributions_, self.novelty_, self.flags_ = assessed
        self.flags_[held_out.rows] = np.where(suspect, Flag.SUSPECT.value, "").tolist()
        answers = self.label_distributions_.argmax(axis=1)
        answers[held_out.rows] = held_out.codes
        self.transduction_ = self.classes_[answers]


ANSWERED_ALONE = 2
"""In `model_led`: a guess that was put to the person by itself. Such images are asked for because
the other labels say little about them, so they give little away."""


def evidence_among(
    model_led: ArrayLike | None, codes: IntArray, rows: IntArray
) -> tuple[BoolArray, BoolArray]:
    """Of the labelled `rows`: those that may be tested on, and those that a test may learn from.

    A label that repeats a prediction carries the labels behind that prediction, so it would give
    away the very row that is held out. It is learned from only where its class has no other, or
    where it is marked `ANSWERED_ALONE`.
    """
    if model_led is not None and np.shape(model_led) != codes.shape:
        raise FewLabelError(f"model_led needs one True or False for each of the {len(codes)} rows.")
    marks = np.zeros(len(rows), int) if model_led is None else np.asarray(model_led, int)[rows]
    teaches = (marks == 0) | (marks == ANSWERED_ALONE)
    return marks == 0, teaches | ~np.isin(codes[rows], codes[rows][teaches])
