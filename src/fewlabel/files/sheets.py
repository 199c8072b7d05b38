"""Table files of any kind as rows of text, and CSV that a spreadsheet opens safely."""

import csv
import io
import json
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from fewlabel.arrays import is_missing
from fewlabel.errors import FewLabelError
from fewlabel.files import label_studio, row_keys
from fewlabel.files.atomic import replacing
from fewlabel.files.kinds import looks_like_image
from fewlabel.files.other_tools import FILE_TITLES, plain, without_bare_na
from fewlabel.files.sheet_readers import Cells, numbered_rows, parquet_rows, workbook_sheets

MAX_ROWS = 5_000_000
MAX_TABLE_BYTES = 1_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000
ROWS_IN_A_SHEET = 1_048_576

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# Apostrophes are part of the pattern, so that text which really starts with one reads back.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PACKED = re.compile(rf"file_name,label,.*\b{row_keys.TITLE}\b")
_OTHER_SCRIPT = re.compile(r"[^\0-\x7f]{3}")


class MinusOne(str):
    """A cell that held the number, and not the text."""


class Row(NamedTuple):
    line: int
    """As the user's editor counts; for a JSON list, the record's position."""
    cells: list[str]


def as_text(cell: str) -> str:
    """`cell`, behind an apostrophe if a spreadsheet would take it for a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def column_letters(position: int) -> str:
    """As a spreadsheet names its columns, from "A" for 0."""
    rest, last = divmod(position, 26)
    return (column_letters(rest - 1) if rest else "") + string.ascii_uppercase[last]


def _unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """With a byte-order mark, without which Excel garbles accents."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)


def read_sheets(path: Path, notes: list[str]) -> dict[str, list[Row]]:
    """Each sheet's rows that are not empty. Records of JSON become a header and rows."""
    if not path.is_file():
        cause = "is a folder, not a table" if path.is_dir() else "does not exist"
        raise FewLabelError(f"{path} {cause}. Give a table with a file name and a label per row.")
    suffix = path.suffix.lower()
    limit = MAX_WORKBOOK_BYTES if suffix in WORKBOOK_SUFFIXES else MAX_TABLE_BYTES
    if path.stat().st_size > limit and suffix != ".parquet":
        raise FewLabelError(f"{path} is over the limit of {limit // 10**6:,} MB. Keep fewer rows.")
    if suffix in WORKBOOK_SUFFIXES:
        sheets = {name: _as_rows(cells) for name, cells in workbook_sheets(path).items()}
    elif suffix == ".parquet":
        sheets = {"": _as_rows(parquet_rows(path, MAX_ROWS))}
    elif suffix in (".json", ".jsonl", ".ndjson"):
        sheets = {"": _json_rows(path, _read_text(path, notes))}
    else:
        text = _read_text(path, notes)
        _require_few_enough(path, max(text.count("\n"), text.count("\r")))
        numbered = numbered_rows(path, text) if suffix not in (".csv", ".tsv") else None
        sheets = {"": _as_rows(numbered) if numbered else _delimited_rows(path, text)}
    filled = {
        n: [row for row in rows if any(map(str.strip, row.cells))] for n, rows in sheets.items()
    }
    return {
        name: _unpacked(path, rows) if _PACKED.match(rows[0].cells[0]) else rows
        for name, rows in filled.items()
        if rows
    }


def _unpacked(path: Path, rows: list[Row]) -> list[Row]:
    """Where the separator is ";", our rows open in one column, and get their labels beside it."""
    unpacked: list[Row] = []
    for line, (packed, *beside) in rows:
        cells = [_unescaped(cell) for cell in next(csv.reader([packed]), [])]
        cells += [""] * (2 - len(cells))
        if unpacked and beside and beside[0].strip():
            if cells[1]:
                raise FewLabelError(
                    f'{path}, line {line}: "{beside[0]}" may be a label or a note, since the table '
                    "was opened in one column. Split it with the comma as separator (Data, Text "
                    "to Columns), or use a workbook from `fewlabel export --to xlsx`."
                )
            cells[1] = beside[0]
        unpacked.append(Row(line, cells + beside[1:]))
    return unpacked


def object_as_sheet(table: Any) -> list[Row]:
    """A DataFrame as it is, and a dict or a Series as two columns."""
    if hasattr(table, "itertuples"):
        lines = [table.columns, *table.itertuples(index=False)]
    elif hasattr(table, "items"):
        lines = [("file_name", "label"), *table.items()]
    else:
        raise FewLabelError(
            f"The labels are a {type(table).__name__}. Give a table's path, a DataFrame, or a "
            "dict from file names to labels."
        )
    return [Row(line, [_cell_text(cell) for cell in cells]) for line, cells in enumerate(lines)]


