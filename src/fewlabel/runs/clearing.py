"""Which images a run may drop unseen, and which looks would let it drop more.

Every image has a fixed random number, and the sample is all images below some number. So it stays
a plain random sample however often it is extended, and whatever images are added.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.estimates import clearing
from fewlabel.estimates.clearing import Check
from fewlabel.files.given import Picked
from fewlabel.inference.model import Clearing, chance_of_others
from fewlabel.runs.draws import Draws
from fewlabel.runs.ledger import CLEAR

CrossFit = Callable[[IntArray, BoolArray, BoolArray], FloatArray]
"""Probabilities for rows, given the labels to test, and those that no fit may use."""

# On five curated sets, 100 labels rank nearly as well as 300. A rare subject needs finding first.
_FIRST_LABELS, _FIRST_WANTED, _MOST_LABELS_TO_SEARCH = 100, 10, 200
_LEAST_BATCH, _LEARNING_BATCH = 20, 50
_HOPELESS_SHARE, _SAMPLE_TO_GIVE_UP = 0.8, 100
_MOST_HITS = 6  # by then the sample is nearly five times its least size


class Standing(StrEnum):
    LEARNING = "learning"
    CHECKING = "checking"
    HOLDS = "holds"
    HOPELESS = "cannot be kept"


@dataclass
class Clearance:
    name: str
    max_missed: float
    cleared: BoolArray
    standing: Standing = Standing.LEARNING
    n_to_teach: int = 0
    to_check: IntArray = field(default_factory=lambda: np.empty(0, int))
    """With `n_to_teach`: the looks that help next. One of the two is empty."""
    looks_needed: int | None = None
    """About how many in all, until the promise holds."""
    n_checked: int = 0
    n_skipped: int = 0
    untainted: BoolArray | None = None
    """The labels that may steer what is asked next."""
    for_new_images: Clearing | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "class": self.name,
            "max_missed": self.max_missed,
            "standing": self.standing.value,
            "n_cleared": int(self.cleared.sum()),
            "n_checked": self.n_checked,
            "n_skipped": self.n_skipped,
            "looks_needed": self.looks_needed,
            "looks_that_help": self.n_to_teach + len(self.to_check),
            "clears_new_images": self.for_new_images is not None,
        }


def before_any_model(name: str, max_missed: float, n_images: int) -> Clearance:
    return Clearance(name, max_missed, np.zeros(n_images, bool), n_to_teach=_LEAST_BATCH)


@dataclass
class _Sample:
    """Arrays have an entry per image."""

    in_range: BoolArray
    answered: BoolArray
    skipped: BoolArray
    is_earlier: BoolArray
    """Labelled before the first draw."""
    tainted: BoolArray
    """Labelled since, by a choice that may have followed from the sample's answers. Learning from
    these would mend just the misses that the sample showed, and so hide the others."""
    next_rows: IntArray

    @classmethod
    def of(cls, draws: Draws) -> "_Sample":
        is_drawn, is_taught = np.zeros((2, len(draws.names)), bool)
        asks = [ask for ask in draws.history.asks if ask.purpose == CLEAR]
        for ask in asks:
            rows = draws.rows_of(ask)
            (is_drawn if ask.picked == Picked.RANDOM else is_taught)[rows[rows >= 0]] = True
        keys, is_open, answered = draws.keys, draws.is_open, is_drawn & draws.is_evidence
        in_range = keys <= keys[answered].max(initial=0)
        in_range &= keys < keys[is_open & ~is_drawn].min(initial=np.iinfo(np.uint64).max)
        first = min((ask.at for ask in asks if ask.picked == Picked.RANDOM), default=None)
        is_earlier = ~is_open if first is None else draws.labelled_at < first
        waiting = np.flatnonzero(is_open)
        return cls(
            in_range=in_range,
            answered=answered & in_range,
            skipped=is_drawn & in_range & is_open,
            is_earlier=is_earlier,
            tainted=~is_open & ~is_earlier & ~is_drawn & ~is_taught,
            next_rows=waiting[np.argsort(keys[waiting])],
        )


def clear(
    name: str,
    code: int,
    max_missed: float,
    *,
    codes: IntArray,
    probabilities: FloatArray,
    novelty: FloatArray,
    draws: Draws,
    cross_fit: CrossFit,
) -> Clearance:
    """`code` is the position of the class `name`. Arrays have a row per image."""
    sample, is_open = _Sample.of(draws), draws.is_open
    is_wanted, looks_dull = ~is_open & (codes != code), probabilities.argmax(axis=1) == code
    is_proof = is_wanted & draws.is_evidence
    check = Check(
        n_sample=int((sample.answered | sample.skipped).sum()),
        n_unseen=int((is_open & ~sample.skipped).sum()),
        n_at_first_draw=int((~sample.is_earlier).sum()),
        wanted_before=int((is_proof & sample.is_earlier).sum()),
        wanted_in_sample=int((is_proof & sample.answered).sum()),
        wanted_now=int(is_proof.sum()),
        max_missed=max_missed,
    )
    done = Clearance(name, max_missed, np.zeros(len(codes), bool))
    done.n_checked, done.n_skipped = int(sample.answered.sum()), int(sample.skipped.sum())
    done.untainted = ~is_open & ~sample.answered & ~sample.tainted
    if (hits_allowed := check.hits_allowed()) >= 0:
        unused = sample.tainted | draws.accepted_in_bulk
        chances = cross_fit(np.arange(len(codes)), sample.in_range, unused)
        scores = chance_of_others(chances, code, chances.shape[1])
        hits = scores[(is_wanted & sample.answered) | sample.skipped]
        is_low = scores < clearing.pile_limit(hits, hits_allowed)
        done.cleared = is_low & looks_dull & is_open & ~sample.skipped
        hits = scores[(is_proof & sample.in_range) | sample.skipped]
        if (below := clearing.limit_for_new_images(hits, max_missed)) > 0:
            novel_share = float(np.mean(novelty[is_open] > 1)) if is_open.any() else 0.0
            done.for_new_images = Clearing(code, max_missed, min(below, 0.5), novel_share)

    # Until the sample says much of how common wanted images are, the model's count stands in.
    guessed = np.mean(~looks_dull[is_open]) if is_open.any() else 0.0
    share = (check.wanted_in_sample + _LEAST_BATCH * guessed) / (check.n_sample + _LEAST_BATCH)
    lacking = clearing.wanted_for_new_images(max_missed) - int((is_proof & sample.in_range).sum())
    n_checks = _plan(
        done,
        check,
        wanted_share=float(share),
        n_stuck=int((is_open & looks_dull & ~done.cleared).sum()),
        looks_for_new_images=lacking / max(share, 1e-9),
    )
    done.to_check = sample.next_rows[~draws.is_passed_over[sample.next_rows]][:n_checks]
    return done


def _plan(
    done: Clearance, check: Check, *, wanted_share: float, n_stuck: int, looks_for_new_images: float
) -> int:
    """Sets the standing, and the looks to learn from. Returns the random looks to ask for.

    `n_stuck` images look dull and are not cleared, which is all that more looks could gain.
    """
    assert done.untainted is not None
    hits_allowed, n_taught = check.hits_allowed(), int(done.untainted.sum())
    n_next = max(check.looks_until(hits_allowed + 1, wanted_share), _LEAST_BATCH)
    if hits_allowed < 0 and check.n_unseen:
        is_searching = check.wanted_now < _FIRST_WANTED
        first = _MOST_LABELS_TO_SEARCH if is_searching else _FIRST_LABELS
        if n_taught < first:
            done.n_to_teach = min(max(first - n_taught, _LEAST_BATCH), check.n_unseen)
            done.looks_needed = min(done.n_to_teach + n_next, check.n_unseen)
            return 0
        done.looks_needed = min(n_next, check.n_unseen)
        if n_next < _HOPELESS_SHARE * check.n_unseen:
            done.standing = Standing.CHECKING
            return n_next
        is_sure = check.n_sample >= min(_SAMPLE_TO_GIVE_UP, check.n_unseen // 4)
        done.standing = Standing.HOPELESS if is_sure else Standing.CHECKING
        return 0 if is_sure else max(_SAMPLE_TO_GIVE_UP - check.n_sample, _LEAST_BATCH)
    done.standing, done.looks_needed = Standing.HOLDS, 0
    if n_stuck > 2 * _LEARNING_BATCH and n_taught < max(2 * _FIRST_LABELS, check.n_sample / 2):
        done.n_to_teach = 2 * _LEARNING_BATCH
        return 0
    if 0 < looks_for_new_images <= min(check.n_sample, check.n_unseen) / 2:
        return max(round(looks_for_new_images), _LEAST_BATCH)
    return n_next if n_stuck > 2 * n_next and hits_allowed < _MOST_HITS else 0
