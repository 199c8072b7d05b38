"""Several tags per row, in scikit-learn's manner."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score
from sklearn.utils import Tags

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.errors import FewLabelError
from fewlabel.estimator import checked
from fewlabel.files.schemes import ABSENT, PRESENT, UNKNOWN
from fewlabel.inference.classifier import Assessment, Classifier
from fewlabel.inference.scorers import LinearOnViews
from fewlabel.inference.tags import TagCalibration
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.tags.learning import learn_tags


class TagClassifier(ClassifierMixin, BaseEstimator):
    """Gives each row any number of tags. It has nothing to tune.

    Attributes
    ----------
    classes_ : ndarray of shape (n_tags,)
        The titles of `Y`'s columns, or their positions.
    label_distributions_ : ndarray of shape (n_samples, n_tags)
        Each tag's calibrated probability, by the model's own opinion.
    thresholds_ : ndarray of shape (n_tags,)
        The probability above which a row gets a tag. It is set for the best F1.
    transduction_ : ndarray of shape (n_samples, n_tags)
        1 or 0: as given, or else as predicted.
    novelty_, flags_
        As for `FewLabelClassifier`. A row is "unsure" or "suspect" if any of its tags is.
    """

    stored_attributes = ("classes_", "calibration_", "geometry_", "weights_")

    def fit(self, X: ArrayLike, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """`y` has shape (n_samples, n_tags): 1 for present, 0 for absent, -1 or NaN for unknown."""
        rows = checked(self, X, reset=True)
        is_labelled = (_marks_of(y, len(rows)) != UNKNOWN).any(axis=1)
        self.pool_ = Pool.of(rows, np.where(is_labelled, 0, UNLABELLED))
        return self.relabel(y, model_led)

    def relabel(self, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """Learn other tags for the fitted rows. See `FewLabelClassifier.fit` for `model_led`."""
        marks = _marks_of(y, len(self.pool_.views))
        self.classes_ = np.asarray(getattr(y, "columns", range(marks.shape[1])))
        if (lacking := ~(marks == PRESENT).any(axis=0)).any():
            raise FewLabelError(f"No row has the tag {self.classes_[lacking][0]}. Give it to one.")
        if (marks != UNKNOWN).any(axis=1).sum() < 2:
            raise FewLabelError("Only one row is tagged. Tag a few more, that differ from it.")
        found = learn_tags(self.pool_, marks, model_led)
        scorer, calibration = found.classifier.scorer, found.classifier.calibration
        assert isinstance(scorer, LinearOnViews)
        assert isinstance(calibration, TagCalibration)
        self.geometry_ = scorer.geometry
        self.weights_ = scorer.weights
        self.calibration_ = calibration
        self.label_distributions_, self.novelty_, self.flags_ = found.assessed
        predicted = self.label_distributions_ > self.thresholds_
        self.transduction_ = np.where(marks == UNKNOWN, predicted, marks).astype(int)
        return self

    @property
    def thresholds_(self) -> FloatArray:
        return self.calibration_.thresholds

    def fitted(self) -> Classifier:
        scorer = LinearOnViews(self.geometry_, self.weights_)
        return Classifier(self.n_features_in_, [], scorer, self.calibration_)

    def assess(self, X: Any) -> Assessment:
        """Probabilities, novelty and flags for new rows, in one pass."""
        vectors = checked(self, X, reset=False)
        return self.fitted().assess(vectors)

    def predict_proba(self, X: Any) -> FloatArray:
        return self.assess(X).probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        return (self.predict_proba(X) > self.thresholds_).astype(int)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The mean of the tags' F1, over what `y` knows."""
        marks = _marks_of(y, len(predicted := self.predict(X)))
        known = marks != UNKNOWN
        scores = f1_score(
            marks * known, predicted * known, average=None if known.shape[1] > 1 else "binary",
            sample_weight=sample_weight, zero_division=np.nan,
        )  # fmt: skip
        return float(np.nanmean(scores))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label, tags.target_tags.two_d_labels = True, True
        tags.target_tags.single_output = False
        return tags


def _marks_of(y: Any, n_rows: int) -> IntArray:
    y = y.toarray() if hasattr(y, "toarray") else y
    try:
        marks = np.nan_to_num(np.asarray(y, float), nan=UNKNOWN)
    except TypeError, ValueError:
        marks = np.empty(0)
    if marks.ndim != 2 or not marks.size or not np.isin(marks, (PRESENT, ABSENT, UNKNOWN)).all():
        raise FewLabelError(
            "y needs a column per tag: 1 for present, 0 for absent, -1 for unknown."
        )
    if len(marks) != n_rows:
        raise FewLabelError(f"X has {n_rows} rows and y has {len(marks)}. Give -1 for unknown.")
    return marks.astype(np.int8)
