"""Finding a label table's header, and what each of its columns means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fewlabel.errors import FewLabelError, some_of
from fewlabel.files import row_keys
from fewlabel.files.kinds import looks_like_image
from fewlabel.files.sheets import Row

# In order of preference, and without case or punctuation.
_FILE = (
    *("filename", "filepath", "imagepath", "file", "image", "imagename", "imagefile", "path"),
    *("relativepath", "img", "photo", "picture", "imageid", "fname"),
)
_FOLDER = ("relativepath", "path", "subfolder", "folder", "directory", "dir")
_LABEL = ("label", "labels", "class", "classname", "category", "choice", "species")
_ROWS_ABOVE_HEADER = 30


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


@dataclass
class Columns:
    """Positions in a row. Those that are None are not in the table."""

    titles: list[str]
    file: int
    label: int
    folder: int | None = None

    def position(self, title: str) -> int | None:
        return _first_of([title], self.titles)


def _first_of(wanted: Sequence[str], titles: Sequence[str], *taken: int | None) -> int | None:
    plain = [None if i in taken else _plain(title) for i, title in enumerate(titles)]
    return next((plain.index(_plain(title)) for title in wanted if _plain(title) in plain), None)


def find_columns(
    path: Path, rows: list[Row], file_column: str | None, label_column: str | None
) -> tuple[Columns, list[Row]]:
    """The columns, and the rows below the header, all of one width."""
    top = rows[:_ROWS_ABOVE_HEADER]
    if not top:
        raise FewLabelError(f"{path} is empty. It needs a file name and a label per row.")
    if row_keys.TITLE in top[0].cells and {"file_name", "label"} <= set(top[0].cells):
        file_column, label_column = "file_name", "label"  # other titles are for other tables
    for number, row in enumerate(top):
        file = _first_of([file_column] if file_column else _FILE, row.cells)
        label = _first_of([label_column] if label_column else _LABEL, row.cells, file)
        if file is not None and label is not None:
            columns = Columns([title.strip() for title in row.cells], file, label)
            body = _squared(path, rows[number + 1 :], columns)
            _require_one_label_column(path, columns, chosen=label_column is not None)
            # In the tables that fewlabel writes, names are whole, and a "folder" is the user's.
            if all(columns.position(title) is None for title in (row_keys.TITLE, "predicted")):
                columns.folder = _folder_column(columns, body)
            return columns, body

    widest = max(len(_filled(row)) for row in top)
    number, first = next((n, row) for n, row in enumerate(top) if len(_filled(row)) == widest)
    files = [i for i in _filled(first) if looks_like_image(first.cells[i].strip())]
    if widest == 2 and len(files) == 1 and not (file_column or label_column):
        [label] = set(_filled(first)) - set(files)
        columns = Columns([""] * (max(*files, label) + 1), files[0], label)
        return columns, _squared(path, rows[number:], columns)
    titles = some_of([f'"{first.cells[i].strip()}"' for i in _filled(first)], 12)
    raise FewLabelError(
        f"{path}: cannot tell which columns hold the file name and the label, among {titles}. "
        "Name them with --file-column and --label-column."
    )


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
    plain = [_plain(title) for title in columns.titles]
    own = plain[columns.label]
    rivals = (own,) if chosen or own == "label" else _LABEL
    found = [f'"{title}"' for title, p in zip(columns.titles, plain, strict=True) if p in rivals]
    if len(found) > 1:
        cure = "Rename all but one." if len(rivals) == 1 else "Pick one with --label-column."
        raise FewLabelError(f"{path}: the label could be in {' or '.join(found)}. {cure}")


def _folder_column(columns: Columns, body: list[Row]) -> int | None:
    """Prefers whole paths to bare names, where a table has both."""
    position = _first_of(_FOLDER, columns.titles, columns.file, columns.label)
    if position is None or any("/" in row.cells[columns.file] for row in body):
        return None
    if any(looks_like_image(row.cells[position].strip()) for row in body[:100]):
        columns.file = position
        return None
    return position
