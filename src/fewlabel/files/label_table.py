"""Reading a user's table of labels, and writing the tables that are given back as one."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files import label_studio
from fewlabel.files.columns import Columns, find_columns
from fewlabel.files.given import GivenLabels, Picked, folded
from fewlabel.files.matching import Matcher
from fewlabel.files.sheets import Row, as_text, object_as_sheet, read_sheet, write_csv

GIVEN, PREDICTED = "given", "predicted"
RESULT_COLUMNS = ("source", "predicted", "confidence", "flag", "new_group")
_PICKED = "picked"
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def read_label_table(
    table: Path | Mapping[Any, Any],
    matcher: Matcher,
    file_column: str | None = None,
    label_column: str | None = None,
    known_classes: Collection[str] = (),
) -> GivenLabels:
    """The labels that a person gave in a file, or by file name. Predictions are left out.

    `known_classes` are those of the run that wrote the table, if one did.
    """
    given = GivenLabels()
    if isinstance(table, Path):
        path, sheet = table, read_sheet(table, given.notes)
    else:
        path, sheet = Path("labels"), object_as_sheet(table)
    columns, rows = find_columns(path, sheet, file_column, label_column)
    labels = [_label(path, row, columns) for row in rows]
    shown = labels.copy()
    picked_column = columns.position(_PICKED)
    picked = [_picked(row, picked_column) for row in rows]
    ours = [columns.file, columns.label, picked_column if any(picked) else None]
    if _holds_predictions(path, columns, rows):
        given.from_a_run = True
        ours += map(columns.position, RESULT_COLUMNS)
        _drop_predictions(columns, rows, labels, picked, given.notes)
    own = [i for i, title in enumerate(columns.titles) if title and i not in ours]
    given.own_columns = [columns.titles[i] for i in own]

    cells = [_file_cell(row, columns) for row in rows]
    candidates, gone, lines = matcher.candidates(cells), [], dict[str, int]()
    for row, cell, names, label, how in zip(rows, cells, candidates, labels, picked, strict=True):
        if label and len(names) > 1:
            raise FewLabelError(
                f'{path}, line {row.line}: "{cell}" matches {some_of(names)}. '
                "Give its whole path, with folder and extension."
            )
        if label and not cell:
            raise FewLabelError(f'{path}, line {row.line}: "{label}" has no file name. Add one.')
        name = names[0] if len(names) == 1 else cell
        if label:
            if folded(earlier := given.labels.setdefault(name, label)) != folded(label):
                raise FewLabelError(
                    f'{path}: "{name}" is "{earlier}" in line {lines[name]} and "{label}" in '
                    f"line {row.line}. Keep one label per image."
                )
            if lines.setdefault(name, row.line) == row.line and not names:
                gone.append(name)
        if how and label:
            given.picked[name] = how
        if name and any(row.cells[i] for i in own):
            given.own_cells.setdefault(name, [row.cells[i] for i in own])

    for names, label, seen in zip(candidates, labels, shown, strict=True):
        if seen and not label and len(names) == 1:
            given.predictions[names[0]] = seen

    if gone and len(gone) == len(given.labels) and not given.predictions:
        raise FewLabelError(
            f"{path}: none of its labelled files ({some_of(gone)}) is among the images. "
            "Check the folder, and the column of file names."
        )
    if gone:
        files = counted(len(gone), "labelled file")
        given.notes.append(f"Not among the images: {files} ({some_of(gone)}). The labels are kept.")
    _restore_numbers(given, known_classes)
    given.merge_spellings()
    return given


def _label(path: Path, row: Row, columns: Columns) -> str:
    ticked = label_studio.choices(row.cells[columns.label].strip())
    if len(ticked) > 1:
        raise FewLabelError(
            f"{path}, line {row.line} has the labels {some_of(ticked)}. Keep one label per image."
        )
    return ticked[0] if ticked else ""


def _picked(row: Row, column: int | None) -> Picked | None:
    text = "" if column is None else row.cells[column].strip().lower()
    return Picked(text) if text and text in list(Picked) else None


def _file_cell(row: Row, columns: Columns) -> str:
    name = row.cells[columns.file]
    folder = "" if columns.folder is None else row.cells[columns.folder].strip()
    return f"{folder}/{name.strip()}" if folder and name else name


def _holds_predictions(path: Path, columns: Columns, rows: list[Row]) -> bool:
    """Whether this is a run's `labels.csv`. One that lost the columns that tell is refused."""
    source, predicted = columns.position("source"), columns.position("predicted")
    sources = set() if source is None else {folded(row.cells[source]) for row in rows}
    cure = "Give back labels.csv with all its columns"
    if not sources & {GIVEN, PREDICTED}:
        for title in ("confidence", "predicted"):
            if columns.position(title) not in (None, columns.label):
                raise FewLabelError(
                    f'{path} has a "{title}" column but no "source" that says which labels are '
                    f'only predicted. {cure}, or, if all labels are yours, rename "{title}".'
                )
        return False
    if source is not None and (unknown := sources - {GIVEN, PREDICTED, ""}):
        row = next(row for row in rows if folded(row.cells[source]) in unknown)
        raise FewLabelError(
            f'{path}, line {row.line}: the source is "{row.cells[source]}". Type "{GIVEN}" to '
            f'confirm the label, or "{PREDICTED}".'
        )
    if predicted is None and PREDICTED in sources:
        raise FewLabelError(
            f'{path} has no "predicted" column, so edits cannot be told from predictions. {cure}.'
        )
    return True


