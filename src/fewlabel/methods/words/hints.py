"""What the word model made of some of a pool's rows, and which rows to show it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from fewlabel.arrays import FloatArray, IntArray, unit_rows
from fewlabel.labels import UNLABELLED

# Seeds are spread over the surer part of a class. The very surest are so alike that a quarter of
# the pool would be novel beside them.
_SEEDS_PER_CLASS, _SURER_SHARE = 16, 0.7
# On five sets, codes, unrelated words and defects' names stay under 1.7. Words that get most images
# right lie over 2.6, and species on camera traps between.
_SWAYS = 1.4, 2.5


@dataclass
class Hints:
    rows: IntArray
    logits: FloatArray
    """Shape (len(rows), len(codes))."""
    codes: IntArray
    """The classes that have words. The others have labels."""

    @property
    def aptness(self) -> float:
        """From 1 to 0, where the images sway the words no more than they do words at random."""
        sway = (self.logits - self.logits.mean(axis=0)).std(axis=1, ddof=1).mean()
        return float(np.interp(sway, _SWAYS, [0, 1]))

    def renumbered(self, present: IntArray) -> "Hints":
        """For a fit that numbers only the classes `present`, which include these."""
        return replace(self, codes=np.searchsorted(present, self.codes))


def seeded(codes: IntArray, hints: Hints | None) -> IntArray:
    """For steps that need rows of every class before the pool's shape is known."""
    if hints is None:
        return codes
    scores = np.full((len(codes), len(hints.codes)), -np.inf, np.float32)
    scores[hints.rows] = log_softmax(hints.logits - hints.logits.mean(axis=0) / 2, axis=1)
    return with_seeds(codes, scores, hints.codes)


def with_seeds(codes: IntArray, scores: FloatArray, of_columns: IntArray) -> IntArray:
    """`codes`, in which each class with no label has taken some rows that score high for it.

    Seeds stand in for examples of their class. They are never tested on, nor shown as labels.
    """
    seeded, answers = codes.copy(), scores.argmax(axis=1)
    lacking = np.flatnonzero(~np.isin(of_columns, codes))
    ranked = {column: np.argsort(-scores[:, column], kind="stable") for column in lacking}
    for column, rows in ranked.items():
        seeded[rows[seeded[rows] == UNLABELLED][0]] = of_columns[column]
    for column, rows in ranked.items():
        is_own = (answers[rows] == column) & np.isfinite(scores[rows, column])
        own = rows[is_own & (seeded[rows] == UNLABELLED)]
        surer = own[: int(_SURER_SHARE * len(own))]
        seeded[surer[:: 1 + len(surer) // _SEEDS_PER_CLASS]] = of_columns[column]
    return seeded


def rows_to_show(vectors: FloatArray, lots: FloatArray, n: int) -> IntArray:
    """At most `n` rows that cover the pool: rare kinds too, and no picture twice.

    Each is the furthest from those before it, weighed by its lot from 0 to 1, so that oddities do
    not take all places. Lots that follow the pictures keep most choices as a folder grows.
    """
    unit, distances = unit_rows(vectors), np.full(len(vectors), 4.0)
    chosen: list[int] = []
    while len(chosen) < n and distances.max() > 1e-4:
        chosen.append(best := int((distances * lots).argmax()))
        distances = np.minimum(distances, 2 - 2 * unit @ unit[best])
        distances[best] = 0
    return np.sort(chosen)
