"""Writing the images to label next as a table to fill in."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from fewlabel.errors import FewLabelError
from fewlabel.files.images import Rendering, UnreadableImage
from fewlabel.progress import Progress
from fewlabel.report.pictures import as_jpeg
from fewlabel.runs import run_folder
from fewlabel.runs.ledger import AT_RANDOM, CLEAR, MEASURE
from fewlabel.runs.open_run import OpenRun, as_list, open_run
from fewlabel.runs.storage import is_run
from fewlabel.runs.tables import keep_aside, question_rows, write_as_csv
from fewlabel.threads import threaded_map

_MAX_PICTURES = 2000  # about 25 MB


def write_suggestions(
    images: Path,
    labels: Any,
    n: int,
    out: Path,
    *,
    purpose: str,
    file_column: str | None,
    label_column: str | None,
    progress: Progress,
    **settings: Any,
) -> tuple[list[str], Path | None]:
    """Returns the images to label, and the first run among `labels`.

    That run gets no labels from the others. It only notes a draw that its figures will rest on.
    """
    if out.suffix.lower() not in (".csv", ".xlsx"):
        raise FewLabelError(
            f"The suggestions are a table. Name it {out.stem}.xlsx or {out.stem}.csv."
        )
    paths = [Path(one) for one in as_list(labels) if isinstance(one, str | os.PathLike)]
    if out.exists() and any(path.exists() and out.samefile(path) for path in paths):
        raise FewLabelError(f"{out} is the --labels file, which is never changed. Change --out.")
    if out.name in run_folder.FILES and is_run(out.parent):
        raise FewLabelError(f"{out} is a run's own table. Change --out.")
    folder = next(filter(is_run, paths), None)
    if purpose == MEASURE and folder is None:  # nothing could keep the chances of an audit
        purpose = AT_RANDOM
    is_noted = purpose in (MEASURE, CLEAR)
    if is_noted and (folder is None or len(as_list(labels)) > 1):
        raise FewLabelError(
            f"--for {purpose} needs one run as --labels, and no more, since the run keeps the "
            "draw. Give your tables to `fewlabel label` first."
        )
    with open_run(folder, images, settings, only_reads=not is_noted, progress=progress) as run:
        run.source.prepare_output_file(out)
        run.give(labels, file_column, label_column)
        if not (asked := run.ask(n, purpose)) and is_noted:
            return asked, folder
        keep_aside(out, progress)
        # With no run to hold the labels so far, the table passes them on.
        rows = question_rows(run.holdings, asked, with_given=folder is None)
        if out.suffix.lower() == ".csv":
            write_as_csv(out, rows)
        else:
            _write_with_pictures(out, next(rows), list(rows), run)
    return asked, folder


def _write_with_pictures(out: Path, titles: list[str], rows: list[list[str]], run: OpenRun) -> None:
    from fewlabel.files.workbooks import PICTURE_SIZE, write_workbook

    rendering = Rendering(run.settings.value_range, run.settings.bands)

    def picture(row: list[str]) -> bytes | None:
        with suppress(UnreadableImage):
            if row[0] in run.source.rows and run.source.has_pictures:
                return as_jpeg(run.source.find(row[0]), rendering, PICTURE_SIZE)
        return None

    pictures = list(threaded_map(picture, rows[:_MAX_PICTURES]))
    write_workbook(out, titles, rows, run.holdings.ledger.classes(), pictures)
