"""Writing a result into a run's folder."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fewlabel.files.atomic import copy_aside, replacing, sha256, unused_sibling
from fewlabel.files.label_table import GIVEN, PREDICTED, RESULT_COLUMNS, write_label_table
from fewlabel.files.sheets import as_text, write_csv
from fewlabel.models.store import save
from fewlabel.progress import Progress
from fewlabel.workflow import run_folder
from fewlabel.workflow.reporting import write_report
from fewlabel.workflow.result import Result

_TITLES = ("file_name", "label", *RESULT_COLUMNS)


def write_run(result: Result, run: Path, progress: Progress) -> None:
    """Each file is replaced whole. The report, which takes longest and matters least, is last."""
    progress.advance("Writing")
    save(result.model, run / run_folder.MODEL)
    with replacing(run / run_folder.SCORES) as partial, partial.open("wb") as file:
        np.savez(
            file,
            file_name=np.array(result.file_names),
            classes=np.array(result.classes),
            probabilities=result.probabilities,
            novelty=result.novelty,
            is_given=result.is_given,
        )
    skipped = ([as_text(name), reason] for name, reason in sorted(result.skipped.items()))
    write_csv(run / run_folder.SKIPPED, [("file_name", "reason"), *skipped])
    table = _write_labels(result, run, progress)
    result.summary["table"] = {"file": table.name, "sha256": sha256(table)}
    with replacing(run / run_folder.SUMMARY) as partial:
        partial.write_text(json.dumps(result.summary, indent=2) + "\n")
    (run / run_folder.CHECKPOINT).unlink(missing_ok=True)
    write_report(result, run / run_folder.REPORT, progress)


def _write_labels(result: Result, run: Path, progress: Progress) -> Path:
    table = run / run_folder.LABELS
    as_written = run_folder.read_summary(run).get("table", {}).get("sha256")
    try:
        if table.exists() and sha256(table) != as_written:
            copy = copy_aside(table, "edited")
            progress.note(f"{table} had been edited, so it is kept as {copy.name}.")
        write_label_table(table, _TITLES, _rows(result), result.given)
    except PermissionError:
        locked, table = table, unused_sibling(table, "new")
        write_label_table(table, _TITLES, _rows(result), result.given)
        progress.note(f"{locked} is open in another program, so the result is in {table.name}.")
    return table


def _rows(result: Result) -> Iterator[tuple[str, ...]]:
    given = result.given
    confidences = (f"{value:.3f}" if value >= 0 else "" for value in result.confidence.tolist())
    groups = (str(group + 1) if group >= 0 else "" for group in result.groups.tolist())
    columns = result.file_names, result.predicted, confidences, result.flags, groups
    for name, answer, *rest in zip(*columns, strict=True):
        label, source = (given.labels[name], GIVEN) if name in given.labels else (answer, PREDICTED)
        yield name, label, source, answer, *rest
    # What the user wrote about images that are unreadable or gone today stays in the table.
    for name in sorted((given.labels.keys() | given.own_cells.keys()) - set(result.file_names)):
        label = given.labels.get(name, "")
        yield name, label, GIVEN if label else "", "", "", "", ""
