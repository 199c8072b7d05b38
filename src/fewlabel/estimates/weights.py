"""How many unlabelled images each audited one stands for.

An image that was drawn with the chance p stands for (1 - p) / p that were not. Some of those have
been labelled since, so each later label counts -1. That makes every round an unbiased estimate of
a sum over today's unlabelled images, and the rounds are averaged (Farquhar et al. 2021).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray

NEVER = np.iinfo(np.int64).max
LEAST_ANSWERS = 20
_LEAST_PER_COHORT = 3


class Round(NamedTuple):
    """One draw, as far as the person got with it."""

    at: int
    rows: IntArray
    chances: FloatArray | None
    """None where all unlabelled images had the same."""


@dataclass
class Audit:
    """Arrays have an entry per image."""

    weights: FloatArray
    variances: FloatArray
    """What a squared error adds to the variance of the weighted sum."""
    is_answered: BoolArray
    is_skipped: BoolArray
    """Drawn and passed over, or only accepted as the model guessed it."""
    is_accepted: BoolArray
    """Labelled since a draw, with the model's guess on screen."""
    is_covered: BoolArray
    """False for images that no draw stands for, such as those that were added later."""

    @property
    def labels_to_test(self) -> BoolArray:
        return (self.weights != 0) & ~self.is_skipped


def weigh(
    rounds: list[Round],
    *,
    labelled_at: IntArray,
    is_evidence: BoolArray,
    cohorts: IntArray,
    sizes: IntArray | None = None,
) -> Audit:
    """`labelled_at` is on the rounds' clock, or `NEVER`. A cohort joined the pool together.

    `rounds` are in order, and share no row. With the cohorts' `sizes`, images that were neither
    drawn nor labelled need no entry.
    """
    n, left_at = len(cohorts), labelled_at.copy()
    for at, rows, _ in rounds:
        left_at[rows] = at
    audit = Audit(np.zeros(n), np.zeros(n), *np.zeros((4, n), bool))
    drawn = np.concatenate([np.empty(0, int), *(one.rows for one in rounds)])
    answered = drawn[is_evidence[drawn]]
    if len(answered) < LEAST_ANSWERS:
        return audit
    sizes = np.bincount(cohorts) if sizes is None else sizes
    for cohort in np.flatnonzero(np.bincount(cohorts[answered]) >= _LEAST_PER_COHORT):
        _add_cohort(audit, rounds, cohorts == cohort, int(sizes[cohort]), left_at)
    is_drawn = np.isin(np.arange(n), drawn) & audit.is_covered
    audit.is_answered, audit.is_skipped = is_drawn & is_evidence, is_drawn & ~is_evidence
    audit.is_accepted = (audit.weights < 0) & ~is_evidence & ~is_drawn
    return audit


def _add_cohort(
    audit: Audit, rounds: list[Round], is_member: BoolArray, size: int, left_at: IntArray
) -> None:
    gone = np.flatnonzero(is_member & (left_at != NEVER))
    times = np.sort(left_at[gone])
    own, shares = [], []
    for at, rows, chances in rounds:
        if n_drawn := int((inside := is_member[rows]).sum()):
            n_left = size - int(np.searchsorted(times, at, "right"))
            even = np.full(n_drawn, n_drawn / (n_drawn + n_left))
            own.append(Round(at, rows[inside], even if chances is None else chances[inside]))
            # With these shares, plain draws count alike, in however many rounds they came.
            shares.append(n_drawn / ((n_drawn + n_left) * max(n_left, 1e-9)))
    shares = list(np.array(shares) / sum(shares))
    earlier = np.searchsorted([one.at for one in own], left_at[gone])
    audit.weights[gone] = -np.r_[0, np.cumsum(shares)][earlier]
    for (_, rows, chances), share in zip(own, shares, strict=True):
        assert chances is not None
        audit.weights[rows] += share * (1 - chances) / chances
        audit.variances[rows] = share**2 * (1 - chances) / chances**2
    audit.is_covered |= is_member
