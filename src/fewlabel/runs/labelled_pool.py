"""A pool with a model's answer for each image. Explanations and heat maps are made from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks
from fewlabel.calibration.discovery import groups_beside
from fewlabel.calibration.leave_one_out import LeaveOneOut
from fewlabel.errors import FewLabelError
from fewlabel.files.given import GivenLabels
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.classifier import Assessment
from fewlabel.inference.model import Model
from fewlabel.runs.copies import find_originals
from fewlabel.runs.source import Source
from fewlabel.runs.teachers import Teachers

if TYPE_CHECKING:
    from fewlabel.methods.manifold.pool import Pool
    from fewlabel.methods.prototypes.forest import Forest


@dataclass(repr=False)
class LabelledPool:
    """`Result` describes the attributes."""

    source: Source
    embedded: Embeddings
    probabilities: FloatArray
    novelty: FloatArray
    flags: NDArray[Any]
    model: Model
    given: GivenLabels = field(default_factory=GivenLabels)
    fitted_rows: IntArray | None = None
    """The rows that the model was fitted on, in order. None for `predict`."""
    teachers: Teachers = field(default_factory=Teachers)
    """Labelled pictures that are not among the images. Their rows follow the images' own."""
    leave_one_out: LeaveOneOut | None = None
    """The answers for labelled images when they were left out. None for `predict`."""
    fitted_pool: "Pool | None" = None
    """With a row for each of `fitted_rows`."""
    forest: "Forest | None" = None
    history: Mapping[str, IntArray] = field(default_factory=dict)
    """What the method tells of each fitted row: see `Fit.history`."""

    @cached_property
    def originals(self) -> IntArray:
        """Per image, the row of the first image that shows the same picture, or -1."""
        return find_originals(self.source, self.embedded)

    def row_of(self, file_name: str) -> int:
        if file_name not in self.file_names:
            raise FewLabelError(f'No image is named "{file_name}". See `file_names`.')
        return self.file_names.index(file_name)

    def positions(self, rows: Sequence[int] | IntArray) -> FloatArray:
        """Where rows lie as the method sees them."""
        numbers, n = np.asarray(rows, int), len(self.file_names)
        if self.fitted_pool and (fitted := self.fitted_rows) is not None:
            places = np.searchsorted(fitted, numbers).clip(max=len(fitted) - 1)
            if (fitted[places] == numbers).all():
                return self.fitted_pool.positions_of(places)
        vectors = self.embedded.vectors[numbers.clip(max=n - 1)]
        if (absent := numbers >= n).any():
            vectors[absent] = self.teachers.vectors[numbers[absent] - n]
        return self.model.classifier.positions(vectors)

    def vectors_of(self, rows: IntArray | slice) -> FloatArray:
        focus, embedded = self.model.focus, self.embedded.vectors[rows]
        if focus is None:
            return embedded
        return np.concatenate([focus.transform(embedded[b]) for b in blocks(*embedded.shape)])

    @property
    def images(self) -> Path:
        return self.source.path

    @property
    def file_names(self) -> list[str]:
        return self.embedded.file_names

    @cached_property
    def vectors(self) -> FloatArray:
        """Those that the method learned from: of whole frames, or focused on their subjects."""
        return self.vectors_of(slice(None))

    @property
    def skipped(self) -> dict[str, str]:
        return self.embedded.skipped

    @cached_property
    def groups(self) -> IntArray:
        """Per image, its group of images that are unlike every labelled class, from 0, or -1."""
        known = self.leave_one_out.rows if self.leave_one_out else np.empty(0, int)
        return groups_beside(
            self.model.classifier,
            Assessment(self.probabilities, self.novelty, self.flags),
            known[known < len(self.file_names)],
            self.positions,
        )

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @cached_property
    def predicted(self) -> NDArray[Any]:
        """The model's own answer."""
        return self.model.decision.labels(self.probabilities, self.novelty)

    @cached_property
    def confidence(self) -> FloatArray:
        """The probability that `predicted` is right, or for tags that its least certain one is.

        NaN where the model is not calibrated.
        """
        confidence = self.model.decision.confidence(self.probabilities)
        return confidence * (1 if self.model.is_calibrated else np.nan)

    @cached_property
    def membership(self) -> BoolArray:
        """Shape (n_images, n_classes): each image's class or tags, given or else predicted."""
        given, said = self._said
        chosen = self.model.decision.chosen(self.probabilities)
        if self.model.decision.ranks_by_oddness:
            chosen &= self.novelty[:, None] <= 1
        return given | (chosen & ~said)

    @cached_property
    def _said(self) -> tuple[BoolArray, BoolArray]:
        given, said = np.zeros((2, *self.probabilities.shape), bool)
        decision, columns = self.model.decision, {name: i for i, name in enumerate(self.classes)}
        for row in np.flatnonzero(self.is_given):
            named = decision.scheme.classes_in(self.labels[row])
            given[row, [columns[name] for name in named if name in columns]] = said[row] = True
            said[row, [columns[name] for name in decision.left_open(self.labels[row])]] = False
        return given, said

    def members(self, name: str, *, given: bool) -> IntArray:
        """The rows that have this class or tag from a person, or else from the model."""
        column = self.classes.index(name)
        return np.flatnonzero(self.membership[:, column] & (self._said[1][:, column] == given))

    @cached_property
    def is_given(self) -> BoolArray:
        return np.array([name in self.given.labels for name in self.file_names])

    @cached_property
    def labels(self) -> NDArray[Any]:
        """The given label, else the predicted one."""
        return np.array(
            list(map(self.given.labels.get, self.file_names, self.predicted, strict=True)), object
        )
