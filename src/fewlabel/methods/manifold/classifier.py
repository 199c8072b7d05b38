"""The default method and its suggestions, on arrays and in scikit-learn's manner."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fewlabel.arrays import IntArray
from fewlabel.calibration.estimator import DoubtingClassifier
from fewlabel.errors import FewLabelError
from fewlabel.estimator import checked, encode_labels
from fewlabel.inference.classifier import Classifier
from fewlabel.inference.scorers import LinearOnViews
from fewlabel.labels import UNLABELLED, require_two_classes
from fewlabel.methods.manifold.learner import ManifoldLearner
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.manifold.suggestions import require_count, suggest_among


class FewLabelClassifier(DoubtingClassifier):
    """Learns from a few labels and the shape of the unlabelled pool. It has nothing to tune.

    Attributes
    ----------
    classes_, transduction_, label_distributions_, novelty_, flags_, leave_one_out_
        See `DoubtingClassifier`.
    pool_reliance_ : float
        From 1, where left-out labels show that neighbours share a class, to 0, where they share
        only a background, and the model has stepped back from them. Each class decides for itself,
        and this is their mean.
    """

    stored_attributes = ("classes_", "calibration_", "geometry_", "weights_", "pool_reliance_")

    def fit(self, X: ArrayLike, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """Learn from `X`, shape (n_samples, n_features). `y` is -1 for unlabelled rows.

        `model_led` marks labels that confirm or correct a prediction. They are learned from, but
        say nothing of how often the model is right, so calibration leaves them out.
        """
        rows = checked(self, X, reset=True)
        classes, codes = encode_labels(y, len(rows))
        require_two_classes(classes)
        self.pool_ = Pool.of(rows, codes)
        return self.relabel(y, model_led)

    def new_groups(self) -> IntArray:
        """Per fitted row, its group of rows that are unlike every labelled class, or -1."""
        return ManifoldLearner(self.pool_).new_groups(self.as_transduction())

    def relabel(self, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """Learn other labels for the fitted rows. It is quick, since the pool's shape is kept."""
        if not hasattr(self, "pool_"):
            check_is_fitted(self)
            raise FewLabelError("A loaded model no longer holds its pool. Call fit, not relabel.")
        classes, codes = encode_labels(y, len(self.pool_.views))
        require_two_classes(classes)
        learner = ManifoldLearner(self.pool_)
        found = learner.learn(codes, model_led)
        self.classes_ = classes
        self.geometry_ = self.pool_.geometry
        self.weights_ = learner.head.weights
        self.pool_reliance_ = found.leave_one_out.pool_reliance
        self._adopt(found)
        return self

    def fitted(self) -> Classifier:
        scorer = LinearOnViews(self.geometry_, self.weights_)
        return Classifier(self.n_features_in_, [], scorer, self.calibration_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # only a row's direction counts
        return tags


def suggest(
    X: ArrayLike,
    y: ArrayLike | None,
    n: int,
    random_state: int | np.random.RandomState | None = None,
) -> IntArray:
    """Row numbers of the `n` unlabelled rows most worth labelling, the most useful first.

    `y` is -1 for unlabelled rows, and may be all -1. A burst of near-duplicates gets one
    suggestion while there are other rows to suggest. Where fewer than `n` rows are unlabelled,
    all of them are returned.
    """
    require_count(n)
    rows = checked(None, X, reset=True)
    codes = np.full(len(rows), UNLABELLED) if y is None else encode_labels(y, len(rows))[1]
    open_rows, rng = np.flatnonzero(codes == UNLABELLED), check_random_state(random_state)
    return suggest_among(Pool.of(rows, codes), codes, open_rows, n, rng)
