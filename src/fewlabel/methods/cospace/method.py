"""Deep Co-Space behind the methods' protocol."""

from dataclasses import dataclass

from sklearn.base import clone

from fewlabel.arrays import IntArray
from fewlabel.methods.cospace.estimator import DeepCoSpace
from fewlabel.methods.protocol import Fit, Lesson


@dataclass
class FineTuning:
    untrained: DeepCoSpace
    name, needs_pixels = "cospace", True
    fewest_classes = 2

    def fit(self, lesson: Lesson) -> Fit:
        classifier = clone(self.untrained).set_params(checkpoint=lesson.checkpoint)
        classifier.fit(lesson.images, lesson.codes, lesson.model_led, lesson.progress)
        return Fit(
            classifier.as_transduction(),
            classifier.vectors_,
            classifier.recipe_,
            history={"round": classifier.mined_rounds_},
        )

    def guess(self, lesson: Lesson) -> IntArray:
        return self.fit(lesson).found.codes
