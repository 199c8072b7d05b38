"""The methods that a run can use, and learning with one of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.calibration.doubts import Assessment
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.cospace.estimator import DeepCoSpace
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.vectors import Embeddings
from fewlabel.labels import UNLABELLED
from fewlabel.manifold.adapter import ManifoldAdapter
from fewlabel.manifold.classifier import FewLabelClassifier
from fewlabel.models.model import Model
from fewlabel.progress import SILENT, Progress
from fewlabel.prototypes.hp import HPClassifier
from fewlabel.prototypes.sthp import STHPClassifier
from fewlabel.workflow.choices import METHODS
from fewlabel.workflow.inputs import Source, encode, require_two_labelled_classes
from fewlabel.workflow.result import Result
from fewlabel.workflow.summary import summarise

MAX_FITTED_ROWS, _ROWS_PER_BLOCK = 50_000, 30_000


@dataclass(frozen=True)
class Method:
    """A way to learn, with the options that the command line offers for it."""

    name: str = "auto"
    adapt: bool = True
    rounds: int | None = None
    trained_share: float | None = None

    def __post_init__(self) -> None:
        if self.name not in METHODS:
            raise FewLabelError(
                f'There is no method "{self.name}". Choose from {", ".join(METHODS)}.'
            )
        if not self.adapt and self.name not in ("sthp", "hp"):
            raise FewLabelError("--no-adapt goes with --method sthp or hp. Add one, or drop it.")
        if self.name != "cospace" and (self.rounds, self.trained_share) != (None, None):
            raise FewLabelError("--rounds and --trained-share go with --method cospace. Add that.")

    def classifier(self, options: EmbeddingOptions | None = None) -> Any:
        if self.name == "auto":
            return FewLabelClassifier()
        if self.name == "cospace":
            chosen = {"max_rounds": self.rounds, "trained_share": self.trained_share}
            tuned = DeepCoSpace.embedding_as(options or EmbeddingOptions())
            tuned.set_params(**{name: value for name, value in chosen.items() if value is not None})
            tuned.check_parameters()
            return tuned
        published = STHPClassifier() if self.name == "sthp" else HPClassifier()
        return Calibrated(published, ManifoldAdapter() if self.adapt else None)


def learn(
    classifier: Any,
    method: str,
    source: Source,
    embedded: Embeddings,
    given: GivenLabels,
    progress: Progress = SILENT,
) -> Result:
    names = embedded.file_names
    classes, y = encode(given, names)
    require_two_labelled_classes(classes)
    model_led = np.array([given.picked.get(name) == Picked.REVIEWED for name in names])
    fitted = np.arange(len(names))
    if isinstance(classifier, DeepCoSpace):
        classifier.fit([source.path / name for name in names], y, model_led, progress)
        embedded = replace(embedded, vectors=classifier.vectors_, recipe=classifier.recipe_)
    elif len(names) <= MAX_FITTED_ROWS:
        progress.advance("Learning")
        classifier.fit(embedded.vectors, y, model_led)
    else:
        progress.advance("Learning from a sample")
        sample = np.random.default_rng(0).choice(len(names), MAX_FITTED_ROWS, replace=False)
        fitted = np.union1d(sample, np.flatnonzero(y != UNLABELLED))
        classifier.fit(embedded.vectors[fitted], y[fitted], model_led[fitted])

    model = Model(classes, classifier, embedded.recipe)
    answers = Assessment(classifier.label_distributions_, classifier.novelty_, classifier.flags_)
    if len(fitted) < len(names):
        answers = assess_in_blocks(model, embedded.vectors, progress)
        answers.flags[fitted] = classifier.flags_
    progress.advance("Summing up")
    result = Result(
        source.path,
        embedded,
        answers.probabilities,
        answers.novelty,
        answers.flags,
        model,
        given,
        fitted,
    )
    result.summary = summarise(result, method)
    return result


def assess_in_blocks(model: Model, vectors: FloatArray, progress: Progress) -> Assessment:
    """Only the answers are kept, so the vectors may lie on disk."""
    parts = []
    for start in range(0, len(vectors), _ROWS_PER_BLOCK):
        progress.advance("Labelling", start, len(vectors))
        parts.append(model.assess(vectors[start : start + _ROWS_PER_BLOCK]))
    return Assessment(*map(np.concatenate, zip(*parts, strict=True)))
