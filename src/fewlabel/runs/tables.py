"""The tables that a run hands out. Each row has a key, so any copy of one can come back."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewlabel.files import row_keys
from fewlabel.files.atomic import copy_aside
from fewlabel.files.label_table import (
    CLEARED,
    DUPLICATE_OF,
    GIVEN,
    ODDNESS,
    PICKED,
    PREDICTED,
    RESULT_COLUMNS,
    TAKEN,
)
from fewlabel.files.retyping import NUMBER
from fewlabel.files.row_keys import RowKey, name_check
from fewlabel.files.sheets import as_text, write_csv
from fewlabel.inference.decision import Decision
from fewlabel.progress import Progress
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.ledger import Record
from fewlabel.runs.source import Picture

Rows = Iterator[list[str]]


class Prediction(NamedTuple):
    picture: Picture
    label: str
    confidence: float
    """NaN where the model is not calibrated."""
    flag: str
    group: int
    """From 1, or 0 for none."""
    oddness: float | None
    """In a run with one class, where it is what ranks the images."""
    duplicate_of: str
    is_cleared: bool | None
    """None in a run that clears nothing."""
    taken: str


def decision_now(scores: dict[str, Any], held: Holdings) -> Decision:
    """That of `scores.npz`, with the names that its classes have now."""
    decision = Decision.stored_in(scores)
    decision.classes = held.ledger.names_now(decision.classes, int(scores.get("n_renamings", 0)))
    return decision


def _label_as_shown(held: Holdings) -> Callable[[str], str]:
    return cache(partial(held.ledger.scheme.among, classes={*held.ledger.classes()}))


def predictions_in(scores: dict[str, Any], held: Holdings) -> Iterator[Prediction]:
    """Those of `scores.npz`, for the pictures where they are now, and by the classes' names now."""
    decision, chances, source = decision_now(scores, held), scores["probabilities"], held.source
    names, blank = scores["file_name"].tolist(), np.zeros(len(chances), "S1")  # as in format 1
    digests = scores.get("digest", blank).astype(str).tolist()
    now = source.pictures(names)
    is_there = [source.holds(Picture(*then)) for then in zip(names, digests, strict=True)]
    taken = set() if all(is_there) else set(compress(now, is_there))
    columns = (
        decision.labels(chances, scores["novelty"]).tolist(),
        (
            decision.confidence(chances) * (1 if scores.get("is_calibrated", True) else np.nan)
        ).tolist(),
        scores.get("flag", blank).astype(str).tolist(),
        scores.get("new_group", np.zeros(len(chances), int)).tolist(),
        scores["novelty"].tolist() if decision.ranks_by_oddness else [None] * len(chances),
        ["" if row < 0 else names[row] for row in scores.get("duplicate_of", [-1] * len(names))],
        scores["cleared"].tolist() if "cleared" in scores else [None] * len(chances),
        scores.get(TAKEN, blank).astype(str).tolist(),
    )
    for picture, digest, is_same, *rest in zip(now, digests, is_there, *columns, strict=True):
        if is_same:
            yield Prediction(picture, *rest)
        elif moved := next((p for p in source.copies(digest) if p not in taken), None):
            taken.add(moved)
            yield Prediction(moved, *rest)


def row_key(
    held: Holdings, picture: Picture, name: str, label: str, given: bool, size: int = 0
) -> str:
    edition = held.ledger.journal.edition
    return str(RowKey(edition, picture.digest, name_check(name), label, given, size))


class _OwnColumns:
    def __init__(self, held: Holdings) -> None:
        cells = (cell for r in held.ledger.records.values() for cell in r.own_cells.items())
        self.titles = list(dict.fromkeys(title for title, text in cells if text))

    def of(self, record: Record | None) -> list[str]:
        return [record.own_cells.get(title, "") if record else "" for title in self.titles]


