"""Finding a label table's header, and what each of its columns means."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fewlabel.errors import FewLabelError, some_of
from fewlabel.files import row_keys
from fewlabel.files.kinds import looks_like_image
from fewlabel.files.other_tools import (
    FILE_TITLES,
    FOLDER_TITLES,
    LABEL_TITLES,
    LAST_LABEL_TITLES,
    NO_LABEL_NAMES,
    TAG_TITLES,
    is_row_of_types,
    plain,
)
from fewlabel.files.schemes import OneOf
from fewlabel.files.sheets import Row
from fewlabel.files.tag_columns import tag_cells

_ROWS_ABOVE_HEADER = 30
_TICKS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False, "": False}
_INDEX_TITLES = ("", "id", "index", "unnamed0")


class NoHeader(FewLabelError):
    pass


@dataclass
class Columns:
    """Positions in a row. Those that are None are not in the table."""

    titles: list[str]
    file: int
    label: int
    folder: int | None = None
    tags: dict[int, str] = field(default_factory=dict)
    """Where there is a column per tag. `label` is then one more, which lists them."""

    def position(self, title: str) -> int | None:
        return _first_of([title], self.titles)


def _first_of(wanted: Sequence[str], titles: Sequence[str], *taken: int | None) -> int | None:
    plains = [None if i in taken else plain(title) for i, title in enumerate(titles)]
    return next((plains.index(plain(title)) for title in wanted if plain(title) in plains), None)


def find_columns(
    path: Path, rows: list[Row], file_column: str | None, label_column: str | None, scheme: OneOf
) -> tuple[Columns, list[Row]]:
    """The columns, and the rows below the header, all of one width."""
    top = rows[:_ROWS_ABOVE_HEADER]
    if row_keys.TITLE in top[0].cells and {"file_name", "label"} <= set(top[0].cells):
        file_column, label_column = "file_name", "label"  # other titles are for other tables
    for number, row in enumerate(top):
        file = _first_of([file_column] if file_column else FILE_TITLES, row.cells)
        if file is not None and scheme.has_tags and not label_column:
            label_column = next((c for c in row.cells if plain(c) in TAG_TITLES), None)
        label = _first_of(
            [label_column] if label_column else LABEL_TITLES + LAST_LABEL_TITLES, row.cells, file
        )
        if file is not None and label is not None:
            columns = Columns([title.strip() for title in row.cells], file, label)
            body = _squared(path, rows[number + 1 :], columns)
            body = (
                body[1:]
                if body and is_row_of_types([body[0].cells[file], body[0].cells[label]])
                else body
            )
            _require_one_label_column(path, columns, chosen=label_column is not None)
            # In the tables that fewlabel writes, names are whole, and a "folder" is the user's.
            if all(columns.position(title) is None for title in (row_keys.TITLE, "predicted")):
                columns.folder = _folder_column(columns, body)
            return columns, body

    widest = max(len(_filled(row)) for row in top)
    number, first = next((n, row) for n, row in enumerate(top) if len(_filled(row)) == widest)
    from_columns = _from_tag_columns if scheme.has_tags else _from_ticks
    if label_column is None and (ticked := from_columns(path, rows[number:], file_column)):
        return ticked
    files = [i for i in _filled(first) if looks_like_image(first.cells[i].strip())]
    if widest == 2 and len(files) == 1 and not (file_column or label_column):
        [label] = set(_filled(first)) - set(files)
        columns = Columns([""] * (max(*files, label) + 1), files[0], label)
        return columns, _squared(path, rows[number:], columns)
    titles = some_of([f'"{first.cells[i].strip()}"' for i in _filled(first)], 12)
    raise NoHeader(
        f"{path}: cannot tell which columns hold the file name and the label, among {titles}. "
        "Name them with --file-column and --label-column. A column per class is read if all its "
        "cells are 0 or 1, and there is no other beside the file's. For a column per tag, add "
        "--tags."
    )


def _titled(rows: list[Row], file_column: str | None) -> tuple[int | None, dict[int, str]]:
    """The column of file names, and the titles of the others that are no index."""
    header, *body = rows
    file = _first_of([file_column] if file_column else FILE_TITLES, header.cells)
    if file is None and body:
        file = next(
            (i for i, cell in enumerate(body[0].cells) if looks_like_image(cell.strip())), None
        )
    others = enumerate(header.cells)
    return file, {i: t.strip() for i, t in others if i != file and plain(t) not in _INDEX_TITLES}


def _from_tag_columns(
    path: Path, rows: list[Row], file_column: str | None
) -> tuple[Columns, list[Row]] | None:
    (file, titles), (header, *body) = _titled(rows, file_column), rows
    if file is None or looks_like_image(header.cells[file].strip()):
        return None
    columns = Columns([title.strip() for title in header.cells], file, len(header.cells))
    columns.tags, cells = tag_cells(path, titles, _squared(path, body, columns))
    listed = [Row(r.line, [*r.cells[: columns.label], c]) for r, c in zip(body, cells, strict=True)]
    columns.titles.append("label")
    columns.folder = _folder_column(columns, listed)
    return (columns, listed) if columns.tags else None


def _from_ticks(
    path: Path, rows: list[Row], file_column: str | None
) -> tuple[Columns, list[Row]] | None:
    """A table in which every column but the file's is a class, and holds 0 or 1."""
    (file, classes), (header, *body) = _titled(rows, file_column), rows
    if file is None or len(classes) < 2 or any(len(row.cells) != len(header.cells) for row in body):
        return None
    if {row.cells[i].strip().lower() for row in body for i in classes} - _TICKS.keys():
        return None
    classes = {i: name for i, name in classes.items() if plain(name) not in NO_LABEL_NAMES}

    def as_row(row: Row) -> Row:
        ticked = [name for i, name in classes.items() if _TICKS[row.cells[i].strip().lower()]]
        return Row(row.line, [row.cells[file], json.dumps(ticked)])

    return Columns(["file_name", "label"], 0, 1), list(map(as_row, body))


def _filled(row: Row) -> list[int]:
    return [i for i, cell in enumerate(row.cells) if cell.strip()]


def _squared(path: Path, body: list[Row], columns: Columns) -> list[Row]:
    width = len(columns.titles)
    for row in body:
        if len(row.cells) < width:
            row.cells.extend([""] * (width - len(row.cells)))
        elif len(row.cells) > width and any(cell.strip() for cell in row.cells[width:]):
            raise FewLabelError(
                f"{path}, line {row.line} has more cells than the table has columns. Give each "
                "column a title, and put quotation marks around text that holds a separator."
            )
    return body


def _require_one_label_column(path: Path, columns: Columns, chosen: bool) -> None:
    plains = [plain(title) for title in columns.titles]
    own = plains[columns.label]
    rivals = (own,) if chosen or own == "label" else LABEL_TITLES
    found = [f'"{title}"' for title, p in zip(columns.titles, plains, strict=True) if p in rivals]
    if len(found) > 1:
        cure = "Rename all but one." if len(rivals) == 1 else "Pick one with --label-column."
        raise FewLabelError(f"{path}: the label could be in {' or '.join(found)}. {cure}")


def _folder_column(columns: Columns, body: list[Row]) -> int | None:
    """Prefers whole paths to bare names, where a table has both."""
    position = _first_of(FOLDER_TITLES, columns.titles, columns.file, columns.label)
    if position is None or any("/" in row.cells[columns.file] for row in body):
        return None
    if any(looks_like_image(row.cells[position].strip()) for row in body[:100]):
        columns.file = position
        return None
    return position
