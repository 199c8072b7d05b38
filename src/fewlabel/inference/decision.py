"""From a model's probabilities to its answers: the likeliest class, or each tag that passes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import BoolArray, FloatArray
from fewlabel.files.schemes import ONE_OF, TAGS, OneOf, marks_in, opposite_of


@dataclass
class Decision:
    classes: list[str]

    @staticmethod
    def stored_in(scores: Mapping[str, Any]) -> "Decision":
        classes = scores["classes"].tolist()
        return (
            TagDecision(classes, scores["thresholds"])
            if "thresholds" in scores
            else Decision(classes)
        )

    def to_store(self) -> dict[str, Any]:
        return {"classes": np.array(self.classes)}

    @property
    def scheme(self) -> OneOf:
        return ONE_OF

    @property
    def ranks_by_oddness(self) -> bool:
        return len(self.classes) == 1

    def chosen(self, probabilities: FloatArray) -> BoolArray:
        return probabilities.argmax(axis=1)[:, None] == np.arange(len(self.classes))

    def labels(self, probabilities: FloatArray, novelty: FloatArray | None = None) -> NDArray[Any]:
        if self.ranks_by_oddness and novelty is not None:
            [name] = self.classes
            return np.array([name, opposite_of(name)], object)[(novelty > 1).astype(int)]
        return np.array(self.classes, object)[probabilities.argmax(axis=1)]

    def confidence(self, probabilities: FloatArray) -> FloatArray:
        return probabilities.max(axis=1)

    def left_open(self, label: str) -> list[str]:
        """The classes that a given label leaves to the model."""
        return []

    def chance_of(self, label: str, probabilities: FloatArray) -> tuple[float, str, float]:
        """For one image: how likely `label` is, its likeliest rival or "", and how likely that."""
        chances = dict(zip(self.classes, probabilities.tolist(), strict=True))
        if self.ranks_by_oddness:
            return 1.0, "", 0.0
        own = chances.pop(label, 0.0)
        rival = max(chances, key=chances.__getitem__, default="")
        return own, rival, chances.get(rival, 0.0)


@dataclass
class TagDecision(Decision):
    thresholds: FloatArray

    def to_store(self) -> dict[str, Any]:
        return super().to_store() | {"thresholds": self.thresholds}

    @property
    def scheme(self) -> OneOf:
        return TAGS

    @property
    def ranks_by_oddness(self) -> bool:
        return False

    def chosen(self, probabilities: FloatArray) -> BoolArray:
        return probabilities > self.thresholds

    def labels(self, probabilities: FloatArray, novelty: FloatArray | None = None) -> NDArray[Any]:
        chosen, names = self.chosen(probabilities), np.array(self.classes, object)
        packed = np.packbits(chosen, axis=1)
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
        _, first, of_row = np.unique(keys, return_index=True, return_inverse=True)
        return np.array([TAGS.joined(names[chosen[row]]) for row in first], object)[of_row]

    def confidence(self, probabilities: FloatArray) -> FloatArray:
        """That of the least certain tag. All tags at once are rarely right, if there are many."""
        return np.where(self.chosen(probabilities), probabilities, 1 - probabilities).min(axis=1)

    def left_open(self, label: str) -> list[str]:
        return [tag for tag, mark in marks_in(label).items() if mark < 0 and tag in self.classes]

    def chance_of(self, label: str, probabilities: FloatArray) -> tuple[float, str, float]:
        """The rival is the change to one tag that is likeliest."""
        marks, chances = marks_in(label), zip(self.classes, probabilities.tolist(), strict=True)
        changes = {
            f"not {tag}" if tag in marks else f"also {tag}": 1 - p if tag in marks else p
            for tag, p in chances
            if marks.get(tag, 0) >= 0
        }
        rival = max(changes, key=changes.__getitem__, default="")
        return 1 - changes.get(rival, 0.0), rival, changes.get(rival, 0.0)
