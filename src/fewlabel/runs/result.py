"""What a run found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks, squared_lengths
from fewlabel.calibration.discovery import NO_GROUP, groups_beside
from fewlabel.calibration.held_out import HeldOut
from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.estimates.estimate import Estimate
from fewlabel.estimates.evidence import Evidence
from fewlabel.files.given import GivenLabels
from fewlabel.files.images import Rendering
from fewlabel.files.kinds import looks_like_image
from fewlabel.files.label_table import GIVEN, PREDICTED, TAKEN
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.classifier import Calibration
from fewlabel.inference.model import Model
from fewlabel.report.pictures import heat_address, thumbnail_address
from fewlabel.report.wording import weakest_first
from fewlabel.runs.copies import find_originals
from fewlabel.runs.explanations import Explanation, explain
from fewlabel.runs.source import Source
from fewlabel.runs.teachers import Teachers

if TYPE_CHECKING:
    from fewlabel.methods.prototypes.forest import Forest
    from fewlabel.runs.clearing import Clearance

_CLASSES_IN_NOTEBOOK, _PICTURES_IN_NOTEBOOK = 25, 4


@dataclass(repr=False)
class Result:
    """The answers of `label` or `predict`. Arrays have one entry per name in `file_names`.

    Attributes
    ----------
    images : Path
        The folder or vectors file.
    file_names : list of str
    probabilities : ndarray of shape (n_images, n_classes)
    novelty : ndarray of shape (n_images,)
        How unlike every labelled image each one is. Above 1 it is flagged.
    flags : ndarray of shape (n_images,)
        "", "unsure", "novel" or "suspect".
    skipped : dict
        The reason for each file that could not be read.
    model : Model
    cleared : ndarray of shape (n_images,)
        Which may be dropped unseen. With 90% confidence, at most `max_missed` of all images of
        other classes are among them. All False where the run has no `clear`.
    summary : dict
        What `summary.json` holds.
    """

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
    held_out: HeldOut | None = None
    """The answers for labelled images when they were left out. None for `predict`."""
    forest: "Forest | None" = None
    history: dict[str, IntArray] = field(default_factory=dict)
    """What the method tells of each fitted row: see `Method.explain`."""
    n_renamings: int = 0
    """How many times the run's classes had been renamed before the fit."""
    device: str = Device.AUTO
    """Where a search by words runs."""
    times: list[str] = field(default_factory=list)
    """When each image was taken, in ISO 8601, or ""."""
    evidence: Evidence | None = None
    """None where the model knows no probabilities."""
    clearance: "Clearance | None" = None
    cleared: BoolArray = field(init=False)
    summary: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.cleared = np.zeros(len(self.file_names), bool)

    @property
    def accuracy(self) -> Estimate | None:
        """The share of predicted images that are right. None with none, or with one class."""
        return self.evidence.accuracy if self.evidence else None

    @property
    def counts(self) -> dict[str, Estimate]:
        """The images of each class, given ones included, corrected for the model's errors."""
        return self.evidence.per_class(self.evidence.overall.counts) if self.evidence else {}

    @property
    def recall(self) -> dict[str, Estimate]:
        """The share of each class's images that have its label, given ones included."""
        return self.evidence.per_class(self.evidence.overall.recall) if self.evidence else {}

    @property
    def precision(self) -> dict[str, Estimate]:
        """The share of each label's images that are of its class, given ones included."""
        return self.evidence.per_class(self.evidence.overall.precision) if self.evidence else {}

    @cached_property
    def originals(self) -> IntArray:
        """Per image, the row of the first image that shows the same picture, or -1."""
        return find_originals(self.source, self.embedded)

    def explain(self, file_name: str) -> Explanation:
        """Why an image got its label."""
        return explain(self, [self._row(file_name)])[0]

    def where(self, file_name: str) -> FloatArray:
        """A 2-D array over the whole upright frame: how much each place speaks for its label.

        For the background class it shows the strongest evidence for any other, and with one class,
        oddness.
        """
        from fewlabel.runs.heat import heat_map

        return heat_map(self, self._row(file_name))

    def similar(self, file_name: str, n: int = 10) -> list[str]:
        """The names of the `n` images that are most like this one, as the method sees them.

        In place of a name, a phrase such as "a fox at night" searches by words.
        """
        if file_name not in self.file_names and not looks_like_image(file_name):
            from fewlabel.runs.words import search

            recipe = self.embedded.recipe
            options = EmbeddingOptions(
                device=self.device, **vars(recipe.rendering) if recipe else {}
            )
            rows = search(file_name, n, self.source, self.embedded, options)
            return [self.file_names[row] for row in rows]
        row, everything = self._row(file_name), np.arange(len(self.file_names))
        own = self.positions([row])
        parts = (everything[block] for block in blocks(len(everything), own.shape[1]))
        distances = np.concatenate([squared_lengths(self.positions(p) - own) for p in parts])
        order = np.argsort(distances, kind="stable")
        return [self.file_names[other] for other in order[order != row][:n]]

    def _row(self, file_name: str) -> int:
        if file_name not in self.file_names:
            raise FewLabelError(f'No image is named "{file_name}". See `file_names`.')
        return self.file_names.index(file_name)

    def positions(self, rows: Sequence[int] | IntArray) -> FloatArray:
        """Where rows lie as the method sees them."""
        numbers, n = np.asarray(rows, int), len(self.file_names)
        vectors = self.embedded.vectors[numbers.clip(max=n - 1)]
        if (absent := numbers >= n).any():
            vectors[absent] = self.teachers.vectors[numbers[absent] - n]
        return self.model.classifier.positions(vectors)

    def vectors_of(self, rows: IntArray | slice) -> FloatArray:
        focus, embedded = self.model.focus, self.embedded.vectors[rows]
        if focus is None:
            return embedded
        return np.concatenate([focus.transform(embedded[b]) for b in blocks(*embedded.shape)])

    def thumbnail(self, file_name: str) -> str | None:
        """A small picture as a `data:` address, with its heat map if the model sees patches.

        None where the run was made from vectors.
        """
        rendering = self.model.recipe.rendering if self.model.recipe else Rendering()
        if path := self.teachers.path_of(file_name):
            return thumbnail_address(path, rendering)
        if not self.source.has_pictures or file_name not in self.source.rows:
            return None
        image = self.source.find(file_name)
        if self.model.focus and file_name not in self.skipped:
            return heat_address(image, rendering, *self.heat_in_range(file_name))
        return thumbnail_address(image, rendering)

    def heat_in_range(self, file_name: str) -> tuple[FloatArray, float, float]:
        """`where`, and the values to draw as cool and as hot."""
        heat = self.where(file_name)
        own = float(np.quantile(heat, 0.6)), float(heat.max())
        return heat, *(self._heat_range if self.model.focus else own)

    @cached_property
    def _heat_range(self) -> tuple[float, float]:
        """One scale for all images, so that a plain one stays cool."""
        names = self.file_names[:: 1 + len(self.file_names) // 100]
        maps = np.array([self.where(name) for name in names])
        return float(np.quantile(maps, 0.95)), float(np.quantile(maps.max(axis=(1, 2)), 0.85))

    def to_pandas(self) -> Any:
        """A DataFrame with a row per image: the columns of `labels.csv`, and `novelty`."""
        try:
            import pandas as pd
        except ImportError:
            raise FewLabelError("to_pandas needs pandas: pip install pandas") from None
        columns = {
            "file_name": self.file_names,
            "label": self.labels,
            "source": np.where(self.is_given, GIVEN, PREDICTED),
            "predicted": self.predicted,
            "confidence": self.confidence,
            "flag": self.flags,
            "new_group": pd.arrays.IntegerArray(self.groups + 1, mask=self.groups < 0),
            "duplicate_of": [self.file_names[row] if row >= 0 else "" for row in self.originals],
            "cleared": self.cleared,
            "novelty": self.novelty,
        }
        return pd.DataFrame(columns | ({TAKEN: self.times} if any(self.times) else {}))

    @property
    def sample(self) -> "Result":
        """The rows that are in memory: all, unless the pool lies in shards."""
        return self

    @property
    def images(self) -> Path:
        return self.source.path

    def _repr_html_(self) -> str:
        from fewlabel.report.rendering import render

        pictures = {}
        for name in weakest_first(self.summary)[:_CLASSES_IN_NOTEBOOK]:
            rows = self.members(name, given=False)
            rows = rows[np.argsort(-self.confidence[rows])[:_PICTURES_IN_NOTEBOOK]]
            pictures[name] = list(filter(None, (self.thumbnail(self.file_names[r]) for r in rows)))
        return render("result.html", summary=self.summary, pictures=pictures)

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
        if not isinstance(calibration := self.model.classifier.calibration, Calibration):
            return np.full(len(self.file_names), NO_GROUP)
        known = self.held_out.rows if self.held_out else np.empty(0, int)
        known = np.union1d(
            known[known < len(self.file_names)], self.model.background_among(self.probabilities)
        )
        return groups_beside(calibration, self.novelty, known, self.positions)

    def __repr__(self) -> str:
        return f"<Result: {len(self.file_names)} images in {len(self.classes)} classes>"

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @cached_property
    def predicted(self) -> NDArray[Any]:
        """The model's own answer."""
        return self.model.decision.labels(self.probabilities)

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
        return given | (self.model.decision.chosen(self.probabilities) & ~said)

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
