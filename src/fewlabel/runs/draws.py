"""The random draws that a run has made, as the journal keeps them and as rows of a pool."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import BoolArray, FloatArray, IntArray
from fewlabel.estimates.evidence import Evidence
from fewlabel.estimates.tallies import Tallies
from fewlabel.estimates.weights import NEVER, Audit, Round, weigh
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.classifier import Calibration
from fewlabel.inference.model import Model
from fewlabel.inference.tags import TagCalibration
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.ledger import Ask, Ledger
from fewlabel.runs.tag_evidence import tag_evidence

Keys = NDArray[np.uint64]
DRAWN = (Picked.RANDOM, Picked.AUDIT)


def keys_of(digests: Sequence[str]) -> Keys:
    """A random number per picture, which follows its content. Each copy has its own."""
    seen, parts = Counter[str](), []
    for digest in digests:
        seen[digest] += 1
        parts.append(hashlib.blake2b(f"{digest} {seen[digest]}".encode(), digest_size=8).digest())
    return np.frombuffer(b"".join(parts), "<u8")


def _short(keys: Keys) -> NDArray[np.uint32]:
    """In a pool of a million, one added image in 4,000 is then taken for an old one."""
    return keys.astype("<u4")


@dataclass(frozen=True)
class History:
    """What the journal says of draws at one moment."""

    asks: Sequence[Ask] = ()
    cohorts: Sequence[str] = ()
    skipped: frozenset[str] = frozenset()

    @classmethod
    def of(cls, ledger: Ledger) -> "History":
        return cls(tuple(ledger.asks), tuple(ledger.cohorts), frozenset(ledger.skipped))


@dataclass
class Draws:
    """A run's draws and labels, by the rows of its images as they are today."""

    names: list[str]
    digests: Sequence[str]
    given: GivenLabels
    history: History = field(default_factory=History)
    measures: bool = True
    """False where no figure is wanted, which spares the fits that test on the audit."""

    @classmethod
    def of(cls, embedded: Embeddings, held: Holdings, measures: bool = True) -> "Draws":
        names, history = embedded.file_names, History.of(held.ledger)
        known = names, embedded.digests or names, held.given(), history, measures
        if held.source.is_sharded:
            from fewlabel.runs.large.draws import ShardedDraws
            from fewlabel.runs.large.source import ShardedSource

            return ShardedDraws(*known, cast(ShardedSource, held.source).sampling)
        return cls(*known)

    @cached_property
    def keys(self) -> Keys:
        return keys_of(self.digests)

    @cached_property
    def labelled_at(self) -> IntArray:
        times = np.full(len(self.names), NEVER)
        for name in self.given.labels.keys() & self._rows.keys():
            times[self._rows[name]] = self.given.labelled_at.get(name, 0)
        return times

    @property
    def is_open(self) -> BoolArray:
        return self.labelled_at == NEVER

    @property
    def in_sampling_frame(self) -> BoolArray:
        """The unlabelled images that stand for the pool, whether or not they were drawn."""
        return self.is_open

    @property
    def share_in_reach(self) -> float:
        """The chance that an image had of being among those that can be drawn."""
        return 1

    def tallies(
        self, probabilities: FloatArray, novelty: FloatArray, calibration: Calibration
    ) -> Tallies | None:
        """Of the pool's unlabelled images, where they are not all here."""
        return None

    def among(self, names: Iterable[str]) -> BoolArray:
        chosen = np.zeros(len(self.names), bool)
        chosen[[self._rows[name] for name in names if name in self._rows]] = True
        return chosen

    def picked(self, *ways: Picked) -> BoolArray:
        return self.among(name for name, how in self.given.picked.items() if how in ways)

    @cached_property
    def is_passed_over(self) -> BoolArray:
        return self.among(self.history.skipped)

    @cached_property
    def accepted_in_bulk(self) -> BoolArray:
        return self.among(self.given.accepted_in_bulk())

    @cached_property
    def is_evidence(self) -> BoolArray:
        """A person's own answer, and no accepted guess."""
        return ~self.is_open & ~self.picked(Picked.REVIEWED)

    @cached_property
    def cohorts(self) -> IntArray:
        """Per image, the first record of the pool that lists it, from 1, or 0 for none."""
        cohorts = np.zeros(len(self.names), int)
        for number, listed in reversed(list(enumerate(self.history.cohorts, 1))):
            known = np.frombuffer(base64.b64decode(listed), "<u4")
            cohorts[np.isin(_short(self.keys), known)] = number
        return cohorts

    @cached_property
    def cohort_sizes(self) -> IntArray:
        return np.bincount(self.cohorts)

    def new_cohort(self) -> str:
        """For the journal: the images that no record of the pool lists yet."""
        new = np.sort(_short(self.keys[self.cohorts == 0]))
        return base64.b64encode(new.tobytes()).decode()

    @cached_property
    def audit(self) -> Audit:
        rounds = sorted(self._rounds(), key=lambda one: one.at) if self.measures else []
        return weigh(
            rounds,
            labelled_at=self.labelled_at,
            is_evidence=self.is_evidence,
            cohorts=self.cohorts,
            sizes=self.cohort_sizes,
        )

    def rows_of(self, ask: Ask) -> IntArray:
        """-1 for pictures that are gone."""
        return np.array([self._find(*picture) for picture in ask.pictures], int)

    def not_reached(self) -> IntArray:
        """What the audits have drawn that the person has not come to yet, in order."""
        tails = [rows[end:] for ask, rows, end in self._progress() if ask.picked == Picked.AUDIT]
        rows = np.concatenate([np.empty(0, int), *tails])
        return rows[(rows >= 0) & self.is_open[rows] & ~self.is_passed_over[rows]]

    def drawable_rows(self) -> IntArray:
        """Drawing a skipped image again would let one answer stand in two rounds."""
        drawn = np.concatenate([np.empty(0, int), *(one.rows for one in self._rounds())])
        return np.setdiff1d(np.flatnonzero(self.in_sampling_frame), drawn)

    def _progress(self) -> list[tuple[Ask, IntArray, int]]:
        """Each draw, its rows, and how many of them come before the last answer or skip."""
        progress, was_passed = [], False
        is_met = self.picked(*DRAWN) | self.is_passed_over
        is_waiting = self.is_open & ~self.is_passed_over
        for ask in reversed([ask for ask in self.history.asks if ask.picked in DRAWN]):
            rows = self.rows_of(ask)
            end = 1 + int(np.flatnonzero((rows >= 0) & is_met[rows]).max(initial=-1))
            # An answer to this draw says nothing of how far the person got with an abandoned one.
            is_met[rows[rows >= 0]] = False
            if ask.is_whole:
                end = 0 if is_waiting[rows[rows >= 0]].any() else len(rows)
            if ask.picked == Picked.AUDIT:  # its rest is asked for before any later audit
                end, was_passed = len(rows) if was_passed else end, was_passed or end > 0
            progress.append((ask, rows, end))
        return progress[::-1]

    def _rounds(self) -> Iterator[Round]:
        is_taken = np.zeros(len(self.names), bool)
        for ask, rows, end in self._progress():
            kept = np.flatnonzero((rows[:end] >= 0) & ~is_taken[rows[:end]])
            is_taken[rows[kept]] = True
            # A draw's order is random, so its start is a draw with smaller chances.
            chances = np.array(ask.chances)[kept] * end / len(rows) if ask.chances else None
            yield Round(ask.at, rows[kept], chances)
        # A table may say that its rows were drawn at random, with no run to witness it.
        by_time = defaultdict(list)
        for row in np.flatnonzero(self.picked(Picked.RANDOM) & ~is_taken):
            by_time[int(self.labelled_at[row])].append(row)
        yield from (Round(at, np.array(rows), None) for at, rows in by_time.items())

    def _find(self, name: str, digest: str) -> int:
        row = self._rows.get(name)
        if row is not None and digest in ("", self.digests[row]):
            return row
        return self._by_digest.get(digest, -1)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    @cached_property
    def _by_digest(self) -> dict[str, int]:
        return {digest: row for row, digest in enumerate(self.digests)}


def evidence_of(
    model: Model,
    probabilities: FloatArray,
    novelty: FloatArray,
    draws: Draws,
    cross_fitted: FloatArray | None = None,
) -> Evidence | None:
    """Without `cross_fitted`, the model has learned from none of these images' labels."""
    if isinstance(calibration := model.classifier.calibration, TagCalibration):
        return tag_evidence(model.classes, calibration, probabilities, novelty, draws, cross_fitted)
    if not isinstance(calibration, Calibration):
        return None
    rows, audit = np.flatnonzero(~draws.is_open), draws.audit
    labels = [draws.given.labels[draws.names[row]] for row in rows]
    classes = [*model.classes, *sorted({*labels} - {*model.classes})]
    codes, positions = np.full(len(novelty), -1), {name: i for i, name in enumerate(classes)}
    codes[rows] = [positions[label] for label in labels]
    if cross_fitted is None:
        cross_fitted = probabilities[audit.labels_to_test]
    answers = probabilities, novelty, calibration
    return Evidence(classes, codes, *answers, audit, cross_fitted, draws.tallies(*answers))
