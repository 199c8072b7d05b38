"""What the model makes of the pool and the answers so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.calibration.estimates import measure_on
from fewlabel.files.given import GivenLabels
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.manifold.suggestions import choose, doubt_from
from fewlabel.methods.regions.classifier import classifier_on
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.runs.learning import encode, model_led_among
from fewlabel.runs.summary import drawn_at_random
from fewlabel.runs.teachers import Teachers

QUEUE_LENGTH = 8
_MIN_SPOT_CHECKS = 5


@dataclass
class Outlook:
    """Arrays have an entry per image of the pool; `images` holds those images' numbers."""

    images: IntArray = field(default_factory=lambda: np.empty(0, int))
    suggested: list[int] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    answers: IntArray = field(default_factory=lambda: np.empty(0, int))
    confidence: FloatArray = field(default_factory=lambda: np.empty(0))
    flags: Any = None
    groups: IntArray = field(default_factory=lambda: np.empty(0, int))
    find_groups: Callable[[], IntArray] = lambda: np.empty(0, int)
    """Left to the caller, since it takes as long as the rest, and the next image need not wait."""
    expected: float | None = None
    measured: dict[str, float] | None = None
    predicted_counts: dict[str, int] = field(default_factory=dict)

    def guess(self, image: int) -> dict[str, Any]:
        row = int(np.searchsorted(self.images, image))
        if row >= len(self.answers) or self.images[row] != image:
            return {}
        label, confidence = self.classes[self.answers[row]], float(self.confidence[row])
        return {"guess": label, "confidence": confidence, "flag": self.flags[row]}


def look_out(
    pool: Pool,
    images: IntArray,
    names: list[str],
    given: GivenLabels,
    teachers: Teachers,
    skipped: set[str],
    subjects: Subjects | None,
) -> Outlook:
    """The pool's rows are those of `names`, and then the teachers'."""
    classes, y = encode(given, names, teachers)
    outlook, doubt, n = Outlook(images, classes=classes), np.ones(len(y), np.float32), len(names)
    is_open = np.array([name not in given.labels for name in names])
    if len(classes) > 1:
        model = classifier_on(pool, subjects).relabel(y, model_led_among(given, names, teachers))
        chances, held_out = model.label_distributions_[:n], model.held_out_
        outlook.answers, outlook.confidence = chances.argmax(axis=1), chances.max(axis=1)
        outlook.flags, outlook.find_groups = model.flags_, lambda: model.new_groups()[:n]
        outlook.expected = float(outlook.confidence[is_open].mean()) if is_open.any() else None
        counts = np.bincount(outlook.answers[is_open], minlength=len(classes))
        outlook.predicted_counts = dict(zip(classes, counts.tolist(), strict=True))
        measured = measure_on(held_out, drawn_at_random(given, names, held_out), _MIN_SPOT_CHECKS)
        outlook.measured = measured._asdict() if measured else None
        doubt = doubt_from(pool, model.first_weights_)
    is_open &= [name not in skipped for name in names]
    chosen = choose(pool, y, doubt, np.flatnonzero(is_open), QUEUE_LENGTH, len(given.labels))
    outlook.suggested = images[chosen].tolist()
    return outlook
