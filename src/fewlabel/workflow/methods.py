"""The methods that a run can use, and learning with one of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.calibration.wrapper import Calibrated
from fewlabel.cospace.estimator import DeepCoSpace
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.vectors import Embeddings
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
            tuned = DeepCoSpace(**vars(options or EmbeddingOptions()))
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
    if isinstance(classifier, DeepCoSpace):
        classifier.fit([source.path / name for name in names], y, model_led, progress)
        embedded = replace(embedded, vectors=classifier.vectors_, recipe=classifier.recipe_)
    else:
        progress.advance("Learning")
        classifier.fit(embedded.vectors, y, model_led)
    answers = classifier.label_distributions_, classifier.novelty_, classifier.flags_
    model = Model(classes, classifier, embedded.recipe)
    result = Result(source.path, embedded, *answers, model, given, is_of_fitted_rows=True)
    result.summary = summarise(result, method)
    return result
