"""Telling a person's edits from all else, in a table that fewlabel wrote and that came back."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from fewlabel.errors import FewLabelError
from fewlabel.files.given import Picked, folded
from fewlabel.files.label_table import GIVEN, PREDICTED, LabelTable, TableRow
from fewlabel.files.retyping import may_be_retyped
from fewlabel.files.row_keys import RowKey
from fewlabel.files.schemes import opposite_of
from fewlabel.files.sheets import ROWS_IN_A_SHEET
from fewlabel.inference.decision import Decision
from fewlabel.runs import run_folder
from fewlabel.runs.changes import Changes, Edit
from fewlabel.runs.ledger import OLD_TABLE

Keyed = tuple[TableRow, RowKey]
_LISTED = re.compile(r"\w\s*[;|,]\s*[^\W\d]")


def class_edits(table: LabelTable, changes: Changes) -> list[Edit]:
    retyping = Retyping(table, changes.ledger.classes())
    edits = list(edits_by_key(table, retyping, changes))
    if table.holds_predictions:
        edits += edits_by_prediction(table, retyping, changes)
    else:
        plain = (row for row in table.rows if row.label and not row.key)
        edits += [Edit(row, retyping.meant(row), row.picked) for row in plain]
    changes.imported.notes += retyping.notes()
    if several := next((e.label for e in edits if not e.is_copy and _LISTED.search(e.label)), ""):
        changes.imported.notes.append(
            f'"{several}" counts as one class. If a cell lists several tags, add --tags.'
        )
    return edits


class Retyping:
    """Which of the known classes a spreadsheet has retyped in this table."""

    def __init__(self, table: LabelTable, known_classes: Collection[str]) -> None:
        self._table, self._meant = table, dict[str, str]()
        rows, written = table.rows, defaultdict[str, Counter[str]](Counter)
        sizes = {}
        for row in rows:
            if row.key and row.key.label:
                written[row.key.label][row.label] += 1
                sizes[row.key.label] = row.key.class_size
        untouched, typed = {row.predicted for row in rows}, {row.label for row in rows}
        self._known = {*known_classes, *written}
        self._retyped = set()
        for name, cells in written.items():
            alike = {cell: n for cell, n in cells.items() if may_be_retyped(name, cell)}
            # A few rows that now name another class are corrections, if the `predicted` column,
            # in which nobody types, shows that the program left this name alone.
            is_few = 2 * sum(alike.values()) <= sizes[name] and alike.keys() <= {*self._known, ""}
            if sum(alike.values()) > cells[name] and not (is_few and name in untouched):
                self._retyped.add(name)
        self._unseen = self._known - untouched - typed

    def leaves(self, written: str, cell: str) -> bool:
        """Whether `cell` is only what became of the label that was `written` there."""
        return written in self._retyped and may_be_retyped(written, cell)

    def meant(self, row: TableRow) -> str:
        """The class behind a label that the person typed."""
        cell = row.label
        if cell not in self._meant:
            suspects = self._retyped | (set() if cell in self._known else self._unseen)
            classes = sorted(
                {c for c in suspects if may_be_retyped(c, cell)} | {cell} & self._known
            )
            if len(classes) > 1:
                quoted = " or ".join(f'"{name}"' for name in classes)
                raise self._table.error(
                    row,
                    f'"{cell}" may be {quoted}, which a spreadsheet saves alike. Make this edit in '
                    "a workbook from `fewlabel export --to xlsx`, whose cells are text.",
                )
            self._meant[cell] = classes[0] if classes else cell
        return self._meant[cell]

    def notes(self) -> list[str]:
        return [
            f'Read "{cell}" as the class "{name}", which a spreadsheet saves that way.'
            for cell, name in self._meant.items()
            if cell != name
        ]


def edits_by_key(table: LabelTable, retyping: Retyping, changes: Changes) -> Iterator[Edit]:
    """Each row is compared with what its key says was written. Renamings go into `changes`."""
    ledger, classes = changes.ledger, defaultdict[tuple[str, str], list[Keyed]](list)
    for row in table.rows:
        if row.key:
            classes[row.key.edition, row.key.label].append((row, row.key))
    new_names = {
        written: new
        for written, rows in classes.items()
        if (new := _new_name(table, rows, retyping))
    }
    applied = _apply_renamings(new_names, classes, changes)

    for (edition, old), rows in classes.items():
        renamings = {new for *was, new in ledger.read_as if was == [edition, old]}
        renamings.add(new_names.get((edition, old), old))
        # Replacing "good" throughout a sheet also reaches the predictions "not good".
        renamings |= {
            opposite_of(new) for (_, c), new in new_names.items() if old == opposite_of(c)
        }
        renamings |= {opposite_of(new) for _, c, new in ledger.read_as if old == opposite_of(c)}
        is_ours = edition in ledger.editions
        cells = {row.label for row, _ in rows}
        same = {c for c in cells if folded(c) == folded(old) or retyping.leaves(old, c)}
        for row, key in rows:
            label = old if row.label in same else row.label and retyping.meant(row)
            if not key.is_given:
                is_corrected = label != old and label not in renamings
                if label and (is_corrected or row.source == GIVEN):
                    yield Edit(row, label, Picked.REVIEWED if old else row.picked)
            elif not is_ours:
                yield Edit(row, label, row.picked, is_copy=label in (old, *renamings))
            elif label != old and (edition, old, label) not in applied:
                yield Edit(row, label, row.picked)


def _new_name(table: LabelTable, rows: list[Keyed], retyping: Retyping) -> str | None:
    """It is a renaming only if all the class's rows, a given one among them, got one new name."""
    row, key = rows[0]
    if not row.label or row.label == key.label or retyping.leaves(key.label, row.label):
        return None
    if not key.class_size or any(other.label != row.label for other, _ in rows):
        return None
    n_rows = len({(other.digest, other.name_check) for _, other in rows})
    if n_rows < key.class_size and len(table.rows) == ROWS_IN_A_SHEET - 1:
        raise FewLabelError(
            f"{table.path} ends at row {ROWS_IN_A_SHEET:,}, where a spreadsheet cuts a table off, "
            f'so it cannot rename "{key.label}". Undo that, and rename it in `fewlabel review`.'
        )
    if n_rows == key.class_size and any(other.is_given for _, other in rows):
        return retyping.meant(row)
    return None


