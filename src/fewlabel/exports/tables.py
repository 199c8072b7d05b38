"""`labels.csv` in formats whose cells have types."""

from pathlib import Path

from fewlabel.errors import missing_extra
from fewlabel.exports.stored_run import Omitted, table_rows
from fewlabel.exports.targets import require_new_file, require_suffix
from fewlabel.files import row_keys
from fewlabel.files.atomic import replacing, require_writable
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.tables import keep_aside

_NUMBERS = {"confidence": "float64", "oddness": "float64", "new_group": "int32"}


def write_xlsx(run: Path, held: Holdings, out: Path, omitted: Omitted) -> None:
    """It may be edited and given back, as `labels.csv` may."""
    from fewlabel.files.workbooks import write_workbook

    require_suffix(out, ".xlsx")
    require_writable(out.parent)
    titles, *rows = table_rows(run, held, omitted)
    keep_aside(out, held.source.progress)
    write_workbook(out, titles, rows, {row[1] for row in rows if row[1]} | {*held.ledger.classes()})


def write_parquet(run: Path, held: Holdings, out: Path, omitted: Omitted) -> None:
    """An empty cell is null. The user's own columns, which follow the key, are always text."""
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        raise missing_extra("--to parquet", "parquet") from None

    require_new_file(out, ".parquet")
    titles, *rows = table_rows(run, held, omitted)
    ours, columns = titles[: titles.index(row_keys.TITLE)], []
    for position, title in enumerate(titles):
        column = pa.array([row[position] or None for row in rows], pa.string())
        is_number = position < len(ours) and title in _NUMBERS
        columns.append(column.cast(_NUMBERS[title]) if is_number else column)
    with replacing(out) as partial:
        parquet.write_table(pa.table(columns, names=titles), partial)
