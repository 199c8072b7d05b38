"""What is kept of a pool's answers: small totals, which workers make and the run adds up."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.estimates.tallies import tally_of
from fewlabel.files.label_table import ODDNESS, TAKEN
from fewlabel.inference.classifier import Calibration, Doubting
from fewlabel.runs.counting import NO_GROUP, WHOLE_POOL, require_countable
from fewlabel.runs.large.answering import PROBABILITIES
from fewlabel.shards.store import NAME, among, vectors_in

GROUP = "group"
_MOST_NOVEL, _MOST_UNSURE = -1, -2
# Enough of each kind for the report's galleries, and for a sitting at the page.
_PER_DOUBT, _PER_CLASS, _OF_ALL_CLASSES = 300, 50, 3000


@dataclass
class Totals:
    tallies: dict[tuple[int, str], FloatArray] = field(default_factory=dict)
    """Of the unlabelled rows, by cohort and group."""
    predicted: Counter[int] = field(default_factory=Counter)
    n_predicted: int = 0
    """With one class, the novel rows are among these, and not among those above."""
    flags: Counter[str] = field(default_factory=Counter)
    groups: set[str] = field(default_factory=set)
    named: list[pa.Table] = field(default_factory=list)
    """The rows that were asked for by name, with their `group`."""
    notable: dict[int, list[tuple[float, str]]] = field(default_factory=dict)
    """By class, or kind of doubt: a few names, each with its rank."""

    def add(self, other: "Totals", tallying: "Tallying") -> None:
        for key, tally in other.tallies.items():
            self.tallies[key] = self.tallies.get(key, 0) + tally
        self.predicted += other.predicted
        self.n_predicted += other.n_predicted
        self.flags += other.flags
        self.groups |= other.groups
        require_countable(tallying.by, len(self.groups), tallying.n_classes)
        self.named += other.named
        for kind, ranked in other.notable.items():
            merged = sorted(self.notable.get(kind, []) + ranked)
            self.notable[kind] = merged[: tallying.room_for(kind)]

    def by_cohort(self, groups: Sequence[str]) -> dict[int, FloatArray]:
        nothing = np.zeros_like(next(iter(self.tallies.values())))
        return {
            cohort: np.stack([self.tallies.get((cohort, group), nothing) for group in groups])
            for cohort in {cohort for cohort, _ in self.tallies}
        }

    def notable_names(self) -> list[str]:
        return sorted({name for ranked in self.notable.values() for _, name in ranked})


@dataclass
class Tallying:
    calibration: Doubting | None
    n_classes: int
    labelled: list[str]
    by: str | None = None
    """A column's title, or "folder", "top-folder" or "day"."""
    wanted: Sequence[str] = ()

    def of(self, batches: Iterable[pa.Table], cohort: int) -> Totals:
        totals = Totals()
        for rows in batches:
            totals.add(self._of_batch(rows, cohort), self)
        return totals

    def room_for(self, kind: int) -> int:
        return _PER_DOUBT if kind < 0 else min(_PER_CLASS, 1 + _OF_ALL_CLASSES // self.n_classes)

    def _of_batch(self, rows: pa.Table, cohort: int) -> Totals:
        groups = self._groups(rows).combine_chunks().dictionary_encode()
        titles = groups.dictionary.to_pylist()
        require_countable(self.by, len(titles), self.n_classes)
        totals = Totals(groups=set(titles), flags=Counter(rows["flag"].drop_null().to_pylist()))
        if len(wanted := np.flatnonzero(among(rows[NAME], self.wanted))):
            named = rows.select([NAME, "source", ODDNESS, PROBABILITIES]).take(wanted)
            totals.named = [named.append_column(GROUP, groups.take(wanted).dictionary_decode())]

        is_open = ~among(rows[NAME], self.labelled).to_numpy()
        chances = vectors_in(rows, PROBABILITIES)[is_open]
        novelty, answers = rows[ODDNESS].to_numpy()[is_open], chances.argmax(axis=1)
        totals.predicted.update(answers[(novelty <= 1) | (self.n_classes > 1)].tolist())
        totals.n_predicted = len(answers)
        if isinstance(self.calibration, Calibration):
            numbers = groups.indices.to_numpy()[is_open]
            tallies = tally_of(chances, novelty, self.calibration, numbers, len(titles))
            totals.tallies = {(cohort, title): tallies[n] for n, title in enumerate(titles)}
        totals.notable = self._notable(rows[NAME].filter(is_open), chances, novelty, answers)
        return totals

    def _notable(
        self, names: pa.ChunkedArray, chances: FloatArray, novelty: FloatArray, answers: IntArray
    ) -> dict[int, list[tuple[float, str]]]:
        def first(kind: int, rows: IntArray, ranks: FloatArray) -> list[tuple[float, str]]:
            rows = rows[np.argsort(ranks[rows], kind="stable")[: self.room_for(kind)]]
            return list(zip(ranks[rows].tolist(), names.take(rows).to_pylist(), strict=True))

        # Novelty's later digits say nothing of a row, so they draw a class's members at random.
        lots = np.nan_to_num(novelty.astype(float) * 1e4 % 1)
        kinds = {int(code): (answers == code, lots) for code in np.unique(answers)}
        kinds[_MOST_NOVEL] = novelty > 1, -novelty
        kinds[_MOST_UNSURE] = novelty <= 1, chances.max(axis=1)
        return {k: first(k, np.flatnonzero(rows), ranks) for k, (rows, ranks) in kinds.items()}

    def _groups(self, rows: pa.Table) -> pa.ChunkedArray:
        title = TAKEN if self.by == "day" and self.by not in rows.column_names else self.by
        if title in rows.column_names:
            texts = pc.utf8_trim_whitespace(rows[title].cast("string"))
            texts = texts if title == self.by else pc.utf8_slice_codeunits(texts, 0, 10)
            return pc.if_else(pc.equal(texts, ""), None, texts).fill_null(NO_GROUP)
        if below := {"folder": "/[^/]*$", "top-folder": "(?s)/.*"}.get(self.by or ""):
            folders = pc.replace_substring_regex(rows[NAME], below, "")
            return pc.if_else(pc.match_substring(rows[NAME], "/"), folders, ".")
        return pa.chunked_array([pa.repeat(NO_GROUP if self.by else WHOLE_POOL, len(rows))])
