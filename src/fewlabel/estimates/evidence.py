"""All that is known of a pool's predictions, and the figures that follow from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.estimates.audited import audited_mistakes
from fewlabel.estimates.estimate import Estimate
from fewlabel.estimates.figures import Figures, figures_from
from fewlabel.estimates.mistakes import Bounds, Mistakes
from fewlabel.estimates.tallies import Tallies, tally_of
from fewlabel.estimates.unaudited import mistakes_from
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
    unlabelled: Tallies | None = None
    """Of a pool that is not in memory, in the groups that will be asked for. The arrays then need
    only the images that were drawn or labelled."""

    @property
    def is_unaudited(self) -> BoolArray:
        return (self.codes < 0) & ~self.audit.is_covered

    @property
    def n_unaudited(self) -> int:
        return round(
            self.unlabelled.sums.predicted.sum() if self.unlabelled else self.is_unaudited.sum()
        )

    @cached_property
    def n_unlabelled(self) -> int:
        return round(self.unlabelled.predicted.sum() if self.unlabelled else (self.codes < 0).sum())

    @cached_property
    def is_measured(self) -> bool:
        return self.n_unaudited <= _UNAUDITED_TOLERATED * self.n_unlabelled

    @cached_property
    def overall(self) -> Figures:
        return self.by_group(np.zeros(len(self.codes), int), 1)

    @property
    def accuracy(self) -> Estimate | None:
        if not self.n_unlabelled:
            return None
        return self._estimate(self.overall.accuracy, (0,))

    def per_class(self, figure: Bounds, group: int = 0) -> dict[str, Estimate]:
        return {c: self._estimate(figure, (group, i)) for i, c in enumerate(self.classes)}

    def tally(self, groups: IntArray, n_groups: int) -> tuple[IntArray, IntArray]:
        """The given and the predicted labels, each of shape (n_groups, n_classes)."""
        is_open, counts = self.codes < 0, np.zeros((2, n_groups, len(self.classes)), int)
        labels = np.where(is_open, self.probabilities.argmax(axis=1), self.codes)
        np.add.at(counts, (is_open.astype(int), groups, labels), 1)
        if self.unlabelled:
            counts[1] = self._widened(self.unlabelled.predicted).round()
        return counts[0], counts[1]

    def by_group(self, groups: IntArray, n_groups: int) -> Figures:
        tallies = self.unlabelled or self._tallies(groups, n_groups)
        wrong, *by_class = mistakes_from(tallies.sums, self.calibration)
        # The model is blind to a class that it has not learned: any of its errors may be one.
        false = Bounds(*map(self._widened, by_class[0]))
        missed = Bounds(*map(self._widened, by_class[1]))
        missed.high[:, self.probabilities.shape[1] :] = wrong.high[:, None]
        mistakes = Mistakes(wrong, false, missed)
        if self.audit.is_covered.any():
            audited = audited_mistakes(
                tallies.expected(len(self.classes)),
                self._widened(self.probabilities),
                self._widened(self.cross_fitted),
                self.codes,
                self.audit,
                groups=groups,
                n_groups=n_groups,
            )
            mistakes = Mistakes(*map(Bounds.plus, mistakes, audited, strict=True))
        given, predicted = self.tally(groups, n_groups)
        return figures_from(mistakes, given=given.astype(float), predicted=predicted.astype(float))

    def _tallies(self, groups: IntArray, n_groups: int) -> Tallies:
        def among(rows: BoolArray) -> FloatArray:
            answers = self.probabilities[rows], self.novelty[rows]
            return tally_of(*answers, self.calibration, groups[rows], n_groups)

        return Tallies(among(self.is_unaudited), among((self.codes < 0) & self.audit.is_covered))

    def _widened(self, by_class: FloatArray) -> FloatArray:
        lacking = len(self.classes) - by_class.shape[1]
        return np.pad(by_class, [(0, 0), (0, lacking)]) if lacking else by_class

    def _estimate(self, figure: Bounds, place: tuple[int, ...]) -> Estimate:
        value, low, high = (float(part[place]) for part in figure)
        return Estimate(value, low, high, self.is_measured)
