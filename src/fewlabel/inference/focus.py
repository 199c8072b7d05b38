"""Finding the subject among an image's patches, and making one vector of it and the frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import FloatArray, IntArray
from fewlabel.embedding.details import N_PATCHES, WIDTH, Details, unpack
from fewlabel.inference.scorers import Scorer

STRENGTH = -2
"""The column of a focused vector that tells how strongly the image shows any subject."""


@dataclass
class Bank:
    """Patches to measure oddness against: the weighted mean distance to the nearest few."""

    patches: FloatArray
    rank_weights: FloatArray

    def oddness(self, patches: Rows, xp: Arithmetic = NUMPY) -> Rows:
        _, distances = xp.nearest(patches.reshape(-1, WIDTH), self._exact, len(self.rank_weights))
        return (distances @ self.rank_weights).reshape(-1, N_PATCHES)

    @cached_property
    def _exact(self) -> FloatArray:
        return self.patches.astype(np.float32)


@dataclass
class Scaling:
    centre: FloatArray
    factor: float | FloatArray

    def transform(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows:
        return (rows - self.centre) * self.factor


@dataclass
class Exemplars:
    """The subjects of the labelled images, in whitened space."""

    directions: FloatArray
    """Shape (WIDTH, n_exemplars)."""
    lengths: FloatArray
    codes: IntArray
    inverse_temperature: float

    def evidence(self, whitened: Rows, xp: Arithmetic = NUMPY, weights: Rows = 1) -> list[Rows]:
        """Per patch: its likeness to their mean, and a soft maximum of its likeness to each."""
        likeness = (whitened @ self.directions) * weights
        return [likeness @ self.lengths, xp.log_sum_exp(self.inverse_temperature * likeness)]


class Seen(NamedTuple):
    frames: Rows
    whitened: Rows
    heat: Rows
    """How much each patch looks like a subject, shape (n, N_PATCHES)."""


@dataclass
class Focus:
    """`methods.regions` gives the constants."""

    patch_mean: FloatArray
    whitening: FloatArray
    pool: Bank
    background: Bank | None
    """From the labelled images of the class that shows no subject."""
    exemplars: Exemplars | None
    heat_weights: FloatArray
    """For each kind of evidence that there is, in that order, and then a constant."""
    attention: float
    n_hottest: int
    subject: Scaling
    frame: Scaling
    strength: Scaling
    offset: float
    """A constant column, so that a classifier of directions still sees the others' sizes."""

    def whitened(self, patches: Rows) -> Rows:
        return (patches - self.patch_mean) @ self.whitening

    def see(self, rows: Rows, xp: Arithmetic = NUMPY, exemplar_weights: Rows = 1) -> Seen:
        frames, patches = rows if isinstance(rows, Details) else unpack(rows)
        whitened, banks = self.whitened(patches), filter(None, (self.pool, self.background))
        evidence = [bank.oddness(patches, xp) for bank in banks]
        if self.exemplars:
            evidence += self.exemplars.evidence(whitened, xp, exemplar_weights)
        return Seen(frames, whitened, self.heat(evidence))

    def heat(self, evidence: list[Rows]) -> Rows:
        *weights, constant = self.heat_weights.tolist()
        return sum(weight * kind for weight, kind in zip(weights, evidence, strict=True)) + constant

    def parts(self, seen: Seen, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows, Rows]:
        """The subject, the frame and the strength, before their scaling."""
        strength = xp.with_axis(xp.total(xp.top(seen.heat, self.n_hottest))) / self.n_hottest
        return attended(seen.whitened, seen.heat, self.attention, xp), seen.frames, strength

    def joined(self, subject: Rows, frame: Rows, strength: Rows, xp: Arithmetic = NUMPY) -> Rows:
        parts = (self.subject, subject), (self.frame, frame), (self.strength, strength)
        scaled = (scaling.transform(part) for scaling, part in parts)
        return xp.side_by_side([*scaled, 0 * strength + self.offset])

    def transform(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows:
        return self.joined(*self.parts(self.see(rows, xp), xp), xp)


def attended(whitened: Rows, heat: Rows, attention: float, xp: Arithmetic = NUMPY) -> Rows:
    """The mean of each image's patches, weighted toward the hottest."""
    return (xp.softmax(attention * heat).reshape(-1, 1, N_PATCHES) @ whitened).reshape(-1, WIDTH)


def strength_in(vectors: Rows, xp: Arithmetic = NUMPY) -> Rows:
    return xp.total(xp.columns(vectors, STRENGTH, STRENGTH + 1))


@dataclass
class Strength:
    """The scorer of a model with one class, whose only score is how odd an image is."""

    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        return xp.with_axis(strength_in(rows, xp)), xp.unit_rows(rows)


@dataclass
class Gate:
    """Weighs the subject's strength into the odds against the background class.

    Those odds would otherwise follow the scene, which an empty frame shares with the others.
    """

    scorer: Scorer
    is_background: FloatArray
    """1 for that class, and 0 for the others."""
    inverse_temperature: float
    own_weight: float
    strength_weight: float
    constant: float

    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        scores, positions = self.scorer.read(rows, xp)
        return self.gated(scores, strength_in(rows, xp), xp), positions

    def background_among(self, probabilities: FloatArray) -> IntArray:
        return np.flatnonzero(probabilities.argmax(axis=1) == self.is_background.argmax())

    def log_odds(self, scores: Rows, xp: Arithmetic = NUMPY) -> Rows:
        logits = self.inverse_temperature * scores
        return xp.log_sum_exp(logits - 1e4 * self.is_background) - logits @ self.is_background

    def gated(self, scores: Rows, strength: Rows, xp: Arithmetic = NUMPY) -> Rows:
        own = self.log_odds(scores, xp)
        wanted = self.own_weight * own + self.strength_weight * strength + self.constant
        return scores + xp.with_axis((own - wanted) / self.inverse_temperature) * self.is_background
