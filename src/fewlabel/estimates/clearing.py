"""How much of a ranked pool may be dropped unseen, by what a random sample of it holds.

A score is the chance that an image is wanted. The pile to drop grows from the lowest scores, and
passes one wanted image of the sample at a time, for as long as the promise holds. Testing piles in
a fixed order, and stopping at the first that fails, needs no allowance for the number of tests.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, betainc, nbdtrik

from fewlabel.arrays import FloatArray

CONFIDENCE = 0.9
_QUANTILES = (np.arange(50) + 0.5) / 50


@dataclass(frozen=True)
class Check:
    """The sizes of a random sample and of the pool around it."""

    n_sample: int
    n_unseen: int
    n_at_first_draw: int
    """The images that were unlabelled then."""
    wanted_before: int
    """Labelled before the first draw."""
    wanted_in_sample: int
    wanted_now: int
    max_missed: float

    def holds(self, n_hits: int) -> bool:
        """Whether a pile may go that has `n_hits` of the sample's wanted images.

        Given its hits, the unseen wanted images of the pile are negative binomial, and so are
        those outside it, which with the labelled ones set how many may be missed. In a large pool
        this is Clopper and Pearson's bound on the share of hits.
        """
        if not self.n_sample or n_hits > self.wanted_in_sample:
            return False
        kept = np.full(len(_QUANTILES), float(self.wanted_before + self.wanted_in_sample))
        rate = self.n_sample / max(self.n_at_first_draw, self.n_sample)
        if (outside := self.wanted_in_sample - n_hits) and rate < 1:
            kept += np.floor(nbdtrik(_QUANTILES, outside, rate))
        odds = self.max_missed / (1 - self.max_missed)
        allowed = np.floor(odds * np.maximum(kept, self.wanted_now) + 1e-9)
        looked_at = self.n_sample / (self.n_sample + self.n_unseen)
        return bool(betainc(n_hits + 1, allowed + 1, looked_at).mean() >= CONFIDENCE)

    def hits_allowed(self) -> int:
        """-1 where no pile can go."""
        n_hits = 0
        while self.holds(n_hits):
            n_hits += 1
        return n_hits - 1

    def looks_until(self, n_hits: int, wanted_share: float) -> int:
        """About how many more looks allow `n_hits`, if that share of them is wanted."""
        looks = 0
        while looks < self.n_unseen and not self._after(looks, wanted_share).holds(n_hits):
            looks += max(5, (self.n_sample + looks) // 30)
        return min(looks, self.n_unseen)

    def _after(self, looks: int, wanted_share: float) -> "Check":
        found = round(looks * wanted_share)
        return Check(
            n_sample=self.n_sample + looks,
            n_unseen=self.n_unseen - looks,
            n_at_first_draw=self.n_at_first_draw,
            wanted_before=self.wanted_before,
            wanted_in_sample=self.wanted_in_sample + found,
            wanted_now=self.wanted_now + found,
            max_missed=self.max_missed,
        )


def pile_limit(hit_scores: FloatArray, hits_allowed: int) -> float:
    """The score below which images may go: that of the first hit too many."""
    limits = np.r_[-np.inf, np.sort(hit_scores), np.inf]
    return float(limits[min(hits_allowed + 1, len(limits) - 1)])


def wanted_for_new_images(max_missed: float) -> int:
    """How many wanted images a sample needs before it can speak for images outside the pool."""
    return int(np.ceil(np.log(1 - CONFIDENCE) / np.log(1 - max_missed)))


def limit_for_new_images(wanted_scores: FloatArray, max_missed: float) -> float:
    """A tolerance limit (Wilks 1941), from the scores of randomly drawn wanted images."""
    hits = np.arange(len(wanted_scores))
    passed = bdtr(hits, len(wanted_scores), max_missed) <= 1 - CONFIDENCE
    return pile_limit(wanted_scores, int(passed.sum()) - 1)
