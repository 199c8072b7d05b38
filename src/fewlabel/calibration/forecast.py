"""How often the answers for a pool will be right, forecast from its labels.

Leave-one-out accuracy alone will not do. Labels are few, they are chosen for being typical or
hard, and they say nothing of classes that they have not met. So two logistic curves take the
signs that a fit gives to what was true in such fits: one for the share right among rows of known
classes, and one for the odds that a row is of no known class.

Their coefficients were fitted together, on the curated and the field sets of docs/method.md, with
labels chosen per class, by `suggest` and at random. Overstating cost more than understating, so
the forecast runs about three points low. `benchmarks/unaudited.py` tests it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.calibration.chart import Chart
from fewlabel.calibration.leave_one_out import LeaveOneOut

# A left-out answer counts as partly right by its margin, which is steadier than right or wrong.
# The pool's own margins stand in for as many labels as the last number, at twice the temperature
# since nothing has tested them. Doubling any of the three moves the error by under a point.
_MARGIN_INVERSE_TEMPERATURE, _POOL_MARGIN_INVERSE_TEMPERATURE, _POOL_WORTH = 8.0, 4.0, 16.0
_KNOWN, _BY_LEFT_OUT, _BY_CONFIDENCE, _BY_EVENNESS = -0.3, 0.92, 0.92, 0.75
_UNSEEN, _BY_SINGLETONS, _BY_UNEVENNESS, UNSEEN_BY_NOVELTY = 0.97, 1.26, 0.71, 2.0
# The unevenness that the luck of a few labels gives to classes of equal size.
_EVEN_WITHIN = 0.3
# The mean rank by popularity is about 0.48 for rows picked blindly, and 0.72 for suggested ones.
_BLIND_RANK, _SUGGESTED_RANK = 0.48, 0.72
# With one label in ten repeating a class, it is as likely as not that none was meant to.
_NO_REPEATS_POWER = 8


class LeaveOneOutAccuracy(NamedTuple):
    share: float
    """Of the pool, that the left-out answers stand for as right."""
    worth: float
    """The number of equally weighty labels that would tell as much (Kish 1965)."""


@dataclass
class Signs:
    left_out: LeaveOneOutAccuracy | None
    """Only for ridge scores, whose margins have a known scale."""
    confidence: float
    """The mean over the pool, by the temperature that suits the left-out labels."""
    scenes: IntArray
    """Labelled bursts per class."""
    unevenness: float
    """The standard deviation of the classes' predicted log sizes."""
    one_each: float
    """The chance that someone set out to give each class one label."""

    @property
    def known_accuracy(self) -> float:
        if self.left_out is None:
            return self.confidence
        # The fewer the labels, the less the left-out answers can be set above the model's own.
        own = _BY_CONFIDENCE * _log_odds(self.confidence) / np.sqrt(self.left_out.worth + 1)
        left_out = _BY_LEFT_OUT * _log_odds(self.left_out.share)
        # Equal classes seldom come about by mistake, and self-training gains on them.
        even = _BY_EVENNESS * np.exp(-self.unevenness / _EVEN_WITHIN)
        return float(expit(_KNOWN + left_out + own + even))

    def unseen_odds(self, one_each: float) -> float:
        """For a row of novelty 1.

        The share of labels that are alone in their class estimates the share of the pool in
        classes not met (Good 1953), unless the labels were picked one per class. Where the known
        classes are unequal, more small ones are left to meet.
        """
        singletons = (1 - one_each) * (self.scenes == 1).sum()
        share = (singletons + 0.3) / (self.scenes.sum() + 1)
        factor = np.exp(_UNSEEN + _BY_UNEVENNESS * self.unevenness)
        return float(factor * share**_BY_SINGLETONS)


def _log_odds(share: float) -> float:
    """Bounded, since no handful of labels tells 99% from 99.9%."""
    return float(logit((share + 0.01) / 1.02))


def margins(scores: FloatArray, codes: IntArray) -> FloatArray:
    """By how much each row's score for its class in `codes` exceeds the best other."""
    is_own = codes[:, None] == np.arange(scores.shape[1])
    return scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)


def leave_one_out_accuracy(
    leave_one_out: LeaveOneOut, weights: FloatArray, pool_scores: FloatArray
) -> LeaveOneOutAccuracy:
    """`weights` say for how many of the pool's rows each labelled one speaks."""
    per_burst = np.bincount(leave_one_out.bursts, weights)
    worth = per_burst.sum() ** 2 / max((per_burst**2).sum(), 1e-12)
    right = expit(_MARGIN_INVERSE_TEMPERATURE * margins(leave_one_out.scores, leave_one_out.codes))
    tested = weights @ right / max(weights.sum(), 1e-12)
    leads = margins(pool_scores, pool_scores.argmax(axis=1))
    untested = expit(_POOL_MARGIN_INVERSE_TEMPERATURE * leads).mean()
    share = (worth * tested + _POOL_WORTH * untested) / (worth + _POOL_WORTH)
    return LeaveOneOutAccuracy(float(share), float(worth))


def chance_of_one_each(scenes: IntArray, chart: Chart, is_labelled: BoolArray) -> float:
    """Suggestions seldom repeat a class at first either, but they are typical rows."""
    ranks = chart.popularity[is_labelled]
    # The log likelihood ratio of two normal means. Ranks are uniform, with a variance of 1 / 12.
    middle, gap = (_BLIND_RANK + _SUGGESTED_RANK) / 2, _SUGGESTED_RANK - _BLIND_RANK
    blind = expit(12 * gap * (middle - ranks).sum())
    return float(blind * ((scenes == 1).sum() / scenes.sum()) ** _NO_REPEATS_POWER)
