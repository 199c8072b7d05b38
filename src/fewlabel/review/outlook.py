"""What the model makes of the pool and the answers so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.calibration.estimates import measure_on
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.labels import UNLABELLED
from fewlabel.manifold.classifier import FewLabelClassifier
from fewlabel.manifold.pool import Pool
from fewlabel.manifold.suggestions import choose, doubt_from
from fewlabel.workflow.inputs import encode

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
    pool: Pool, images: IntArray, names: list[str], given: GivenLabels, skipped: set[str], turn: int
) -> Outlook:
    classes, y = encode(given, names)
    outlook, doubt = Outlook(images, classes=classes), np.ones(len(y), np.float32)
    is_open = np.array([name not in given.labels for name in names])
    if len(classes) > 1:
        picked = np.array([given.picked.get(name, "") for name in names], object)
        model = FewLabelClassifier.on(pool).relabel(y, picked == Picked.REVIEWED)
        chances, held_out = model.label_distributions_, model.held_out_
        outlook.answers, outlook.confidence = chances.argmax(axis=1), chances.max(axis=1)
        outlook.flags, outlook.find_groups = model.flags_, model.new_groups
        outlook.expected = float(outlook.confidence[is_open].mean()) if is_open.any() else None
        counts = np.bincount(outlook.answers[is_open], minlength=len(classes))
        outlook.predicted_counts = dict(zip(classes, counts.tolist(), strict=True))
        measured = measure_on(held_out, picked[held_out.rows] == Picked.RANDOM, _MIN_SPOT_CHECKS)
        outlook.measured = measured._asdict() if measured else None
        doubt = doubt_from(pool, model.first_weights_)
    is_open &= [name not in skipped for name in names]
    chosen = choose(pool, y, doubt, np.flatnonzero(is_open & (y == UNLABELLED)), QUEUE_LENGTH, turn)
    outlook.suggested = images[chosen].tolist()
    return outlook
