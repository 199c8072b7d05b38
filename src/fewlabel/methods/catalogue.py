"""Each method behind the one protocol, and the choice among them by name."""

from typing import Any

from fewlabel.arrays import IntArray
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.methods.one_class import learn_one_class
from fewlabel.methods.protocol import Fit, Lesson, Method
from fewlabel.methods.words.learner import WordLearner, learner_for


class Default:
    name, needs_pixels = "auto", False
    fewest_classes = 1

    def fit(self, lesson: Lesson) -> Fit:
        if lesson.codes.max() == 0 and not lesson.hints:
            found = learn_one_class(lesson.vectors, lesson.codes, lesson.subjects)
            return Fit(found, lesson.vectors, lesson.recipe)
        learner = learner_for(lesson.pool(), lesson.subjects, lesson.hints)
        found = learner.learn(lesson.codes, lesson.model_led)
        words = learner.verdict if isinstance(learner, WordLearner) else None
        return Fit(found, lesson.vectors, lesson.recipe, words=words, pool=learner.pool)

    def guess(self, lesson: Lesson) -> IntArray:
        return self.fit(lesson).found.codes


def method_named(
    name: str,
    embedding: EmbeddingOptions,
    adapt: bool = True,
    rounds: int | None = None,
    trained_share: float | None = None,
) -> Method:
    """`name` is one of `METHODS`. All but the default import scikit-learn, and so do it late."""
    if name == "auto":
        return Default()
    if name == "cospace":
        from fewlabel.methods.cospace.estimator import DeepCoSpace
        from fewlabel.methods.cospace.method import FineTuning

        chosen: dict[str, Any] = {"max_rounds": rounds, "trained_share": trained_share}
        untrained = DeepCoSpace.embedding_as(embedding)
        untrained.set_params(**{key: value for key, value in chosen.items() if value is not None})
        untrained.check_parameters()
        return FineTuning(untrained)
    from fewlabel.methods.prototypes.hp import HPClassifier
    from fewlabel.methods.prototypes.method import Prototypes
    from fewlabel.methods.prototypes.sthp import STHPClassifier

    return Prototypes(name, {"sthp": STHPClassifier, "hp": HPClassifier}[name](), adapt)
