"""A table of labels, row by row as it stands. What its rows mean for a run is decided above."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files import row_keys
from fewlabel.files.columns import Columns, NoHeader, find_columns
from fewlabel.files.given import Picked, folded
from fewlabel.files.kinds import looks_like_image
from fewlabel.files.other_tools import NOT_A_PERSONS, is_error_value, labels_in, plain, structure_in
from fewlabel.files.row_keys import RowKey
from fewlabel.files.schemes import ONE_OF, OneOf
from fewlabel.files.sheets import (
    ROWS_IN_A_SHEET,
    MinusOne,
    Row,
    column_letters,
    object_as_sheet,
    read_sheets,
)

GIVEN, PREDICTED, PICKED, ODDNESS = "given", "predicted", "picked", "oddness"
DUPLICATE_OF, CLEARED, TAKEN = "duplicate_of", "cleared", "capture_time"
RESULT_COLUMNS = ("source", "predicted", "confidence", "flag", "new_group")
_OUR_TITLES = (
    "file_name",
    "label",
    *RESULT_COLUMNS,
    ODDNESS,
    DUPLICATE_OF,
    CLEARED,
    TAKEN,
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
    tag_titles: list[str] = field(default_factory=list)
    """Where there is a column per tag. The table says nothing of any other tag."""

    def error(self, row: TableRow, problem: str) -> FewLabelError:
        return FewLabelError(f"{self.path}, line {row.line}: {problem}")


def read_label_table(
    table: Path | Mapping[Any, Any],
    file_column: str | None = None,
    label_column: str | None = None,
    *,
    scheme: OneOf = ONE_OF,
) -> LabelTable:
    """A file, a DataFrame, or labels by file name."""
    notes: list[str] = []
    if isinstance(table, Path):
        path, sheets = table, read_sheets(table, notes)
    else:
        path, sheets = Path("labels"), {"": object_as_sheet(table)}
    if not sheets:
        raise FewLabelError(f"{path} is empty. It needs a file name and a label per row.")
    # Python and Parquet have numbers, and there -1 is the usual mark of an unlabelled row.
    has_numbers = not isinstance(table, Path) or path.suffix.lower() == ".parquet"
    parts, refusals = [], []
    for number, (name, sheet) in enumerate(sheets.items()):
        if len(sheets) > 1:
            sheet = [Row(_LineOfSheet(number, name, row.line), row.cells) for row in sheet]
        try:
            parts.append(_from_sheet(path, sheet, file_column, label_column, has_numbers, scheme))
        except NoHeader as refusal:
            has_images = any(looks_like_image(c.strip()) for row in sheet[:100] for c in row.cells)
            refusals.append((not has_images, number, refusal))
            if has_images:
                notes.append(f'Left out the sheet "{name}" of {path}, whose titles are not known.')
    if not parts:
        raise min(refusals)[2]
    return _joined(parts, notes)


class _LineOfSheet(int):
    """Differs from every line of another sheet, and prints as the person would look it up."""

    words: str

    def __new__(cls, number: int, name: str, line: int) -> "_LineOfSheet":
        made = super().__new__(cls, number * 2 * ROWS_IN_A_SHEET + line)
        made.words = f'{line} of the sheet "{name}"'
        return made

    def __str__(self) -> str:
        return self.words


def _joined(parts: list[LabelTable], notes: list[str]) -> LabelTable:
    first, notes = parts[0], [*notes, *(note for part in parts for note in part.notes)]
    if len(parts) == 1:
        return replace(first, notes=notes)
    if len({part.holds_predictions for part in parts}) > 1:
        raise FewLabelError(
            f"{first.path} has a sheet that fewlabel wrote, and another with labels. Hide one, or "
            "save each as a file of its own."
        )
    if len({frozenset(part.tag_titles) for part in parts}) > 1:
        raise FewLabelError(
            f"The sheets of {first.path} differ in their tags. Save each by itself."
        )
    titles, rows = list(dict.fromkeys(title for part in parts for title in part.own_titles)), []
    for part in parts:
        for row in part.rows:
            cells = dict(zip(part.own_titles, row.own_cells, strict=True))
            rows.append(row._replace(own_cells=tuple(cells.get(title, "") for title in titles)))
    return replace(first, rows=rows, own_titles=titles, notes=notes)


def _from_sheet(
    path: Path,
    sheet: list[Row],
    file_column: str | None,
    label_column: str | None,
    has_numbers: bool,
    scheme: OneOf,
) -> LabelTable:
    part = None  # of a cell that holds several things by name, as in "file_attributes.kind"
    if label_column and not any(label_column in row.cells for row in sheet[:30]):
        label_column, _, part = label_column.partition(".")
    columns, rows = find_columns(path, sheet, file_column, label_column, scheme)
    holds_predictions = _holds_predictions(path, columns, rows)
    key, picked = columns.position(row_keys.TITLE), columns.position(PICKED)
    if picked is not None and {folded(r.cells[picked]) for r in rows} - {"", *_PICKED_BY_TEXT}:
        picked = None
    results = [
        columns.position(t) if holds_predictions else None for t in (*RESULT_COLUMNS, ODDNESS)
    ]
    ours = {columns.file, columns.label, key, picked, *results, *columns.tags}
    if holds_predictions and key is not None:  # a user may have a column "cleared" of their own
        ours |= {columns.position(DUPLICATE_OF), columns.position(TAKEN)}
        if (cleared := columns.position(CLEARED)) is not None:
            ours |= set() if {r.cells[cleared] for r in rows} - {"", CLEARED} else {cleared}
    own = [
        position
        for position, title in enumerate(columns.titles)
        if position not in ours and (title or any(row.cells[position] for row in rows))
    ]

    def cell(row: Row, column: int | None) -> str:
        return "" if column is None else row.cells[column].strip()

    tells = {
        i: NOT_A_PERSONS[plain(t)]
        for i, t in enumerate(columns.titles)
        if plain(t) in NOT_A_PERSONS
    }

    def vetoes(row: Row) -> list[str]:
        found = (
            (i, row.cells[i].strip()) for i, cells in tells.items() if plain(row.cells[i]) in cells
        )
        return [f'{columns.titles[i]} is "{text}"' for i, text in found]

    def parsed(row: Row) -> TableRow:
        name, folder = row.cells[columns.file], cell(row, columns.folder)
        written, label = _key(path, row, cell(row, key)), cell(row, columns.label)
        if not (written and written.label == label):
            label = _label(path, row, columns, part, scheme)
        if written is None and (
            vetoes(row) or (has_numbers and isinstance(row.cells[columns.label], MinusOne))
        ):
            label = ""
        elif is_error_value(label) and not (written and written.label[:1] in ("=", "+", "-", "@")):
            label = written.label if written else ""
        return TableRow(
            line=row.line,
            file=f"{folder}/{name.strip()}" if folder and name else name,
            label=label,
            source=cell(row, results[0]).lower(),
            predicted=cell(row, results[1]),
            picked=_PICKED_BY_TEXT.get(cell(row, picked).lower()),
            key=written,
            own_cells=tuple(row.cells[position] for position in own),
        )

    titles = _own_titles(columns.titles, own)
    reasons = Counter(
        reason
        for row in rows
        if cell(row, columns.label) and not cell(row, key)
        for reason in vetoes(row)[:1]
    )
    notes = [
        f"{path}: took no label from {counted(n, 'row')} where {reason}, since no person vouches "
        "for those. If one does, rename that column."
        for reason, n in reasons.items()
    ]
    if tags := list(columns.tags.values()):
        notes.append(f"{path}: took {counted(len(tags), 'column')} for tags ({some_of(tags, 20)}).")
    return LabelTable(path, list(map(parsed, rows)), titles, holds_predictions, notes, tags)


def _own_titles(titles: list[str], own: list[int]) -> list[str]:
    """Each has a title, and none that we or an earlier column have."""
    chosen: list[str] = []
    for position in own:
        title, letters = titles[position], column_letters(position)
        if folded(title) in _OUR_TITLES:
            title = f"{title} (yours)"
        chosen.append(f"{title} ({letters})" if title in chosen else title or f"column {letters}")
    return chosen


def _label(path: Path, row: Row, columns: Columns, part: str | None, scheme: OneOf) -> str:
    cell = row.cells[columns.label].strip()
    if (held := structure_in(cell)) is None:
        return cell
    is_named = isinstance(held, dict)
    labels = [label.strip() for label in labels_in(held.get(part) if is_named and part else held)]
    if is_named and not labels:  # as other tools leave an image that nobody has looked at
        return ""
    if (joined := scheme.joined(labels)) is None:
        cure = "Keep one label per image, or add --tags."
        if is_named and len(held) > 1 and not part:
            cure = (
                f"Pick one, as in --label-column {columns.titles[columns.label]}.{next(iter(held))}"
            )
        raise FewLabelError(f"{path}, line {row.line} has the labels {some_of(labels)}. {cure}")
    return joined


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