def _by_name(held: Holdings, records: Iterable[Record]) -> list[tuple[str, Record]]:
    return sorted(((held.name_of(record), record) for record in records), key=lambda pair: pair[0])


def result_rows(held: Holdings, predictions: Iterable[Prediction]) -> Rows:
    """The titles, a row per prediction, and then the labelled pictures that have none."""
    records, own = held.ledger.records, _OwnColumns(held)
    pairs = [(p, records.get(p.picture)) for p in predictions]
    as_shown = _label_as_shown(held)
    shown = {record for _, record in pairs if record}
    others = [
        record
        for record in records.values()
        if (record.label or any(record.own_cells.values()))
        if not record.is_guest and record not in shown
    ]
    sizes = Counter((record and record.label) or p.label for p, record in pairs)
    sizes.update(record.label for record in others if record.label)

    ranking = [ODDNESS] if pairs and pairs[0][0].oddness is not None else []
    clearing = [CLEARED] if pairs and pairs[0][0].is_cleared is not None else []
    timing = [TAKEN] if any(p.taken for p, _ in pairs) else []
    titles = [*RESULT_COLUMNS, *ranking, DUPLICATE_OF, *clearing, *timing]
    yield ["file_name", "label", *titles, PICKED, row_keys.TITLE, *own.titles]
    for prediction, record in pairs:
        picture, answer, confidence, flag, group, oddness, original, is_cleared, taken = prediction
        given = as_shown(record.label) if record else ""
        label, picked = given or answer, record.picked if record else None
        figures = f"{confidence:.3f}" if confidence >= 0 else "", flag, str(group or "")
        key = row_key(held, picture, picture.name, label, bool(given), sizes[label])
        start = picture.name, label, GIVEN if given else PREDICTED, answer
        yield [
            *start,
            *figures,
            *(f"{oddness:.3f}" for _ in ranking),
            original,
            *(CLEARED if is_cleared and not given else "" for _ in clearing),
            *(taken for _ in timing),
            picked or "",
            key,
            *own.of(record),
        ]
    for name, record in _by_name(held, others):
        label = as_shown(record.label)
        key = row_key(held, record.picture, name, label, bool(label), sizes[label])
        start = name, label, GIVEN if label else "", ""
        yield [*start, *[""] * (len(titles) - 2), record.picked or "", key, *own.of(record)]


def question_rows(held: Holdings, asked: Sequence[str], with_given: bool) -> Rows:
    """The titles, the images to label, and then all that the run holds, if that is wanted."""
    records, own = held.ledger.records, _OwnColumns(held)
    pictures = held.source.pictures(asked)
    yield ["file_name", "label", PICKED, row_keys.TITLE, *own.titles]
    for picture in pictures:
        key, picked = (
            row_key(held, picture, picture.name, "", False),
            held.ledger.asked[picture.name],
        )
        yield [picture.name, "", picked, key, *own.of(records.get(picture))]
    listed = set(pictures)
    rest = (r for r in records.values() if with_given and not (r.is_guest or r.picture in listed))
    for name, record in _by_name(held, rest):
        if record.label or any(record.own_cells.values()):
            key = row_key(held, record.picture, name, record.label, bool(record.label))
            yield [name, record.label, record.picked or "", key, *own.of(record)]


def keep_aside(out: Path, progress: Progress) -> None:
    if out.exists():
        old = copy_aside(out, "old")
        progress.note(f"{out} may hold your labels, so it is kept as {old.name}.")


def write_as_csv(path: Path, rows: Rows) -> None:
    titles = next(rows)
    own = titles.index(row_keys.TITLE) + 1

    def escaped(row: list[str]) -> list[str]:
        # A latitude of -33.9 is the user's number, and no formula.
        theirs = (cell if NUMBER.fullmatch(cell) else as_text(cell) for cell in row[own:])
        return [*map(as_text, row[:own]), *theirs]

    write_csv(path, map(escaped, chain([titles], rows)))
