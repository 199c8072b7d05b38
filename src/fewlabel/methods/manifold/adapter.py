"""The default method's first half, as a transformer for any classifier."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from fewlabel.arrays import FloatArray, blocks
from fewlabel.estimator import checked, encode_labels
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.pool import sample_geometry


class ManifoldAdapter(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Reshapes vectors so that the pool's clusters draw together, using the unlabelled rows.

    From `y` it takes which rows are labelled and how many classes there are, never a row's class.
    `transform` treats each row alone, through at most 10,000 anchors, and gives unit vectors.
    """

    stored_attributes: ClassVar[tuple[str, ...]] = ("geometry_",)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        rows = checked(self, X, reset=True)
        codes = np.full(len(rows), UNLABELLED) if y is None else encode_labels(y, len(rows))[1]
        self.geometry_, _ = sample_geometry(rows, codes)
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        rows = checked(self, X, reset=False)
        adapted = np.empty((len(rows), self._n_features_out), np.float32)
        for block in blocks(*rows.shape):
            adapted[block] = self.geometry_.transform(rows[block])
        return adapted

    @property
    def _n_features_out(self) -> int:
        return 2 * self.geometry_.width

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