def _drop_predictions(
    columns: Columns,
    rows: list[Row],
    labels: list[str],
    picked: list[Picked | None],
    notes: list[str],
) -> None:
    """Empty each label that is only the model's answer, and mark those that the answer led to."""
    source, answer = columns.position("source"), columns.position("predicted")
    if source is None or answer is None:
        return
    answers = [row.cells[answer].strip() for row in rows]
    unconfirmed = [i for i, row in enumerate(rows) if folded(row.cells[source]) != GIVEN]

    # A class is renamed if its name has left `label` altogether. Other edits may come on top.
    replacements = defaultdict[str, Counter[str]](Counter)
    in_use = {folded(label) for label in set(labels)}
    vanished = {name for name in set(answers) if name and folded(name) not in in_use}
    for label, old in zip(labels, answers, strict=True):
        if label and old in vanished:
            replacements[old][label] += 1
    renamed = {}
    for old, news in replacements.items():
        [(new, count)] = news.most_common(1)
        if count > max(1, news.total() / 2):
            renamed[old] = new
            notes.append(f'Took "{new}" as the new name of "{old}".')

    for i in unconfirmed:
        shown = renamed.get(answers[i], answers[i])
        if labels[i] == shown or folded(labels[i]) == folded(shown):
            labels[i] = ""
        elif labels[i] and answers[i]:
            picked[i] = Picked.REVIEWED


def _restore_numbers(given: GivenLabels, known_classes: Collection[str]) -> None:
    """A spreadsheet saves the class `007` as `7`. Undo that, where the class is known."""
    spelled = defaultdict(list)
    for name in filter(_NUMBER.fullmatch, known_classes):
        spelled[float(name.replace(",", "."))].append(name)
    restored = {}
    in_table = {*given.labels.values(), *given.predictions.values()}
    for label in filter(_NUMBER.fullmatch, in_table - set(known_classes)):
        if len(names := spelled[float(label.replace(",", "."))]) == 1:
            restored[label] = names[0]
    given.rename(restored)


def write_label_table(
    path: Path, titles: Sequence[str], rows: Iterable[Sequence[str]], given: GivenLabels
) -> None:
    """Write `rows`, which start with a file name, and after each what `given` holds of it."""
    no_cells = [""] * len(given.own_columns)
    added = [*titles, *([_PICKED] if given.picked else [])]
    own_titles = [f"{t} (yours)" if folded(t) in added else t for t in given.own_columns]

    def lines() -> Iterator[list[str]]:
        yield [as_text(title) for title in (*added, *own_titles)]
        for row in rows:
            cells = [as_text(cell) for cell in row]
            if given.picked:
                cells.append(given.picked.get(row[0], ""))
            # A latitude of -33.9 is the user's number, and no formula.
            own = given.own_cells.get(row[0], no_cells)
            yield cells + [cell if _NUMBER.fullmatch(cell) else as_text(cell) for cell in own]

    write_csv(path, lines())
