"""All that a fit leaves for new vectors: from them to probabilities, novelty and flags."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import FloatArray, IntArray, blocks
from fewlabel.inference.novelty import Novelty
from fewlabel.inference.scorers import NearestPrototype, Scorer
from fewlabel.threads import for_each

_LEAST_BLOCK_WIDTH = 2048  # a row's neighbours and their ranks take about as much


class Flag(StrEnum):
    UNSURE = "unsure"
    NOVEL = "novel"
    SUSPECT = "suspect"


class Assessment(NamedTuple):
    """Per row: each class's probability, how strange the row is, and its flag or ""."""

    probabilities: FloatArray
    novelty: FloatArray
    flags: NDArray[Any]

    @classmethod
    def joined(cls, parts: Iterable["Assessment"]) -> "Assessment":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Doubts(NamedTuple):
    probabilities: Rows
    novelty: Rows
    is_novel: Rows
    is_unsure: Rows

    def flagged(self) -> Assessment:
        flags = np.full(len(self.novelty), "", object)
        flags[self.is_unsure], flags[self.is_novel] = Flag.UNSURE.value, Flag.NOVEL.value
        return Assessment(self.probabilities, self.novelty, flags)


class Doubting(ABC):
    @abstractmethod
    def doubts(
        self, scores: Rows, positions: Rows, n_classes: int, xp: Arithmetic = NUMPY
    ) -> Doubts: ...

    def assess(self, scores: FloatArray, positions: FloatArray) -> Assessment:
        return self.doubts(scores, positions, scores.shape[1]).flagged()


@dataclass
class Grounds:
    """What a model's confidence rests on. Labels that repeat a prediction are no part of it."""

    scenes: IntArray
    """Labelled bursts per class."""
    tested: FloatArray
    """How many of those were left out while their class was still known."""
    found: FloatArray
    """How many of those then got their class."""
    most_unseen_odds: float
    """`Calibration.unseen_odds`, if the labels were not picked one per class."""
    shares: FloatArray
    """Of the pool's answers, per class. 0 where it had next to no unlabelled rows."""
    usual_novelty: float
    """The mean over the pool."""
    untested_words: float = 0
    """The share of its confidence that rests on words, which no label has tested."""


@dataclass
class Calibration(Doubting):
    """What a fitted model needs to say how far its answers can be trusted."""

    inverse_temperature: float
    references: FloatArray
    """Where labelled rows lie, in the space that the method sees."""
    reference_codes: IntArray
    novel_beyond: float
    """The squared distance from every reference past which a row is novel, if it stands alone."""
    stranger_discount: float
    """The power of novelty by which trust in a novel row falls."""
    unsure_below: float
    # The defaults are for model files that were written without these.
    novelty: Novelty | None = None
    unseen_odds: float = 0
    """That a row of novelty 1 is of a class with no label, by what the labels say of such."""
    unseen_power: float = 1
    grounds: Grounds | None = None

    def trust(self, novelty: Rows, xp: Arithmetic = NUMPY) -> Rows:
        """The chance that a row is of one of the known classes."""
        expected = 1 + self.unseen_odds * novelty**self.unseen_power
        return xp.clip(novelty, 1) ** -self.stranger_discount / expected

    def doubts(
        self, scores: Rows, positions: Rows, n_classes: int, xp: Arithmetic = NUMPY
    ) -> Doubts:
        """Novelty is scaled so that rows above 1 are flagged."""
        if self.novelty:
            novelty = self.novelty.of(positions, xp)
        else:
            novelty = xp.total(xp.nearest(positions, self.references, 1)[1]) / self.novel_beyond
        return self.doubts_given(scores, novelty, n_classes, xp)

    def doubts_given(
        self, scores: Rows, novelty: Rows, n_classes: int, xp: Arithmetic = NUMPY
    ) -> Doubts:
        # Scores only compare the known classes. A stranger may be of none, however they compare.
        trust = xp.with_axis(self.trust(novelty, xp))
        chances = trust * xp.softmax(self.inverse_temperature * scores) + (1 - trust) / n_classes
        return Doubts(chances, novelty, novelty > 1, xp.highest(chances) < self.unsure_below)


@dataclass
class Threshold(Doubting):
    """For a model with one class, whose one score is oddness. It knows no probability."""

    novel_beyond: float

    def doubts(
        self, scores: Rows, positions: Rows, n_classes: int, xp: Arithmetic = NUMPY
    ) -> Doubts:
        novelty = xp.total(scores) / self.novel_beyond
        return Doubts(0 * scores + 1, novelty, novelty > 1, novelty < -1)


class Adapter(Protocol):
    def transform(self, rows: Rows, xp: Arithmetic = NUMPY) -> Rows: ...


@dataclass
class Classifier:
    n_features: int
    adapters: Sequence[Adapter]
    scorer: Scorer
    calibration: Doubting | None
    """None for a bare HP or STHP, whose scores rank the classes and say no more."""

    def read(self, rows: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
        for adapter in self.adapters:
            rows = adapter.transform(rows, xp)
        return self.scorer.read(rows, xp)

    def assess(self, X: NDArray[Any]) -> Assessment:
        return Assessment.joined(self._in_blocks(X, self._assess))

    def positions(self, X: NDArray[Any]) -> FloatArray:
        """Where rows lie as the method sees them. Novelty and likeness are distances there."""
        return np.concatenate(self._in_blocks(X, lambda rows: self.read(rows)[1]))

    def _assess(self, rows: NDArray[Any]) -> Assessment:
        scores, positions = self.read(rows)
        if self.calibration:
            return self.calibration.assess(scores, positions)
        nothing = np.full(len(rows), np.nan), np.full(len(rows), "", object)
        return Assessment(NUMPY.softmax(scores), *nothing)

    def _in_blocks(self, X: NDArray[Any], work: Callable[[NDArray[Any]], Any]) -> list[Any]:
        n_prototypes = len(self.scorer.centres) if isinstance(self.scorer, NearestPrototype) else 0
        parts = list(blocks(len(X), max(X.shape[1], n_prototypes, _LEAST_BLOCK_WIDTH))) or [
            slice(0)
        ]
        results: list[Any] = [None] * len(parts)

        def fill(number: int) -> None:
            results[number] = work(X[parts[number]])

        for_each(fill, range(len(parts)))
        return results
