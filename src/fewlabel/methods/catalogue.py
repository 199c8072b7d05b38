"""Each method behind the one protocol, and the choice among them by name."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from fewlabel.arrays import IntArray
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.methods.cospace.estimator import DeepCoSpace
from fewlabel.methods.manifold.adapter import ManifoldAdapter
from fewlabel.methods.one_class import OneClass
from fewlabel.methods.protocol import Fit, Lesson, Method
from fewlabel.methods.prototypes.hp import HPClassifier
from fewlabel.methods.prototypes.sthp import STHPClassifier
from fewlabel.methods.words.classifier import classifier_with


class Default:
    name, needs_pixels = "auto", False
    fewest_classes = 1

    def fit(self, lesson: Lesson) -> Fit:
        if lesson.codes.max() == 0 and not lesson.hints:
            alone = OneClass().fit(lesson.vectors, lesson.codes, lesson.subjects)
            return Fit(alone, lesson.vectors, lesson.recipe)
        classifier = classifier_with(lesson.hints, lesson.pool(), lesson.subjects)
        return Fit(
            classifier.relabel(lesson.codes, lesson.model_led), lesson.vectors, lesson.recipe
        )

    def guess(self, lesson: Lesson) -> IntArray:
        return self.fit(lesson).classifier.transduction_

    def explain(self, fit: Fit) -> dict[str, IntArray]:
        return {}


@dataclass
class Prototypes:
    name: str
    published: HPClassifier
    adapt: bool
    needs_pixels, fewest_classes = False, 2

    def fit(self, lesson: Lesson) -> Fit:
        classifier = Calibrated(self.published, ManifoldAdapter() if self.adapt else None)
        classifier.fit(lesson.vectors, lesson.codes, lesson.model_led)
        return Fit(classifier, lesson.vectors, lesson.recipe, classifier.classifier_.forest_)

    def guess(self, lesson: Lesson) -> IntArray:
        rows = lesson.pool().adapted() if self.adapt else lesson.vectors
        return clone(self.published).fit(rows, lesson.codes).transduction_

    def explain(self, fit: Fit) -> dict[str, IntArray]:
        trace = fit.classifier.classifier_.trace_
        return {"condition": trace.condition, "layer": trace.layer, "cycle": trace.cycle}


@dataclass
class FineTuning:
    untrained: DeepCoSpace
    name, needs_pixels = "cospace", True
    fewest_classes = 2

    def fit(self, lesson: Lesson) -> Fit:
        classifier = clone(self.untrained).set_params(checkpoint=lesson.checkpoint)
        classifier.fit(lesson.images, lesson.codes, lesson.model_led, lesson.progress)
        return Fit(classifier, classifier.vectors_, classifier.recipe_)

    def guess(self, lesson: Lesson) -> IntArray:
        return self.fit(lesson).classifier.transduction_

    def explain(self, fit: Fit) -> dict[str, IntArray]:
        return {"round": fit.classifier.mined_rounds_}


def method_named(
    name: str,
    embedding: EmbeddingOptions,
    adapt: bool = True,
    rounds: int | None = None,
    trained_share: float | None = None,
) -> Method:
    """`name` is one of `METHODS`."""
    if name == "auto":
        return Default()
    if name == "cospace":
        chosen: dict[str, Any] = {"max_rounds": rounds, "trained_share": trained_share}
        untrained = DeepCoSpace.embedding_as(embedding)
        untrained.set_params(**{key: value for key, value in chosen.items() if value is not None})
        untrained.check_parameters()
        return FineTuning(untrained)
    return Prototypes(name, {"sthp": STHPClassifier, "hp": HPClassifier}[name](), adapt)
