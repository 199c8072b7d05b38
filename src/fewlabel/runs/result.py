"""What a run found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, blocks, squared_lengths
from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.estimates.estimate import Estimate
from fewlabel.estimates.evidence import Evidence
from fewlabel.files.kinds import looks_like_image
from fewlabel.files.label_table import GIVEN, PREDICTED, TAKEN
from fewlabel.report.wording import weakest_first
from fewlabel.runs.explanations import Explanation, explain
from fewlabel.runs.heat import heat_maps
from fewlabel.runs.labelled_pool import LabelledPool
from fewlabel.runs.thumbnails import Thumbnails

if TYPE_CHECKING:
    from fewlabel.runs.clearing import Clearance

_CLASSES_IN_NOTEBOOK, _PICTURES_IN_NOTEBOOK = 25, 4


@dataclass(repr=False)
class Result(LabelledPool):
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

    @property
    def tags(self) -> list[list[str]]:
        """Each image's tags as a list, given or else predicted: a column for a dataset."""
        names = np.array(self.classes, object)
        return [names[row].tolist() for row in self.membership]

    def explain(self, file_name: str) -> Explanation:
        """Why an image got its label."""
        return explain(self, [self.row_of(file_name)], self.thumbnails)[0]

    def thumbnail(self, file_name: str) -> str | None:
        """A small picture as a `data:` address, unless the run was made from vectors."""
        return self.thumbnails.address(file_name)

    def where(self, file_name: str) -> FloatArray:
        """A 2-D array over the whole upright frame: how much each place speaks for its label.

        For the background class it shows the strongest evidence for any other, and with one class,
        oddness.
        """
        return next(heat_maps(self, [self.row_of(file_name)]))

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
        row, everything = self.row_of(file_name), np.arange(len(self.file_names))
        own = self.positions([row])
        parts = (everything[block] for block in blocks(len(everything), own.shape[1]))
        distances = np.concatenate([squared_lengths(self.positions(p) - own) for p in parts])
        order = np.argsort(distances, kind="stable")
        return [self.file_names[other] for other in order[order != row][:n]]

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

    def _repr_html_(self) -> str:
        from fewlabel.report.rendering import render

        pictures = {}
        for name in weakest_first(self.summary)[:_CLASSES_IN_NOTEBOOK]:
            rows = self.members(name, given=False)
            rows = rows[np.argsort(-self.confidence[rows])[:_PICTURES_IN_NOTEBOOK]]
            pictures[name] = list(filter(None, (self.thumbnail(self.file_names[r]) for r in rows)))
        return render("result.html", summary=self.summary, pictures=pictures)

    def __repr__(self) -> str:
        return f"<Result: {len(self.file_names)} images in {len(self.classes)} classes>"

    @cached_property
    def thumbnails(self) -> Thumbnails:
        return Thumbnails(self)
