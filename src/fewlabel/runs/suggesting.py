"""Choosing the images to label next, and writing them as a table to fill in."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import copy_aside
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.images import Rendering, UnreadableImage
from fewlabel.files.vectors import Embeddings
from fewlabel.methods.manifold.suggestions import require_count, suggest
from fewlabel.methods.regions.view import View
from fewlabel.neighbours.sampling import sample_with_labelled
from fewlabel.progress import Progress
from fewlabel.report.pictures import as_jpeg
from fewlabel.runs import run_folder
from fewlabel.runs.learning import MAX_FITTED_IN_DETAIL, encode
from fewlabel.runs.open_run import OpenRun, as_list, open_run
from fewlabel.runs.storage import is_run
from fewlabel.runs.tables import question_rows, write_as_csv
from fewlabel.runs.teachers import Teachers
from fewlabel.threads import threaded_map

_MAX_PICTURES = 2000  # about 25 MB


def choose_images(
    embedded: Embeddings, given: GivenLabels, teachers: Teachers, n: int, picked: Picked
) -> list[str]:
    require_count(n)
    rows = np.flatnonzero([not given.is_held_out(name) for name in embedded.file_names])
    if embedded.is_fine and picked != Picked.RANDOM:
        codes = encode(given, embedded.file_names)[1]
        rows = rows[sample_with_labelled(codes[rows], max(n, MAX_FITTED_IN_DETAIL))]
    names = [embedded.file_names[row] for row in rows]
    _, codes = encode(given, names, teachers)
    if picked == Picked.RANDOM:
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(codes < 0))[:n]
    else:
        vectors = embedded.vectors if len(rows) == len(embedded.vectors) else embedded.vectors[rows]
        chosen = suggest(
            View(teachers.below(vectors), embedded.is_fine).focused_by(codes).vectors,
            codes,
            n,
            random_state=0,
        )
    return [names[row] for row in chosen]


def write_suggestions(
    images: Path,
    labels: Any,
    n: int,
    out: Path,
    *,
    random: bool,
    file_column: str | None,
    label_column: str | None,
    progress: Progress,
    **settings: Any,
) -> tuple[list[str], Path | None]:
    """Returns the images to label, and the first run among `labels`, which is only read."""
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
    with open_run(folder, images, settings, only_reads=True, progress=progress) as run:
        run.source.prepare_output_file(out)
        run.give(labels, file_column, label_column)
        asked = run.ask(n, "measure" if random else "learn")
        if out.exists():
            old = copy_aside(out, "old")
            progress.note(f"{out} may hold your labels, so it is kept as {old.name}.")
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
            if row[0] in run.source.rows and not run.source.stored:
                return as_jpeg(run.source.find(row[0]), rendering, PICTURE_SIZE)
        return None

    pictures = list(threaded_map(picture, rows[:_MAX_PICTURES]))
    write_workbook(out, titles, rows, run.holdings.ledger.classes(), pictures)
