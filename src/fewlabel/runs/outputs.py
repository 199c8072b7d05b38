"""Writing a result into a run's folder."""

from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.files.atomic import copy_aside, replacing, sha256, unused_sibling
from fewlabel.files.label_table import TAKEN
from fewlabel.files.sheets import ROWS_IN_A_SHEET
from fewlabel.inference.store import save
from fewlabel.runs import run_folder
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.reporting import write_report
from fewlabel.runs.result import Result
from fewlabel.runs.tables import predictions_in, result_rows, write_as_csv


def write_outputs(result: Result, held: Holdings, run: Path) -> None:
    """Each file is replaced whole. The report, which takes longest and matters least, is last."""
    progress = held.source.progress
    progress.advance("Writing")
    save(result.model, run / run_folder.MODEL)
    scores = _scores(result)
    with replacing(run / run_folder.SCORES) as partial, partial.open("wb") as file:
        np.savez(file, **scores)
    run_folder.write_skipped(result.skipped, run)
    table = _write_labels(scores, held, run)
    result.summary["table"] = {"file": table.name, "sha256": held.manifest.tables[table.name]}
    run_folder.write_summary(result.summary, run)
    (run / run_folder.CHECKPOINT).unlink(missing_ok=True)
    if held.given().labels != result.given.labels:
        progress.note("Labels changed after the fit. They are in the table, and teach next time.")
    if len(result.file_names) >= ROWS_IN_A_SHEET:
        progress.note(
            f"A spreadsheet opens only the first {ROWS_IN_A_SHEET:,} rows of {table}. Edits to "
            "those count, and the other rows lose nothing."
        )
    write_report(result, run / run_folder.REPORT, progress)


def _scores(result: Result) -> dict[str, Any]:
    scores = {
        "file_name": np.array(result.file_names),
        **result.model.decision.to_store(),
        "probabilities": result.probabilities,
        "novelty": result.novelty,
        "is_given": result.is_given,
        "digest": np.array(result.embedded.digests, "S"),
        "flag": result.flags.astype("S"),
        "new_group": result.groups.astype(np.int32) + 1,
        "is_calibrated": np.array(result.model.is_calibrated),
        "n_renamings": np.array(result.n_renamings),
        "duplicate_of": result.originals.astype(np.int32),
    }
    if any(result.times):
        scores[TAKEN] = np.array(result.times, "S")
    if result.summary["clearing"]:
        scores["cleared"] = result.cleared
    if result.evidence and result.leave_one_out:
        scores["cross_fitted_rows"] = np.flatnonzero(result.evidence.audit.labels_to_test)
        scores["cross_fitted"] = result.evidence.cross_fitted
    return scores


def _write_labels(scores: dict[str, Any], held: Holdings, run: Path) -> Path:
    table, progress = run / run_folder.LABELS, held.source.progress
    held.take_in_edits()
    try:
        if table.exists() and sha256(table) != held.manifest.tables.get(table.name):
            copy = copy_aside(table, "edited")
            progress.tell(f"{table} had been edited, so it is also kept as {copy.name}.")
        _write_table(table, scores, held, run)
    except PermissionError:
        locked, table = table, unused_sibling(table, "new")
        _write_table(table, scores, held, run)
        progress.note(
            f"{locked} is open in another program, so the result is in {table.name}. "
            "Edits to either count."
        )
    return table


def _write_table(path: Path, scores: dict[str, Any], held: Holdings, run: Path) -> None:
    """It is listed before it exists, so that a kill cannot leave a table whose edits go unread."""
    manifest = held.manifest
    if path.name not in manifest.tables and not path.exists():
        manifest.tables[path.name] = ""
        manifest.write(run)
    write_as_csv(path, result_rows(held, predictions_in(scores, held)))
    manifest.tables = {name: was for name, was in manifest.tables.items() if (run / name).exists()}
    manifest.tables[path.name] = sha256(path)
    manifest.write(run)
    held.table_written(path.name)
