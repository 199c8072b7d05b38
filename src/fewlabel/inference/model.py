"""What a run leaves for next month's images."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import BoolArray, FloatArray, first_not_finite
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.pipeline import ImageEmbedder
from fewlabel.errors import FewLabelError
from fewlabel.files.images import decode
from fewlabel.files.in_memory import as_images
from fewlabel.files.vectors import Embeddings, Recipe
from fewlabel.inference.classifier import Assessment, Calibration, Classifier, Doubts
from fewlabel.inference.decision import Decision, TagDecision
from fewlabel.inference.focus import Focus, Gate
from fewlabel.inference.tags import TagCalibration
from fewlabel.progress import SILENT, Progress

_ROWS_PER_STEP = 30_000
_NOVEL_TOLERATED = 0.03


class Answer(NamedTuple):
    label: str
    confidence: float
    flag: str
    """Empty, "unsure" or "novel"."""
    novelty: float


def chance_of_others(probabilities: Rows, code: int, n_classes: int) -> Rows:
    """Summed, since one less the class's own would round to nothing."""
    return probabilities @ (np.arange(n_classes) != code).astype(np.float32)


@dataclass
class Clearing:
    """Which new images may be dropped unseen, if they come as the pool's images came."""

    code: int
    max_missed: float
    below: float
    """The chance of any other class under which an image may go."""
    novel_share: float
    """Of the pool. Many more novel images than that show that the assumption has failed."""

    def is_dull(self, answers: Assessment | Doubts, n_classes: int, xp: Arithmetic = NUMPY) -> Rows:
        """Each image by itself, with no test for drift."""
        others = chance_of_others(answers.probabilities, self.code, n_classes)
        return xp.as_numbers(others < self.below) > xp.as_numbers(answers.novelty > 1)

    def cleared(self, answers: Assessment) -> BoolArray:
        is_dull = self.is_dull(answers, answers.probabilities.shape[1])
        return is_dull & (not self.has_drifted(answers.novelty))

    def has_drifted(self, novelty: FloatArray) -> bool:
        expected = (2 * self.novel_share + _NOVEL_TOLERATED) * len(novelty)
        return bool(np.sum(novelty > 1) > expected + 2 * np.sqrt(expected) + 1)


