"""A table of labels, row by row as it stands. What its rows mean for a run is decided above."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fewlabel.errors import FewLabelError, some_of
from fewlabel.files import label_studio, row_keys
from fewlabel.files.columns import Columns, find_columns
from fewlabel.files.given import Picked, folded
from fewlabel.files.row_keys import RowKey
from fewlabel.files.sheets import Row, column_letters, object_as_sheet, read_sheet

GIVEN, PREDICTED, PICKED, ODDNESS = "given", "predicted", "picked", "oddness"
DUPLICATE_OF, CLEARED = "duplicate_of", "cleared"
RESULT_COLUMNS = ("source", "predicted", "confidence", "flag", "new_group")
_OUR_TITLES = (
    "file_name",
    "label",
    *RESULT_COLUMNS,
    ODDNESS,
    DUPLICATE_OF,
    CLEARED,
    PICKED,
    row_keys.TITLE,
)
_PICKED_BY_TEXT = {how.value: how for how in Picked}


class TableRow(NamedTuple):
    line: int
    file: str
    label: str
    source: str
    """`GIVEN`, `PREDICTED` or ""."""
    predicted: str
    picked: Picked | None
    key: RowKey | None
    own_cells: tuple[str, ...]


@dataclass
class LabelTable:
    path: Path
    """For messages. It is no file where the table was a Python object."""
    rows: list[TableRow]
    own_titles: list[str]
    """The user's own columns."""
    holds_predictions: bool
    notes: list[str]

    def error(self, row: TableRow, problem: str) -> FewLabelError:
        return FewLabelError(f"{self.path}, line {row.line}: {problem}")


def read_label_table(
    table: Path | Mapping[Any, Any], file_column: str | None = None, label_column: str | None = None
) -> LabelTable:
    """A file, a DataFrame, or labels by file name."""
    notes: list[str] = []
    if isinstance(table, Path):
        path, sheet = table, read_sheet(table, notes)
    else:
        path, sheet = Path("labels"), object_as_sheet(table)
    columns, rows = find_columns(path, sheet, file_column, label_column)
    holds_predictions = _holds_predictions(path, columns, rows)
    key, picked = columns.position(row_keys.TITLE), columns.position(PICKED)
    if picked is not None and {folded(r.cells[picked]) for r in rows} - {"", *_PICKED_BY_TEXT}:
        picked = None
    results = [
        columns.position(t) if holds_predictions else None for t in (*RESULT_COLUMNS, ODDNESS)
    ]
    ours = {columns.file, columns.label, key, picked, *results}
    if holds_predictions and key is not None:  # a user may have a column "cleared" of their own
        ours.add(columns.position(DUPLICATE_OF))
        if (cleared := columns.position(CLEARED)) is not None:
            ours |= set() if {r.cells[cleared] for r in rows} - {"", CLEARED} else {cleared}
    own = [
        position
        for position, title in enumerate(columns.titles)
        if position not in ours and (title or any(row.cells[position] for row in rows))
    ]

    def cell(row: Row, column: int | None) -> str:
        return "" if column is None else row.cells[column].strip()

    def parsed(row: Row) -> TableRow:
        name, folder = row.cells[columns.file], cell(row, columns.folder)
        return TableRow(
            line=row.line,
            file=f"{folder}/{name.strip()}" if folder and name else name,
            label=_label(path, row, columns),
            source=cell(row, results[0]).lower(),
            predicted=cell(row, results[1]),
            picked=_PICKED_BY_TEXT.get(cell(row, picked).lower()),
            key=_key(path, row, cell(row, key)),
            own_cells=tuple(row.cells[position] for position in own),
        )

    titles = _own_titles(columns.titles, own)
    return LabelTable(path, list(map(parsed, rows)), titles, holds_predictions, notes)


def _own_titles(titles: list[str], own: list[int]) -> list[str]:
    """Each has a title, and none that we or an earlier column have."""
    chosen: list[str] = []
    for position in own:
        title, letters = titles[position], column_letters(position)
        if folded(title) in _OUR_TITLES:
            title = f"{title} (yours)"
        chosen.append(f"{title} ({letters})" if title in chosen else title or f"column {letters}")
    return chosen


def _label(path: Path, row: Row, columns: Columns) -> str:
    ticked = label_studio.choices(row.cells[columns.label].strip())
    if len(ticked) > 1:
        raise FewLabelError(
            f"{path}, line {row.line} has the labels {some_of(ticked)}. Keep one label per image."
        )
    return ticked[0] if ticked else ""


def _key(path: Path, row: Row, cell: str) -> RowKey | None:
    try:
        return RowKey.parse(cell) if cell else None
    except ValueError:
        raise FewLabelError(
            f"{path}, line {row.line}: the {row_keys.TITLE} was changed, so an edit cannot be told "
            "from a prediction. Undo that, or empty the cell."
        ) from None


def _holds_predictions(path: Path, columns: Columns, rows: list[Row]) -> bool:
    """Whether this is a run's `labels.csv`. One that lost the columns that tell is refused."""
    source, predicted = columns.position("source"), columns.position("predicted")
    key = columns.position(row_keys.TITLE)
    sources = set() if source is None else {folded(c) for c in {r.cells[source] for r in rows}}
    keyless = key is None or any(r.cells[columns.label] and not r.cells[key] for r in rows)
    cure = "Give back labels.csv with all its columns"
    if not sources & {GIVEN, PREDICTED}:
        for title in ("confidence", "predicted"):
            if keyless and columns.position(title) not in (None, columns.label):
                raise FewLabelError(
                    f'{path} has a "{title}" column but no "source" that says which labels are '
                    f'only predicted. {cure}, or, if all labels are yours, rename "{title}".'
                )
        return not keyless and source is None and predicted is not None
    if source is not None and (unknown := sources - {GIVEN, PREDICTED, ""}):
        row = next(row for row in rows if folded(row.cells[source]) in unknown)
        raise FewLabelError(
            f'{path}, line {row.line}: the source is "{row.cells[source]}". Type "{GIVEN}" to '
            f'confirm the label, or "{PREDICTED}".'
        )
    if keyless and predicted is None and PREDICTED in sources:
        raise FewLabelError(
            f'{path} has no "predicted" column, so edits cannot be told from predictions. {cure}.'
        )
    return True
