"""What a run found."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import BoolArray, FloatArray
from fewlabel.files.given import GivenLabels
from fewlabel.models.model import Model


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
    summary : dict
        What `summary.json` holds.
    """

    images: Path
    file_names: list[str]
    probabilities: FloatArray
    novelty: FloatArray
    flags: NDArray[Any]
    skipped: dict[str, str]
    model: Model
    given: GivenLabels = field(default_factory=GivenLabels)
    summary: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Result: {len(self.file_names)} images in {len(self.classes)} classes>"

    @property
    def classes(self) -> list[str]:
        return self.model.classes

    @property
    def predicted(self) -> NDArray[Any]:
        """The model's own answer."""
        return np.array(self.classes, object)[self.probabilities.argmax(axis=1)]

    @property
    def confidence(self) -> FloatArray:
        """The probability that `predicted` is right. NaN where the model is not calibrated."""
        return self.probabilities.max(axis=1) * (1 if self.model.is_calibrated else np.nan)

    @property
    def is_given(self) -> BoolArray:
        return np.array([name in self.given.labels for name in self.file_names])

    @property
    def labels(self) -> NDArray[Any]:
        """The given label, else the predicted one."""
        return np.array(list(map(self.given.labels.get, self.file_names, self.predicted)), object)
