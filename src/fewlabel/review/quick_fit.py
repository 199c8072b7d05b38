"""What the model makes of the answers so far, as quickly as that can be known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray, squared_lengths
from fewlabel.files.given import GivenLabels
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.decision import Decision
from fewlabel.inference.geometry import split
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.manifold.suggestions import choose
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.methods.regions.view import View
from fewlabel.runs.learning import encode, model_led_among
from fewlabel.runs.tasks import task_for
from fewlabel.runs.teachers import Teachers

QUEUE_LENGTH = 8
_SKETCH_WIDTH, _SHORTLIST = 64, 600


@dataclass
class EmbeddedSoFar:
    """The images that are embedded so far. The pool's rows are theirs, and then the teachers'."""

    pool: Pool
    images: IntArray
    embedded: Embeddings
    teachers: Teachers
    subjects: Subjects | None
    view: View
    n_labels: int

    def row_of(self, image: int) -> int | None:
        row = int(np.searchsorted(self.images, image))
        return row if row < len(self.images) and self.images[row] == image else None

    def nearest(self, row: int, among: IntArray) -> IntArray:
        """`among`, the most like `row` first. Past a shortlist the order is a rough one."""
        squares, sketches = self._sketches
        rough = among[np.argsort((squares - 2 * sketches @ sketches[row])[among], kind="stable")]
        plain = split(self.pool.views_of(np.r_[row, rough[:_SHORTLIST]]))[2]
        order = np.argsort(squared_lengths(plain[1:] - plain[0]), kind="stable")
        return np.r_[rough[order], rough[_SHORTLIST:]]

    @cached_property
    def _sketches(self) -> tuple[FloatArray, FloatArray]:
        """The plain view's first columns, which are the pool's main directions."""
        sketches = split(self.pool.views)[2][:, :_SKETCH_WIDTH].astype(np.float32)
        return squared_lengths(sketches), sketches


@dataclass
class QuickFit:
    """Arrays have a row per image of `EmbeddedSoFar`; `images` holds those images' numbers."""

    images: IntArray = field(default_factory=lambda: np.empty(0, int))
    suggested: list[int] = field(default_factory=list)
    decision: Decision = field(default_factory=lambda: Decision([]))
    probabilities: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    chosen: BoolArray = field(default_factory=lambda: np.empty((0, 0), bool))
    confidence: FloatArray = field(default_factory=lambda: np.empty(0))
    flags: Any = field(default_factory=lambda: np.empty(0, object))
    groups: IntArray = field(default_factory=lambda: np.empty(0, int))
    find_groups: Callable[[], IntArray] = lambda: np.empty(0, int)
    """Left to the caller, since it takes as long as the rest, and the next image need not wait."""
    predicted_counts: dict[str, int] = field(default_factory=dict)
    version: int = -1
    epoch: int = 0

    def guess(self, image: int, of: str | None = None) -> dict[str, Any]:
        """With `of`, the confidence is in that class or tag."""
        row, classes = int(np.searchsorted(self.images, image)), self.decision.classes
        if row >= len(self.chosen) or self.images[row] != image:
            return {}
        [label], chances = self.decision.labels(self.probabilities[[row]]), self.probabilities[row]
        confidence = chances[classes.index(of)] if of in classes else self.confidence[row]
        return {"guess": label, "confidence": float(confidence), "flag": self.flags[row]}

    def members(self, name: str) -> tuple[IntArray, FloatArray]:
        """The rows that it gives this class or tag, and how sure it is of each."""
        if name not in self.decision.classes:
            return np.empty(0, int), np.empty(0)
        rows = np.flatnonzero(self.chosen[:, (column := self.decision.classes.index(name))])
        return rows, self.probabilities[rows, column]


def fit_quickly(
    so_far: EmbeddedSoFar, given: GivenLabels, teachers: Teachers, resting: set[str]
) -> QuickFit:
    """`resting` images were skipped lately, and are asked for only when no other is left."""
    pool, names, n = so_far.pool, so_far.embedded.file_names, len(so_far.images)
    labels, y = encode(given, names, teachers)
    quick_fit, doubt = QuickFit(so_far.images), np.ones(len(y), np.float32)
    is_open = np.array([name not in given.labels for name in names])
    if (task := task_for(given.scheme, labels, teachers.hints(labels))).can_guess():
        guesses = task.guess(pool, so_far.subjects, y, model_led_among(given, names, teachers))
        decision, chances, doubt = (
            guesses.decision,
            guesses.assessed.probabilities[:n],
            guesses.doubt,
        )
        quick_fit.decision, quick_fit.probabilities = decision, chances
        quick_fit.chosen, quick_fit.confidence = (
            decision.chosen(chances),
            decision.confidence(chances),
        )
        quick_fit.flags, quick_fit.find_groups = (
            guesses.assessed.flags[:n],
            lambda: guesses.find_groups()[:n],
        )
        counts = quick_fit.chosen[is_open].sum(axis=0).tolist()
        quick_fit.predicted_counts = dict(zip(decision.classes, counts, strict=True))
    is_fresh = is_open & [name not in resting for name in names] if resting else is_open
    rows = np.flatnonzero(is_fresh if is_fresh.any() else is_open)
    rng = np.random.RandomState(len(given.labels) + len(resting))
    chosen = choose(pool, y, doubt, rows, QUEUE_LENGTH, rng)
    quick_fit.suggested = so_far.images[chosen].tolist()
    return quick_fit
