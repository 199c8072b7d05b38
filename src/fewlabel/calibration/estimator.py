"""What every calibrated classifier offers, whatever gives it its scores."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from fewlabel.arrays import FloatArray
from fewlabel.calibration.transduction import Transduction
from fewlabel.estimator import PartlyLabelledClassifier, checked
from fewlabel.inference.classifier import Assessment, Classifier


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
        How unlike every labelled row each is. Above 1 it is `novel`.
    flags_ : ndarray of shape (n_samples,)
        "", "unsure" or "novel", or for a labelled row "" or "suspect".
    leave_one_out_ : LeaveOneOut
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

    def _adopt(self, found: Transduction) -> None:
        self.calibration_, self.leave_one_out_ = found.classifier.calibration, found.leave_one_out
        self.label_distributions_, self.novelty_, self.flags_ = found.assessed
        self.transduction_ = self.classes_[found.codes]

    def as_transduction(self) -> Transduction:
        assessed = Assessment(self.label_distributions_, self.novelty_, self.flags_)
        return Transduction(self.fitted(), assessed, self.leave_one_out_)