@dataclass
class Model:
    """A fitted classifier, with the names of its classes and the recipe for its vectors.

    Its methods take vectors, shape (n, n_features), or a list of images: paths, a file's bytes,
    PIL images and uint8 RGB or grey arrays, in any mix.
    """

    classes: list[str]
    classifier: Classifier
    recipe: Recipe | None
    clearing: Clearing | None = None

    @property
    def classes_(self) -> NDArray[np.str_]:
        return np.array(self.classes)

    @property
    def is_calibrated(self) -> bool:
        """False with one class, and for a bare `HPClassifier` or `STHPClassifier`."""
        return isinstance(self.classifier.calibration, Calibration | TagCalibration)

    @property
    def thresholds(self) -> FloatArray | None:
        """Per tag, the probability above which an image gets it. None for a model of classes."""
        calibration = self.classifier.calibration
        return calibration.thresholds if isinstance(calibration, TagCalibration) else None

    @property
    def decision(self) -> Decision:
        if (thresholds := self.thresholds) is None:
            return Decision(self.classes)
        return TagDecision(self.classes, thresholds)

    @property
    def focus(self) -> Focus | None:
        """What finds the subject, in a model that looks at patches."""
        return next((one for one in self.classifier.adapters if isinstance(one, Focus)), None)

    @property
    def background(self) -> str | None:
        """The class that shows no subject: the only one, or that of the plain patches."""
        if isinstance(gate := self.classifier.scorer, Gate):
            return self.classes[gate.is_background.argmax()]
        return self.classes[0] if self.decision.ranks_by_oddness else None

    def assess(self, X: Any, progress: Progress = SILENT) -> Assessment:
        """Each class's probability, the novelty and the flag, per row."""
        vectors, parts = self._vectors(X), []
        for start in range(0, len(vectors), _ROWS_PER_STEP):  # the vectors may lie on disk
            progress.advance("Labelling", start, len(vectors))
            parts.append(self.classifier.assess(vectors[start : start + _ROWS_PER_STEP]))
        return Assessment.joined(parts)

    def answer(self, image: Any) -> Answer:
        """The label, confidence and flag of one image, such as a camera's frame."""
        return self._answer(self.assess([image]))

    def where(self, image: Any) -> FloatArray:
        """A 2-D array over the upright frame: how much each place speaks for the image's label.

        Where the model finds nothing, it shows the strongest evidence against that.
        """
        return self._look(image)[1]

    def show(self, image: Any, size: int = 800) -> Image.Image:
        """The picture, `size` pixels long, with `where` drawn on it unless nothing was found."""
        from fewlabel.inference.heat import own_range, tinted

        answer, heat = self._look(image)
        picture = decode((as_images([image]) or [image])[0], self.require_recipe().rendering, size)
        is_plain = answer.label == self.background
        return tinted(picture, np.zeros_like(heat) if is_plain else heat, *own_range(heat), size)

    def heat(self, records: NDArray[Any], labels: Iterable[str]) -> list[FloatArray]:
        """`where`, for images that are embedded already, and for any labels."""
        from fewlabel.inference.heat import heat_of  # SciPy would slow every camera's start

        focus, grid = self.focus, self.require_recipe().grid
        assert focus is not None
        assert grid is not None
        codes = {name: code for code, name in enumerate(self.classes) if self.thresholds is None}
        return heat_of(focus, records, grid, np.array([codes.get(label, -1) for label in labels]))

    def _look(self, image: Any) -> tuple[Answer, FloatArray]:
        if not self.focus:
            raise FewLabelError(
                "This model sees whole frames, so it has no heat maps. Make it with --detail fine."
            )
        records = self._vectors([image])
        answer = self._answer(self.classifier.assess(records))
        return answer, self.heat(records, [answer.label])[0]

    def _answer(self, of_one: Assessment) -> Answer:
        chances, novelty, [flag] = of_one
        confidence = float(self.decision.confidence(chances)[0]) if self.is_calibrated else np.nan
        return Answer(
            self.decision.labels(chances, novelty)[0], confidence, flag, float(novelty[0])
        )

    def predict_proba(self, X: Any) -> FloatArray:
        """Each class's probability, shape (n, n_classes)."""
        return self.assess(X).probabilities

    def novelty(self, X: Any) -> FloatArray:
        """How unlike every labelled image each row is. Above 1 it is flagged `novel`."""
        return self.assess(X).novelty

    def predict(self, X: Any) -> NDArray[np.str_]:
        """Each row's class, or its tags as `labels.csv` lists them.

        With one class, such as "good", a novel row is "not good".
        """
        chances, novelty, _ = self.assess(X)
        return self.decision.labels(chances, novelty).astype(str)

    def cleared(self, X: Any) -> BoolArray:
        """Which may be dropped unseen, by the miss rate that the run was given."""
        if self.clearing is None:
            raise FewLabelError(
                "This model holds no threshold for clearing. Run `fewlabel label` with --clear, "
                "and answer what `fewlabel suggest --for clear` lists."
            )
        return self.clearing.cleared(self.assess(X))

    def require_recipe(self) -> Recipe:
        if self.recipe is None:
            raise FewLabelError(
                "This model was fitted on vectors that fewlabel did not make, so it cannot embed "
                "images. Give it vectors made the same way."
            )
        return self.recipe

    def require_fitting(self, embedded: Embeddings, source: object) -> None:
        """Refuse vectors that were made another way: they would get confident, wrong answers."""
        width, expected = embedded.vectors.shape[1], self.classifier.n_features
        ours, theirs = self.recipe, embedded.recipe
        if ours and ours.grid and not (theirs and theirs.grid):
            cause = "the model looks at patches"
        elif ours and theirs and ours != (theirs := replace(theirs, rounded=ours.rounded)):
            cause = theirs.differences(ours)
        elif ours and ours.tuning and not theirs:
            cause = "the model has fine-tuned its own network"
        elif width != expected:
            cause = f"{width} numbers each, not {expected}"
        else:
            return
        raise FewLabelError(
            f"The vectors in {source} were not made as the model's were ({cause}). "
            "Give the images themselves, or vectors made the same way."
        )

    @cached_property
    def embedder(self) -> ImageEmbedder:
        return ImageEmbedder(self.require_recipe(), EmbeddingOptions())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "embedder"}

    def _vectors(self, X: Any) -> NDArray[Any]:
        if isinstance(X, Embeddings):
            self.require_fitting(X, "that result")
            return X.vectors
        X = X if hasattr(X, "__len__") or not hasattr(X, "__iter__") else list(X)
        is_grey_frame = self.recipe and getattr(X, "dtype", None) == np.uint8 and X.ndim == 2
        if (images := as_images([X] if is_grey_frame else X)) is not None:
            return self.embedder.vectors(images)
        vectors, width = np.asarray(X), self.classifier.n_features
        if self.focus:
            raise FewLabelError("This model looks at patches. Give it images, not vectors.")
        if vectors.ndim != 2 or vectors.shape[1] != width or not len(vectors):
            raise FewLabelError(
                f"Give a list of images, or rows of {width} numbers, not the shape {vectors.shape}."
            )
        vectors = vectors if vectors.dtype.kind in "biuf" else vectors.astype(np.float32)
        if (row := first_not_finite(vectors)) is not None:
            raise FewLabelError(f"Row {row} of the vectors holds NaN or infinity. Fix or drop it.")
        return vectors
