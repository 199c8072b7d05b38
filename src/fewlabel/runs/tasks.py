"""What a run learns from its labels: one class per image, or tags. Callers need not know which."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.errors import FewLabelError
from fewlabel.files.schemes import ABSENT, TAGS, UNKNOWN, OneOf, marks_in
from fewlabel.inference.classifier import Assessment
from fewlabel.inference.decision import Decision
from fewlabel.inference.model import Model
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.manifold.suggestions import choose, doubt_from, suggest_among
from fewlabel.methods.protocol import Fit, Lesson, Method
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.methods.tags.learning import doubt_about_tags, learn_tags
from fewlabel.methods.words.hints import Hints
from fewlabel.methods.words.learner import learner_for
from fewlabel.runs.clearing import CrossFit
from fewlabel.runs.result import Result


class Guesses(NamedTuple):
    """Arrays have a row per row of the pool."""

    decision: Decision
    assessed: Assessment
    doubt: FloatArray
    find_groups: Callable[[], IntArray]


class Classing:
    """`labels` are the distinct texts of the given labels, and a row's code is its place there."""

    def __init__(self, labels: list[str], hints: Hints | None = None) -> None:
        self.classes, self._hints = labels, hints

    def can_guess(self) -> bool:
        return len(self.classes) > 1

    def fewest_labels(self, chosen: Method) -> int:
        return chosen.fewest_classes

    def method(self, chosen: Method) -> Method:
        return chosen

    def cross_fit(self, result: Result, by_folds: CrossFit) -> CrossFit:
        return by_folds

    def guess(
        self, pool: Pool, subjects: Subjects | None, codes: IntArray, model_led: IntArray
    ) -> Guesses:
        """As quickly as can be, for the page."""
        learner = learner_for(pool, subjects, self._hints)
        found = learner.learn(codes, model_led)
        return Guesses(
            decision=Decision(self.classes),
            assessed=found.assessed,
            doubt=doubt_from(pool, learner.head.first_weights),
            find_groups=lambda: learner.new_groups(found),
        )

    def suggest(self, pool: Pool, codes: IntArray, among: IntArray, n: int) -> IntArray:
        if self._hints:
            doubt = self.guess(pool, None, codes, np.zeros_like(codes)).doubt
            return choose(pool, codes, doubt, among, n, RandomState(0))
        return suggest_among(pool, codes, among, n, RandomState(0))


class Tagging(Classing):
    """It is its own method too, since only it knows the tags behind each code."""

    name, needs_pixels = "auto", False

    def __init__(self, labels: list[str]) -> None:
        self.classes = sorted({tag for label in labels for tag in TAGS.classes_in(label)})
        marks = [[row.get(tag, ABSENT) for tag in self.classes] for row in map(marks_in, labels)]
        # The last row serves the code of the unlabelled, which is -1.
        self._marks = np.array([*marks, [UNKNOWN] * len(self.classes)], np.int8)

    def can_guess(self) -> bool:
        return bool(self.classes) and len(self._marks) > 2

    def fewest_labels(self, chosen: Method) -> int:
        return 2 if self.classes else len(self._marks)

    def method(self, chosen: Method) -> Any:
        if not self.can_guess():
            raise FewLabelError(
                'All tagged images have the same tags. Tag a few that differ, or write "none" for '
                "some with no tag. `fewlabel suggest` helps to find them."
            )
        return self

    def fit(self, lesson: Lesson) -> Fit:
        pool = Pool.of(lesson.vectors, np.minimum(lesson.codes, 0), lesson.events)
        found = learn_tags(pool, self._marks[lesson.codes], lesson.model_led)
        return Fit(found, lesson.vectors, lesson.recipe, pool=pool)

    def cross_fit(self, result: Result, by_folds: CrossFit) -> CrossFit:
        """Each labelled image's answers without its label are known in closed form."""

        def left_out(rows: IntArray, tested: BoolArray, unused: BoolArray) -> FloatArray:
            chances, leave_one_out = result.probabilities[rows], result.leave_one_out
            assert leave_one_out is not None
            _, places, among = np.intersect1d(rows, leave_one_out.rows, return_indices=True)
            chances[places] = leave_one_out.scores[among]
            return chances

        return left_out

    def guess(
        self, pool: Pool, subjects: Subjects | None, codes: IntArray, model_led: IntArray
    ) -> Guesses:
        found = learn_tags(pool, self._marks[codes], model_led)
        return Guesses(
            decision=Model(self.classes, found.classifier, None).decision,
            assessed=found.assessed,
            doubt=doubt_about_tags(found.assessed.probabilities),
            find_groups=lambda: np.full(len(codes), UNLABELLED),
        )

    def suggest(self, pool: Pool, codes: IntArray, among: IntArray, n: int) -> IntArray:
        doubt = np.ones(len(codes), np.float32)
        if self.can_guess():
            doubt = self.guess(pool, None, codes, np.zeros_like(codes)).doubt
        return choose(pool, codes, doubt, among, n, RandomState(0))


def task_for(scheme: OneOf, labels: list[str], hints: Hints | None = None) -> Classing:
    return Tagging(labels) if scheme.has_tags else Classing(labels, hints)
