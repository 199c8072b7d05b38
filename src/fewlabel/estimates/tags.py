"""The figures of a run with tags. Each tag is judged as two classes, absent and present."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.estimates.estimate import Estimate
from fewlabel.estimates.evidence import Evidence
from fewlabel.estimates.figures import Figures
from fewlabel.estimates.mistakes import Bounds
from fewlabel.estimates.tallies import Tallies

# Tags err on the same images, so their margins add by more than squares. With no audit they also
# lean the same way, since people seek out examples.
_POWER, _POWER_BELOW_UNAUDITED = 1.5, 1.2
# Chances are overrated by this power of the enrichment. At 0.35, runs of `benchmarks/tags.py` with
# five examples per tag still read 11 points too high.
_BY_ENRICHMENT = 0.7


def as_two_classes(chances: FloatArray, threshold: float) -> FloatArray:
    """Moved just as far as it takes for the likelier of the two to be the answer."""
    present = np.where(chances > threshold, chances.clip(min=0.5001), chances.clip(max=0.4999))
    return np.column_stack([1 - present, present])


@dataclass(kw_only=True)
class OneTag(Evidence):
    """`probabilities` are `as_two_classes`. An audit corrects for that, and nothing else would."""

    chances: FloatArray
    enrichment: float

    def _tallies(self, groups: IntArray, n_groups: int) -> Tallies:
        tallies, rows = super()._tallies(groups, n_groups), self.is_unaudited
        answers = self.probabilities[rows].argmax(axis=1)
        chances = self.chances[rows] * max(self.enrichment, 1) ** -_BY_ENRICHMENT
        wrong = np.where(answers, 1 - chances, chances)
        false = np.bincount(2 * groups[rows] + answers, wrong, 2 * n_groups).reshape(-1, 2)
        tallies.sums.false[:], tallies.sums.missed[:] = false, false[:, ::-1]
        return tallies


@dataclass(kw_only=True)
class TagEvidence(Evidence):
    """`codes` is 0 for an image of which any tag is given. Accuracy is that of predicted tags."""

    by_tag: list[Evidence]

    @cached_property
    def is_measured(self) -> bool:
        return all(one.is_measured for one in self.by_tag)

    @property
    def accuracy(self) -> Estimate | None:
        accuracy = self._estimate(self.overall.accuracy, (0,))
        return None if np.isnan(accuracy.value) else accuracy

    def per_class(self, figure: Bounds, group: int = 0) -> dict[str, Estimate]:
        pairs = enumerate(zip(self.classes, self.by_tag, strict=True))
        return {tag: one._estimate(figure, (group, column)) for column, (tag, one) in pairs}

    def tally(self, groups: IntArray, n_groups: int) -> tuple[IntArray, IntArray]:
        counts = np.array([one.tally(groups, n_groups) for one in self.by_tag])
        given, predicted = counts[..., 1].transpose(1, 2, 0)
        return given, predicted

    def by_group(self, groups: IntArray, n_groups: int) -> Figures:
        each = [one.by_group(groups, n_groups)[1:] for one in self.by_tag]
        counts, recall, precision = (
            Bounds(*figure) for figure in np.array(each)[..., 1].transpose(1, 2, 3, 0)
        )
        given, predicted = self.tally(groups, n_groups)
        right = Bounds(*(np.nan_to_num(np.array(precision)) * (given + predicted) - given))
        with np.errstate(invalid="ignore"):
            accuracy = Bounds(
                *(part / predicted.sum(axis=1) for part in _summed(right, self.is_measured))
            )
        return Figures(accuracy, counts, recall, precision)


def _summed(by_tag: Bounds, is_measured: bool) -> Bounds:
    value, power = by_tag.value.sum(axis=1), _POWER if is_measured else _POWER_BELOW_UNAUDITED
    below = np.linalg.norm(by_tag.value - by_tag.low, power, axis=1)
    above = np.linalg.norm(by_tag.high - by_tag.value, _POWER, axis=1)
    return Bounds(value, value - below, value + above)
