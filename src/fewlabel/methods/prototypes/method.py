"""HP and STHP behind the methods' protocol."""

from dataclasses import dataclass

from sklearn.base import clone

from fewlabel.arrays import IntArray
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.methods.manifold.adapter import ManifoldAdapter
from fewlabel.methods.protocol import Fit, Lesson
from fewlabel.methods.prototypes.hp import HPClassifier


@dataclass
class Prototypes:
    name: str
    published: HPClassifier
    adapt: bool
    needs_pixels, fewest_classes = False, 2

    def fit(self, lesson: Lesson) -> Fit:
        classifier = Calibrated(self.published, ManifoldAdapter() if self.adapt else None)
        classifier.fit(lesson.vectors, lesson.codes, lesson.model_led)
        trace = classifier.classifier_.trace_
        return Fit(
            classifier.as_transduction(),
            lesson.vectors,
            lesson.recipe,
            forest=classifier.classifier_.forest_,
            history={"condition": trace.condition, "layer": trace.layer, "cycle": trace.cycle},
        )

    def guess(self, lesson: Lesson) -> IntArray:
        rows = lesson.pool().adapted() if self.adapt else lesson.vectors
        return clone(self.published).fit(rows, lesson.codes).transduction_
