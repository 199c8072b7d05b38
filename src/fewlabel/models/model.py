"""What a run leaves for next month's images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline

from fewlabel.arrays import FloatArray
from fewlabel.calibration.classifier import DoubtingClassifier
from fewlabel.calibration.doubts import Assessment
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.pipeline import as_image_paths, vectors_of
from fewlabel.errors import FewLabelError
from fewlabel.files.vectors import Embeddings, Recipe

VectorsOrImages = ArrayLike | Sequence[str | os.PathLike[str]]


@dataclass
class Model:
    """A fitted classifier, with the names of its classes and the recipe for its vectors.

    Its methods take vectors, shape (n, n_features), or a list of image files.
    """

    classes: list[str]
    classifier: Any
    """Its classes are positions in `classes`, so that any text can be a class's name."""
    recipe: Recipe | None

    @classmethod
    def around(cls, fitted: Any) -> "Model":
        """`fitted` if it is a run's model, or else a model of that estimator."""
        if isinstance(fitted, cls):
            return fitted
        if not hasattr(fitted, "predict_proba"):
            raise FewLabelError(f"The model is a {type(fitted).__name__}. Give a classifier.")
        return cls([str(c) for c in fitted.classes_], fitted, getattr(fitted, "recipe_", None))

    @property
    def classes_(self) -> NDArray[np.str_]:
        return np.array(self.classes)

    @property
    def is_calibrated(self) -> bool:
        """False only for a bare `HPClassifier` or `STHPClassifier`, or a Pipeline ending in one."""
        last = self.classifier[-1] if isinstance(self.classifier, Pipeline) else self.classifier
        return isinstance(last, DoubtingClassifier)

    def assess(self, X: VectorsOrImages) -> Assessment:
        """Each class's probability, the novelty and the flag, per row."""
        classifier, X = self.classifier, self._vectors(X)
        if not self.is_calibrated:
            scores = classifier.predict_proba(X)
            return Assessment(scores, np.full(len(X), np.nan), np.full(len(X), "", object))
        if isinstance(classifier, Pipeline):
            *transformers, (_, classifier) = classifier.steps
            for _, transformer in transformers:
                X = transformer.transform(X)
        return classifier.assess(X)

    def predict_proba(self, X: VectorsOrImages) -> FloatArray:
        """Each class's probability, shape (n, n_classes)."""
        return self.assess(X).probabilities

    def novelty(self, X: VectorsOrImages) -> FloatArray:
        """How unlike every labelled image each row is. Above 1 it is flagged `novel`."""
        return self.assess(X).novelty

    def predict(self, X: VectorsOrImages) -> NDArray[np.str_]:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def require_recipe(self) -> Recipe:
        if self.recipe is None:
            raise FewLabelError(
                "This model was fitted on vectors that fewlabel did not make, so it cannot embed "
                "images. Give it vectors made the same way."
            )
        return self.recipe

    def require_fitting(self, embedded: Embeddings, source: Path) -> None:
        """Refuse vectors that were made another way: they would get confident, wrong answers."""
        width, expected = embedded.vectors.shape[1], self.classifier.n_features_in_
        if self.recipe and embedded.recipe and self.recipe != embedded.recipe:
            cause = embedded.recipe.differences(self.recipe)
        elif self.recipe and self.recipe.tuning and not embedded.recipe:
            cause = "the model has fine-tuned its own network"
        elif width != expected:
            cause = f"{width} numbers each, not {expected}"
        else:
            return
        raise FewLabelError(
            f"The vectors in {source} were not made as the model's were ({cause}). "
            "Give the images themselves, or vectors made the same way."
        )

    def _vectors(self, X: Any) -> Any:
        paths = as_image_paths(X)
        return X if paths is None else vectors_of(paths, self.require_recipe(), EmbeddingOptions())
