"""What the model makes of the answers so far, as quickly as that can be known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.arrays import FloatArray, IntArray, squared_lengths
from fewlabel.files.given import GivenLabels
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.geometry import split
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.manifold.suggestions import choose, doubt_from
from fewlabel.methods.regions.classifier import classifier_on
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.methods.regions.view import View
from fewlabel.runs.learning import encode, model_led_among
from fewlabel.runs.teachers import Teachers

QUEUE_LENGTH = 8
_SKETCH_WIDTH, _SHORTLIST = 64, 600


@dataclass
class Scene:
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
class Outlook:
    """Arrays have an entry per image of the scene; `images` holds those images' numbers."""

    images: IntArray = field(default_factory=lambda: np.empty(0, int))
    suggested: list[int] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    answers: IntArray = field(default_factory=lambda: np.empty(0, int))
    confidence: FloatArray = field(default_factory=lambda: np.empty(0))
    flags: Any = field(default_factory=lambda: np.empty(0, object))
    groups: IntArray = field(default_factory=lambda: np.empty(0, int))
    find_groups: Callable[[], IntArray] = lambda: np.empty(0, int)
    """Left to the caller, since it takes as long as the rest, and the next image need not wait."""
    predicted_counts: dict[str, int] = field(default_factory=dict)
    version: int = -1
    epoch: int = 0

    def guess(self, image: int) -> dict[str, Any]:
        row = int(np.searchsorted(self.images, image))
        if row >= len(self.answers) or self.images[row] != image:
            return {}
        label, confidence = self.classes[self.answers[row]], float(self.confidence[row])
        return {"guess": label, "confidence": confidence, "flag": self.flags[row]}


def look_out(scene: Scene, given: GivenLabels, teachers: Teachers, resting: set[str]) -> Outlook:
    """`resting` images were skipped lately, and are asked for only when no other is left."""
    pool, names, n = scene.pool, scene.embedded.file_names, len(scene.images)
    classes, y = encode(given, names, teachers)
    outlook, doubt = Outlook(scene.images, classes=classes), np.ones(len(y), np.float32)
    is_open = np.array([name not in given.labels for name in names])
    if len(classes) > 1:
        model_led = model_led_among(given, names, teachers)
        model = classifier_on(pool, scene.subjects).relabel(y, model_led)
        chances = model.label_distributions_[:n]
        outlook.answers, outlook.confidence = chances.argmax(axis=1), chances.max(axis=1)
        outlook.flags, outlook.find_groups = model.flags_[:n], lambda: model.new_groups()[:n]
        counts = np.bincount(outlook.answers[is_open], minlength=len(classes))
        outlook.predicted_counts = dict(zip(classes, counts.tolist(), strict=True))
        doubt = doubt_from(pool, model.first_weights_)
    is_fresh = is_open & [name not in resting for name in names] if resting else is_open
    rows = np.flatnonzero(is_fresh if is_fresh.any() else is_open)
    chosen = choose(pool, y, doubt, rows, QUEUE_LENGTH, len(given.labels) + len(resting))
    outlook.suggested = scene.images[chosen].tolist()
    return outlook