def _read_text(path: Path, notes: list[str]) -> str:
    from bs4 import UnicodeDammit

    # Guessing among all code pages by their statistics turns "niño" into "nińo".
    found = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"])
    text = found.unicode_markup or ""
    is_unicode = (found.original_encoding or "utf").startswith("utf")
    if "\0" in text or (not is_unicode and _OTHER_SCRIPT.search(text)):
        raise FewLabelError(
            f'{path} is not in an encoding that can be told. Save it as "CSV UTF-8".'
        )
    if not is_unicode:
        notes.append(
            f'Read {path} as Western European. If accents look wrong, save it as "CSV UTF-8".'
        )
    return text


def _require_few_enough(path: Path, n_rows: int) -> None:
    if n_rows > MAX_ROWS + 1:
        raise FewLabelError(
            f"{path} is over the limit of {MAX_ROWS:,} rows. Keep only the rows that have a label."
        )


def _delimited_rows(path: Path, text: str) -> Iterator[Row]:
    sample = "\n".join(text[:20_000].splitlines()[:50])
    if _PACKED.match(header := sample.partition("\n")[0]):
        delimiter = ";" if header.endswith(";") else ","
    else:
        delimiter = _delimiter_of(sample)
    spaced = f"{delimiter} " in header  # as typed by hand
    lines = io.StringIO(
        text if row_keys.TITLE in header else without_bare_na(text, delimiter), newline=""
    )
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line + 1 and any(_swallowed_rows(c, delimiter) for c in cells):
                raise csv.Error("a quotation mark is never closed")
            yield Row(line, [_unescaped(cell) for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise FewLabelError(f"{path}, line {line}: {error}. Check its quotation marks.") from None


def _delimiter_of(sample: str) -> str:
    """The one that parts a file's name, or its column's title, from the rest in most lines."""

    def rows_parted(delimiter: str) -> tuple[int, int]:
        rows = [r for r in csv.reader(sample.splitlines(), delimiter=delimiter) if len(r) > 1]
        return sum(any(map(_names_a_file, row)) for row in rows), len(rows)

    return max(",;\t|", key=rows_parted)


def _names_a_file(cell: str) -> bool:
    return looks_like_image(cell.strip()) or plain(cell) in FILE_TITLES


def _swallowed_rows(cell: str, delimiter: str) -> bool:
    """A note may span lines, but not lines that are themselves rows for images."""
    return bool(re.search(rf"\n[^\n]*\.\w{{3,4}}\"?{re.escape(delimiter)}\S", cell))


def _as_rows(cells: Cells) -> Iterator[Row]:
    return (Row(line, [_unescaped(_cell_text(cell)) for cell in row]) for line, row in cells)


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    records, line = [], 0
    try:
        if text.lstrip().startswith("["):
            records = list(enumerate(json.loads(text), 1))
        else:
            _require_few_enough(path, text.count("\n"))
            for line, content in enumerate(text.split("\n")):
                if content.strip():
                    records.append((line + 1, json.loads(content)))
    except json.JSONDecodeError as error:
        raise FewLabelError(
            f"{path}, line {line + error.lineno}: {error.msg}. "
            "Give a JSON list of records, or one record per line."
        ) from None
    except RecursionError:
        raise FewLabelError(f"{path} is nested too deeply. Give flat records.") from None
    _require_few_enough(path, len(records))
    flat = []
    for line, record in records:
        if not isinstance(record, dict):
            raise FewLabelError(f'{path}, line {line}: give a record like {{"file_name": ...}}.')
        flat += [(line, part) for part in label_studio.flat_records(record)]
    columns = list(dict.fromkeys(key for _, record in flat for key in record))
    yield Row(0, columns)
    for line, record in flat:
        yield Row(line, [_cell_text(record.get(column)) for column in columns])


def _cell_text(value: Any) -> str:
    if isinstance(value, Real) and value == -1:
        return MinusOne("-1")
    if isinstance(value, float) and value.is_integer():  # a workbook stores 7 as 7.0
        return str(int(value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list | tuple | set | frozenset) or getattr(value, "ndim", 0) == 1:
        parts = [part if isinstance(part, list | dict) else _cell_text(part) for part in value]
        return json.dumps(parts, ensure_ascii=False)
    return "" if is_missing(value) else str(value)
