"""Writing a table as a workbook, whose cells stay text where a CSV file's would be retyped."""

import io
from collections.abc import Collection, Sequence
from pathlib import Path

import xlsxwriter
from PIL import Image

from fewlabel.errors import FewLabelError
from fewlabel.files import row_keys
from fewlabel.files.atomic import replacing
from fewlabel.files.sheets import ROWS_IN_A_SHEET, as_text

PICTURE_SIZE = 200
_MARGIN, _WIDEST_COLUMN = 4, 50


def write_workbook(
    path: Path,
    titles: Sequence[str],
    rows: Sequence[Sequence[str]],
    classes: Collection[str],
    pictures: Sequence[bytes | None] = (),
) -> None:
    """The second column offers `classes`. `pictures` are JPEG files, for the first rows."""
    if len(rows) >= ROWS_IN_A_SHEET:
        raise FewLabelError(f"A sheet holds under {ROWS_IN_A_SHEET:,} rows. Use the CSV table.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet, first = book.add_worksheet("labels"), 1 if any(pictures) else 0
        text = book.add_format({"num_format": "@", "valign": "vcenter"})
        heading = book.add_format({"num_format": "@", "bold": True, "bottom": 1})
        muted = book.add_format({"num_format": "@", "valign": "vcenter", "font_color": "#999999"})
        share = book.add_format({"num_format": "0.000", "valign": "vcenter"})
        for position, title in enumerate(titles):
            column, style = first + position, muted if title == row_keys.TITLE else text
            width = max(18, *(len(row[position]) + 2 for row in [titles, *rows[:200]]))
            # The whole column is text, so that what is typed into it stays text too.
            sheet.set_column(column, column, min(width, _WIDEST_COLUMN), style)
            sheet.write_string(0, column, title, heading)
            for line, row in enumerate(rows, 1):
                if (cell := row[position]) and title in ("confidence", "oddness"):
                    sheet.write_number(line, column, float(cell), share)
                elif cell:  # reading drops an apostrophe before a formula, so a real one is doubled
                    sheet.write_string(line, column, as_text(cell) if cell[0] == "'" else cell)
        sheet.freeze_panes(1, 0)
        if first:
            _add_pictures(sheet, pictures)
        else:  # with pictures there is no filter, since sorting would leave them behind
            sheet.autofilter(0, 0, len(rows), len(titles) - 1)
        if classes:
            _offer(book, sheet, sorted(classes), first + 1, len(rows))
    with replacing(path) as partial:
        partial.write_bytes(content.getbuffer())


def _add_pictures(
    sheet: "xlsxwriter.worksheet.Worksheet", pictures: Sequence[bytes | None]
) -> None:
    sheet.set_column_pixels(0, 0, PICTURE_SIZE + 2 * _MARGIN)
    for line, picture in enumerate(pictures, 1):
        if picture:
            sheet.set_row_pixels(line, Image.open(io.BytesIO(picture)).height + 2 * _MARGIN)
            placing = {"x_offset": _MARGIN, "y_offset": _MARGIN, "object_position": 1}
            sheet.insert_image(
                line, 0, "picture.jpg", placing | {"image_data": io.BytesIO(picture)}
            )


def _offer(
    book: xlsxwriter.Workbook,
    sheet: "xlsxwriter.worksheet.Worksheet",
    classes: list[str],
    column: int,
    n_rows: int,
) -> None:
    """The list lies in a sheet, since one inside the rule could hold no comma."""
    listing = book.add_worksheet("classes")
    listing.hide()
    for line, name in enumerate(classes):
        listing.write_string(line, 0, name)
    rule = {"validate": "list", "source": f"=classes!$A$1:$A${len(classes)}", "show_error": False}
    sheet.data_validation(1, column, max(n_rows, 1), column, rule)
