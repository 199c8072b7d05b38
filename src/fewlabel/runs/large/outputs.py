"""Writing the result for a pool in shards into a run's folder."""

import hashlib
from pathlib import Path

import numpy as np

from fewlabel.files.atomic import sha256, unused_sibling
from fewlabel.inference.store import save
from fewlabel.runs import run_folder
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.large.answering import Part
from fewlabel.runs.large.result import ShardedResult
from fewlabel.runs.large.table import Entry, Index, finish_table, gather_parts, unfinished_table
from fewlabel.runs.reporting import write_report

_NEW_MODEL = "_model"


def write_outputs(result: ShardedResult, held: Holdings, run: Path) -> None:
    """Until every part is there, the earlier table and model stay as they are."""
    progress, table = held.source.progress, run.absolute() / run_folder.SHARDED_LABELS
    save(result.model, model := unfinished_table(run) / _NEW_MODEL)
    model_digest = sha256(model)
    files = gather_parts(run, [_key(part, model_digest) for part in result.parts()])
    if n_done := sum(file.exists() for file in files):
        progress.tell(f"{n_done:,} of {len(files):,} shards are labelled already.")
    result.label_into(files)

    finish_table(run, _index(result, files, held), progress)
    (table / _NEW_MODEL).replace(run / run_folder.MODEL)
    result.files = [table / file.name for file in files]
    _retire_small_tables(held, run)
    run_folder.write_skipped(result.skipped, run)
    result.summary["table"] = {"file": table.name}
    run_folder.write_summary(result.summary, run)
    if held.given().labels != result.sample.given.labels:
        progress.note("Labels changed after the fit. They are kept, and count next time.")
    write_report(result.with_rows(result.totals.notable_names()), run / run_folder.REPORT, progress)


def _key(part: Part, model_digest: str) -> str:
    """Of all that the part's rows depend on."""
    made_from = model_digest, part.shard._replace(number=0), part.notes.to_pylist()
    return hashlib.sha256(repr(made_from).encode()).hexdigest()[:16]


def _index(result: ShardedResult, files: list[Path], held: Holdings) -> Index:
    sample, source, cross_fitted = result.sample, result.source, {}
    if sample.evidence and sample.leave_one_out:
        tested = [
            sample.file_names[r] for r in np.flatnonzero(sample.evidence.audit.labels_to_test)
        ]
        cross_fitted = dict(zip(tested, sample.evidence.cross_fitted.tolist(), strict=True))
    return Index(
        parts=[
            Entry(file.name, file.stat().st_size, n_rows, key)
            for file, (key, n_rows) in zip(files, source.sampling.shard_sizes, strict=True)
        ],
        notable=result.totals.notable_names(),
        replaced=[
            list(record.picture)
            for record in held.ledger.labelled()
            if record.picture.name in source.rows and not source.holds(record.picture)
        ],
        cross_fitted=cross_fitted,
        n_renamings=sample.n_renamings,
    )


def _retire_small_tables(held: Holdings, run: Path) -> None:
    """Of a run that began before its pool lay in shards. Their edits have been taken in."""
    for name in held.manifest.tables:
        if (old := run / name).exists():
            kept = old.rename(unused_sibling(old, "old"))
            held.source.progress.tell(f"{old} is out of date, and is kept as {kept.name}.")
    held.manifest.tables = {}
    held.manifest.write(run)
    (run / run_folder.SCORES).unlink(missing_ok=True)
