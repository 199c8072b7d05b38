"""Tables with a column per tag."""

from contextlib import suppress
from pathlib import Path

from fewlabel.errors import FewLabelError
from fewlabel.files.other_tools import is_error_value
from fewlabel.files.schemes import ABSENT, PRESENT, TAGS, UNKNOWN, cell_of
from fewlabel.files.sheets import Row

_MARKS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x", "✓", "✔"), PRESENT),
    **dict.fromkeys(("0", "false", "no", "n"), ABSENT),
    **dict.fromkeys(("-1", "?", "na", "n/a", "nan"), UNKNOWN),
}


def tag_cells(
    path: Path, titles: dict[int, str], body: list[Row]
) -> tuple[dict[int, str], list[str]]:
    """Those of the columns that are tags, and each row's tags as one cell, or "" for no answer.

    A blank is unknown in a table that spells absence out, and absent in one that has only ticks.
    """
    tags = {i: title for i, title in titles.items() if _holds_marks(path, title, i, body)}
    for title in tags.values():
        TAGS.checked_name(title)
    rows = [{tag: _mark(row, i) for i, tag in tags.items()} for row in body]
    blank = UNKNOWN if any(ABSENT in row.values() for row in rows) else ABSENT
    return tags, [
        cell_of({tag: blank if mark is None else mark for tag, mark in row.items()})
        if {PRESENT, ABSENT} & {*row.values()}
        else ""
        for row in rows
    ]


def _mark(row: Row, column: int) -> int | None:
    if is_error_value(cell := row.cells[column].strip()):
        return UNKNOWN
    with suppress(ValueError):
        cell = f"{float(cell):g}"
    return _MARKS.get(cell.casefold())


def _holds_marks(path: Path, title: str, column: int, body: list[Row]) -> bool:
    filled = [row for row in body if row.cells[column].strip()]
    others = [row for row in filled if _mark(row, column) is None]
    if others and len(others) * 2 < len(filled):  # a slip of the hand must not cost a whole tag
        row = others[0]
        raise FewLabelError(
            f'{path}, line {row.line}: the column "{title}" holds "{row.cells[column]}". Type 1 '
            "for present, 0 for absent or ? for unknown. If it is no tag, delete the column."
        )
    return bool(filled) and not others
