"""What `label`, `review` and `evaluate` ask of a method, whichever it is."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.calibration.transduction import Transduction
from fewlabel.files.images import AnyImage
from fewlabel.files.vectors import Recipe
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.prototypes.forest import Forest
from fewlabel.methods.regions.focusing import Subjects
from fewlabel.methods.regions.view import View
from fewlabel.methods.words.hints import Hints, seeded
from fewlabel.methods.words.learner import Verdict
from fewlabel.progress import SILENT, Progress


@dataclass
class Lesson:
    """What there is to learn from. Arrays have a row per image."""

    vectors: FloatArray
    """With no columns, for a method that needs pixels."""
    codes: IntArray
    model_led: IntArray | None = None
    events: IntArray | None = None
    """See `Pool`."""
    images: Sequence[AnyImage] = ()
    recipe: Recipe | None = None
    subjects: Subjects | None = None
    """Where the vectors are focused on one."""
    view: View | None = None
    """The images in fine detail, where `vectors` are of whole frames."""
    hints: Hints | None = None
    """Where classes have words. Such a class needs no row in `codes`."""
    checkpoint: Path | None = None
    progress: Progress = SILENT
    spared_seconds: float = field(default=0, init=False)
    """What methods did not spend, since another had learned the pool's shape before them."""
    _focused: "tuple[Lesson, float] | None" = field(default=None, init=False)
    _learned: tuple[Pool, float] | None = field(default=None, init=False)

    def focused(self) -> "Lesson":
        """With vectors focused by these labels, where there is a `view`. It is made once."""
        if self.view is None:
            return self
        if self._focused is None:
            start, (vectors, subjects, _) = time.perf_counter(), self.view.focused_by(self.codes)
            lesson = replace(self, vectors=vectors, subjects=subjects, view=None)
            lesson.pool()
            self._focused = lesson, time.perf_counter() - start
        else:
            self.spared_seconds += self._focused[1]
        return self._focused[0]

    def pool(self) -> Pool:
        if self._learned is None:
            start = time.perf_counter()
            self._learned = (
                Pool.of(self.vectors, seeded(self.codes, self.hints), self.events),
                time.perf_counter() - start,
            )
        else:
            self.spared_seconds += self._learned[1]
        return self._learned[0]


class Fit(NamedTuple):
    found: Transduction
    vectors: FloatArray
    recipe: Recipe | None
    """The lesson's, unless the method makes its own vectors."""
    forest: Forest | None = None
    history: Mapping[str, IntArray] = {}
    """How each fitted row got its label, by `Explanation`'s attributes. 0 or less is none."""
    words: Verdict | None = None
    pool: Pool | None = None
    """It spares placing the fitted rows again."""


class Method(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def needs_pixels(self) -> bool:
        """Whether it reads the lesson's `images`, and not its `vectors`."""

    @property
    def fewest_classes(self) -> int: ...

    def fit(self, lesson: Lesson) -> Fit: ...

    def guess(self, lesson: Lesson) -> IntArray:
        """The class that `fit` gives each row, without the work of saying how sure it is."""
