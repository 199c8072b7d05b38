"""All that is known of a pool's predictions, and the figures that follow from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.estimates.audited import audited_mistakes
from fewlabel.estimates.estimate import Estimate
from fewlabel.estimates.figures import Figures, figures_from
from fewlabel.estimates.mistakes import Bounds, Mistakes
from fewlabel.estimates.unaudited import unaudited_mistakes
from fewlabel.estimates.weights import Audit
from fewlabel.inference.classifier import Calibration

# So few added images move no figure by more than their share, and still widen its range.
_UNAUDITED_TOLERATED = 0.02


@dataclass
class Evidence:
    """Arrays have a row per image."""

    classes: list[str]
    """The model's, and then any that only labels have."""
    codes: IntArray
    """Negative where there is no given label."""
    probabilities: FloatArray
    novelty: FloatArray
    calibration: Calibration
    audit: Audit
    cross_fitted: FloatArray
    """For `audit.labels_to_test` only: probabilities from a fit without the image's label."""

    @property
    def is_unaudited(self) -> BoolArray:
        return (self.codes < 0) & ~self.audit.is_covered

    @cached_property
    def is_measured(self) -> bool:
        return bool(self.is_unaudited.sum() <= _UNAUDITED_TOLERATED * np.sum(self.codes < 0))

    @cached_property
    def overall(self) -> Figures:
        return self.by_group(np.zeros(len(self.codes), int), 1)

    @property
    def accuracy(self) -> Estimate | None:
        if (self.codes >= 0).all():
            return None
        return self._estimate(self.overall.accuracy, (0,))

    def per_class(self, figure: Bounds, group: int = 0) -> dict[str, Estimate]:
        return {c: self._estimate(figure, (group, i)) for i, c in enumerate(self.classes)}

    def tally(self, groups: IntArray, n_groups: int) -> tuple[IntArray, IntArray]:
        """The given and the predicted labels, each of shape (n_groups, n_classes)."""
        is_open, counts = self.codes < 0, np.zeros((2, n_groups, len(self.classes)), int)
        labels = np.where(is_open, self.probabilities.argmax(axis=1), self.codes)
        np.add.at(counts, (is_open.astype(int), groups, labels), 1)
        return counts[0], counts[1]

    def by_group(self, groups: IntArray, n_groups: int) -> Figures:
        rows = self.is_unaudited
        wrong, *by_class = unaudited_mistakes(
            self.probabilities[rows],
            self.novelty[rows],
            self.calibration,
            groups=groups[rows],
            n_groups=n_groups,
        )
        # The model is blind to a class that it has not learned: any of its errors may be one.
        false = Bounds(*map(self._widened, by_class[0]))
        missed = Bounds(*map(self._widened, by_class[1]))
        missed.high[:, self.probabilities.shape[1] :] = wrong.high[:, None]
        mistakes = Mistakes(wrong, false, missed)
        if self.audit.is_covered.any():
            audited = audited_mistakes(
                self._widened(self.probabilities),
                self._widened(self.cross_fitted),
                self.codes,
                self.audit,
                groups=groups,
                n_groups=n_groups,
            )
            mistakes = Mistakes(*map(Bounds.plus, mistakes, audited))
        given, predicted = self.tally(groups, n_groups)
        return figures_from(mistakes, given=given.astype(float), predicted=predicted.astype(float))

    def _widened(self, by_class: FloatArray) -> FloatArray:
        lacking = len(self.classes) - by_class.shape[1]
        return np.pad(by_class, [(0, 0), (0, lacking)]) if lacking else by_class

    def _estimate(self, figure: Bounds, place: tuple[int, ...]) -> Estimate:
        value, low, high = (float(part[place]) for part in figure)
        return Estimate(value, low, high, self.is_measured)