def _apply_renamings(
    new_names: dict[tuple[str, str], str],
    classes: dict[tuple[str, str], list[Keyed]],
    changes: Changes,
) -> set[tuple[str, str, str]]:
    """Returns the renamings that reach the whole run. For others, the given rows speak alone."""
    ledger = changes.ledger
    known = {folded(name): name for name in ledger.classes()}
    leaving = {old for _, old in new_names}
    applied = set()
    for (edition, old), new in new_names.items():
        if (edition, old, new) in ledger.read_as:
            continue
        is_current = edition in ledger.editions and old in known.values()
        is_current = is_current and ledger.renamed_since(old, ledger.editions[edition]) == old
        joins = folded(new) in known and known[folded(new)] not in leaving
        # Moving a class's only rows to another class says nothing of its labels that have no row.
        if joins and all(key.is_given for _, key in classes[edition, old]):
            continue
        changes.parts.setdefault("read_as", []).append([edition, old, new])
        if is_current:
            changes.rename(old, known[folded(new)] if joins else new)
            applied.add((edition, old, new))
    return applied | ledger.read_as


def with_what_was_written(table: LabelTable, run: Path) -> LabelTable:
    """The run's own table may have lost every column that tells a prediction from a label."""
    is_bare = not (table.holds_predictions or any(row.key for row in table.rows))
    if not (is_bare and (scores := run_folder.read_scores(run))):
        return table
    answers = Decision.stored_in(scores).labels(scores["probabilities"], scores["novelty"]).tolist()
    sources = (GIVEN if is_given else PREDICTED for is_given in scores["is_given"])
    written = dict(
        zip(scores["file_name"].tolist(), zip(sources, answers, strict=True), strict=True)
    )
    rows = []
    for row in table.rows:
        source, answer = written.get(row.file, ("", ""))
        rows.append(row._replace(source=source, predicted=answer))
    return replace(table, rows=rows, holds_predictions=True)


def edits_by_prediction(table: LabelTable, retyping: Retyping, changes: Changes) -> Iterator[Edit]:
    """For a run's rows that have no key: `predicted` is all that tells what was written."""
    rows = [row for row in table.rows if not row.key]
    predicted, given = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for row in rows:
        (given if row.source == GIVEN else predicted)[row.predicted].add(row.label)
    renamed = {
        old: new
        for old, (new, *others) in predicted.items()
        if not others and new in given[old] and old not in given[old]
    }
    for old, new in renamed.items() if changes.by == OLD_TABLE else ():
        if new and not may_be_retyped(old, new):  # its stored predictions have the old name
            changes.rename(old, new)
    for row in rows:
        label = row.label and retyping.meant(row)
        if row.source == GIVEN:
            yield Edit(row, label, row.picked, is_copy=True)
        elif label and not _is_same(renamed.get(row.predicted, row.predicted), row.label):
            yield Edit(row, label, Picked.REVIEWED if row.predicted else row.picked)


def _is_same(written: str, cell: str) -> bool:
    return folded(written) == folded(cell) or may_be_retyped(written, cell)
