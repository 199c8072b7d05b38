"""Workbooks, Parquet files and lists of names with numbers, as rows of cells."""

import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from fewlabel.errors import FewLabelError, missing_extra
from fewlabel.files.kinds import looks_like_image
from fewlabel.files.other_tools import CLASS_LISTS

Cells = Iterator[tuple[int, list[Any]]]
"""Each row's number, and its values."""

_MOST_CELLS, _MOST_COLUMNS = 30_000_000, 1000
_EXTENT = re.compile(rb'<dimension ref="[A-Z\d]+:([A-Z]+)(\d+)"')
_NAME_AND_NUMBERS = re.compile(r"([^,;\t]+?)((?: +\d+)*) *")


def workbook_sheets(path: Path) -> dict[str, Cells]:
    """The visible sheets, by name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if (sheet.visible, sheet.typ) == (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
        ]
        if _has_stray_cell(path):
            return {name: _streamed(path, name) for name in names}
        merged = path.suffix.lower() != ".ods"  # which calamine cannot list
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=merged) for name in names)
        return {sheet.name: _whole(sheet, merged) for sheet in sheets if sheet.height}
    except CalamineError as error:
        raise FewLabelError(
            f"{path} is not a readable workbook ({error}). Save it again."
        ) from None


def _whole(sheet: Any, merged: bool) -> Cells:
    values = sheet.to_python(skip_empty_area=False)
    # A label that is merged down several rows is stored only in the first.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if merged else ():
        for cells in values[top + 1 : bottom + 1]:
            cells[column : column + 1] = values[top][column : column + 1]
    return ((line, cells[:_MOST_COLUMNS]) for line, cells in enumerate(values, 1))


def _has_stray_cell(path: Path) -> bool:
    """calamine would make room for every cell up to it, which can take all memory."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as parts:
        for name in (name for name in parts.namelist() if name.startswith("xl/worksheets/s")):
            with parts.open(name) as part:
                if extent := _EXTENT.search(part.read(4000)):
                    width = sum(26**i * (c - 64) for i, c in enumerate(reversed(extent[1])))
                    if width * int(extent[2]) > _MOST_CELLS:
                        return True
    return False


def _streamed(path: Path, name: str) -> Cells:
    import openpyxl  # type: ignore[import-untyped]

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        (sheet := book[name]).reset_dimensions()
        rows = [(n, [*row[:_MOST_COLUMNS]]) for n, row in enumerate(sheet.values, 1) if any(row)]
    width = max((len(cells) for _, cells in rows[:1000]), default=0)
    return ((line, (cells + [None] * width)[:width]) for line, cells in rows)


def parquet_rows(path: Path, most_rows: int) -> Cells:
    """Pictures that the file holds are not read. Hugging Face's class numbers become names."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise missing_extra("Parquet", "parquet") from None
    try:
        with pq.ParquetFile(path) as file:
            if file.metadata.num_rows > most_rows:
                raise FewLabelError(f"{path} is over the limit of {most_rows:,} rows. Keep fewer.")
            kept = [
                column.path
                for column in map(file.schema.column, range(len(file.schema)))
                if column.physical_type != "BYTE_ARRAY" or column.logical_type.type != "NONE"
                if not (column.max_repetition_level and column.physical_type in ("FLOAT", "DOUBLE"))
            ]
            table, described = file.read(kept).flatten(), file.schema_arrow.metadata or {}
    except pa.ArrowException as error:
        raise FewLabelError(f"{path} is not readable Parquet ({error}). Save it again.") from None
    features = json.loads(described.get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    columns = []
    for title, values in table.to_pydict().items():
        if isinstance(feature := features.get(title), dict) and "names" in feature:
            values = [*map(dict(enumerate(feature["names"])).get, values)]
        columns.append([title.removesuffix(".path"), *values])
    return enumerate(map(list, zip(*columns, strict=True)))


def numbered_rows(path: Path, text: str) -> Cells | None:
    """Lines such as `a.jpg 3`, whose numbers count from 0 in a list of classes that lies beside."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    found = [_NAME_AND_NUMBERS.fullmatch(line) for _, line in lines[:1000]]
    lists = [other for name in CLASS_LISTS if (other := path.with_name(name)).is_file()]
    lists = [other for other in lists if not other.samefile(path)]
    if not all(found) or not any(one and one[2] for one in found):
        return None
    if not lists and not all(one and looks_like_image(one[1]) for one in found):
        return None
    classes = lists[0].read_text("utf-8-sig", "replace").strip().splitlines() if lists else None
    rows: list[tuple[int, list[Any]]] = [(0, ["file_name", "label"])]
    for number, line in lines:
        name, numbers = one.groups() if (one := _NAME_AND_NUMBERS.fullmatch(line)) else (line, "")
        labels = numbers.split()
        if classes is not None:
            if any(int(label) >= len(classes) for label in labels):
                raise FewLabelError(
                    f"{path}, line {number}: {lists[0].name} has no class {numbers.strip()}, "
                    "counting from 0. Give the list that these numbers belong to."
                )
            labels = [classes[int(label)].strip() for label in labels]
        rows.append((number, [name, labels]))
    return iter(rows)
