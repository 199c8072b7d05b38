"""HP as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.errors import FewLabelError
from fewlabel.estimator import PartlyLabelledClassifier, checked_rows, encode_labels
from fewlabel.inference.classifier import Classifier
from fewlabel.inference.scorers import NearestPrototype
from fewlabel.labels import UNLABELLED, require_two_classes
from fewlabel.methods.prototypes.forest import Forest, halving_radii
from fewlabel.methods.prototypes.kernels import NONE
from fewlabel.methods.prototypes.self_training import Trace

_PAIRS_WORTH_BOUNDING = 50_000_000


class HPClassifier(PartlyLabelledClassifier):
    """The hierarchical prototype-based classifier (Gu 2020, section 3).

    Each class gets a pyramid of prototypes, coarse at the top and fine at the bottom, and a row
    takes the class of the nearest prototype. Only labelled rows are learned.

    Parameters
    ----------
    n_layers : int
        Layers in each pyramid, the paper's H.
    theta : float
        The angle that a top prototype reaches, the paper's theta_o. It halves in each layer.
    radii : sequence of float, optional
        Falling squared distances, one per layer. They replace `n_layers` and `theta`.
    decision_layer : int, optional
        The layer that predicts, from 1 at the top. The bottom layer by default.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_prototypes_ : ndarray of shape (n_classes, n_layers)
    forest_ : Forest
        The prototypes: centres, supports, classes and links.
    transduction_ : ndarray of shape (n_samples,)
        For the rows of the last `fit` or `partial_fit`: the given label, else the prediction.
    trace_ : Trace
        How those rows were learned, and which of them lie behind each prototype.
    """

    stored_attributes: ClassVar[tuple[str, ...]] = ("classes_", "forest_")

    def __init__(
        self,
        n_layers: int | str = 3,
        theta: float = np.pi / 2,
        *,
        radii: Sequence[float] | None = None,
        decision_layer: int | None = None,
    ) -> None:
        self.n_layers = n_layers
        self.theta = theta
        self.radii = radii
        self.decision_layer = decision_layer

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from `X`, shape (n_samples, n_features). `y` is -1 for unlabelled rows."""
        rows = checked_rows(self, X, reset=True)
        classes, codes = encode_labels(y, len(rows))
        require_two_classes(classes)
        self._fit(rows, classes, codes)
        self.forest_.trim()
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn one more chunk. A class may first appear in any chunk, or be named in `classes`."""
        first = not hasattr(self, "forest_")
        rows = checked_rows(self, X, reset=first)
        chunk_classes, codes = encode_labels(y, len(rows))
        if first:
            self._start(rows.shape[1], self.n_layers)
        if classes is not None:
            self._add_classes(encode_labels(classes, np.size(classes))[0])
        self._learn_chunk(rows, chunk_classes, codes)
        return self

    def class_scores(self, X: ArrayLike) -> FloatArray:
        """exp(-squared distance) to each class's nearest prototype (eq. 12), one column each."""
        return np.exp(-self._distances(checked_rows(self, X, reset=False)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of the nearest prototype in the decision layer (eq. 13)."""
        nearest = self._distances(checked_rows(self, X, reset=False)).argmin(axis=1)
        return self.classes_[nearest]

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """`class_scores`, scaled to sum to 1. They rank the classes but are not calibrated."""
        scores = self.class_scores(X)
        return scores / scores.sum(axis=1, keepdims=True)

    def deciding_prototypes(self) -> IntArray:
        """The numbers, in `forest_`, of the prototypes in the decision layer."""
        return self.forest_.in_layer(self._deciding_layer(len(self.forest_.radii)))

    def fitted(self) -> Classifier:
        """What new rows need, apart from this estimator."""
        nodes, deciding = self.forest_.nodes, self.deciding_prototypes()
        scorer = NearestPrototype.among(nodes.centre, nodes.owner, deciding, len(self.classes_))
        return Classifier(self.n_features_in_, [], scorer, None)

    @property
    def n_prototypes_(self) -> IntArray:
        return self.forest_.counts()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Eq. 1 keeps only a row's direction, which is too little for the two-column test data.
        tags.classifier_tags.poor_score = True
        return tags

    def _fit(self, X: FloatArray, classes: NDArray[Any], codes: IntArray) -> None:
        self._start(X.shape[1], self.n_layers)
        self._learn_chunk(X, classes, codes)

    def _checked_radii(self, n_layers: Any) -> FloatArray:
        if self.radii is not None:
            radii = np.array(self.radii, float, ndmin=1)
            if len(radii) == 0 or not (np.diff(radii, append=0) < 0).all():
                raise FewLabelError(f"radii must be positive and falling, not {self.radii}.")
            return radii
        if not isinstance(n_layers, Integral) or n_layers < 1:
            raise FewLabelError(f"n_layers must be a whole number from 1, not {n_layers!r}.")
        if not 0 < self.theta <= np.pi:
            raise FewLabelError(f"theta must be above 0 and at most pi, not {self.theta}.")
        return halving_radii(self.theta, int(n_layers))

    def _deciding_layer(self, n_layers: int) -> int:
        layer = n_layers if self.decision_layer is None else self.decision_layer
        if layer not in range(1, n_layers + 1):
            raise FewLabelError(f"decision_layer must be from 1 to {n_layers}, not {layer}.")
        return layer - 1

    def _start(self, n_features: int, n_layers: Any) -> None:
        radii = self._checked_radii(n_layers)
        self._deciding_layer(len(radii))
        self.forest_ = Forest.empty(radii, n_features)
        self.classes_: NDArray[Any] = np.empty(0, int)

    def _add_classes(self, classes: NDArray[Any]) -> None:
        known = self.classes_
        if set(classes.tolist()) <= set(known.tolist()):
            return
        if len(known):
            merged = [*known.tolist(), *classes.tolist()]
            classes = encode_labels(merged, len(merged))[0]
        self.classes_ = classes
        self.forest_.renumber_classes(np.searchsorted(classes, known), len(classes))

    def _learn_chunk(self, X: FloatArray, classes: NDArray[Any], codes: IntArray) -> None:
        self._add_classes(classes)
        codes = codes.copy()
        given, unlabelled = np.flatnonzero(codes != UNLABELLED), np.flatnonzero(codes == UNLABELLED)
        if len(given):
            codes[given] = np.searchsorted(self.classes_, classes)[codes[given]]
        self.trace_ = self._learn(X, given, codes[given])
        if self.forest_.size == 0:
            self.transduction_ = codes
            return
        # A row that is a prototype by itself lies at distance 0 from it, and needs no scan.
        nodes = self.forest_.nodes
        own = self.trace_.prototypes[unlabelled, self._deciding_layer(len(self.forest_.radii))]
        settled = (own != NONE) & (nodes.support[own] == 1)
        if len(unlabelled) * self.forest_.size > _PAIRS_WORTH_BOUNDING and X.shape[1] > 256:
            rest, deciding = (own != NONE) & ~settled, self.deciding_prototypes()
            settled[rest] = self.forest_.surely_nearest(X, unlabelled[rest], own[rest], deciding)
        codes[unlabelled[settled]] = nodes.owner[own[settled]]
        codes[unlabelled[~settled]] = self._distances(X, unlabelled[~settled]).argmin(axis=1)
        self.transduction_ = self.classes_[codes]

    def _learn(self, X: FloatArray, given: IntArray, owners: IntArray) -> Trace:
        trace = Trace.blank(len(X), len(self.forest_.radii))
        trace.cycle[given], trace.prototypes[given] = 0, self.forest_.learn(X, given, owners)
        np.add.at(self.forest_.nodes.n_given, trace.prototypes[given], 1)
        return trace

    def _distances(self, X: FloatArray, rows: IntArray | None = None) -> FloatArray:
        forest = self.forest_
        if forest.size == 0:
            raise FewLabelError("No labelled row has been learned yet. Give partial_fit some.")
        candidates = self.deciding_prototypes()
        return forest.nearest(X, np.arange(len(X)) if rows is None else rows, candidates)[0]
