"""Counting by group, from `labels.parquet`."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fewlabel.errors import FewLabelError, some_of
from fewlabel.files.given import GivenLabels, folded
from fewlabel.files.label_table import GIVEN, ODDNESS, TAKEN
from fewlabel.inference.store import load
from fewlabel.runs import run_folder
from fewlabel.runs.counting import Grouped, evidence_for
from fewlabel.runs.draws import History
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.large.answering import COLUMNS, PROBABILITIES, read_part
from fewlabel.runs.large.draws import ShardedDraws
from fewlabel.runs.large.source import Sampling
from fewlabel.runs.large.table import Entry, Index
from fewlabel.runs.large.totals import GROUP, Tallying, Totals
from fewlabel.runs.ledger import Record
from fewlabel.runs.source import Picture
from fewlabel.shards.store import NAME, vectors_in
from fewlabel.shards.workers import Workers


def labels_now(held: Holdings, index: Index) -> dict[str, Record]:
    """By the names of the table's rows, with those that were given since it was written."""
    replaced = {Picture(*picture) for picture in index.replaced}
    records = (r for r in held.ledger.labelled() if not (r.is_guest or r.picture in replaced))
    return {record.picture.name: record for record in records if record.picture.digest}


def grouped(held: Holdings, by: str | None) -> Grouped:
    assert held.folder is not None
    index, table = Index.of_whole(held.folder), held.folder / run_folder.SHARDED_LABELS
    records, history, model = labels_now(held, index), History.of(held.ledger), load(held.folder)
    pictures = {picture.name: picture for ask in history.asks for picture in ask.pictures}
    pictures |= {name: record.picture for name, record in records.items()}
    sampling = Sampling([(part.shard_key, part.n_rows) for part in index.parts], {})
    cohorts = ShardedDraws([], [], GivenLabels(), history, sampling=sampling).cohort_of_shard

    by = by and _title_for(by, table / index.parts[0].file)
    calibration = model.classifier.calibration
    tallying = Tallying(calibration, len(model.classes), list(records), by, list(pictures))
    work, totals = partial(_count, tallying, table, cohorts), Totals()
    counted = Workers(progress=held.source.progress).map("Counting", work, index.parts)
    for part, one in zip(index.parts, counted, strict=True):
        totals.add(one, tallying)
        for rows in one.named:
            sampling.shard_of.update(dict.fromkeys(rows[NAME].to_pylist(), part.shard_key))

    names = list(sampling.shard_of)
    scores, groups = _scores(totals.named, index, len(model.classes))
    evidence, draws = evidence_for(
        held,
        scores,
        [pictures[name] for name in names],
        [records.get(name) for name in names],
        partial(ShardedDraws, sampling=sampling),
    )
    assert isinstance(draws, ShardedDraws)
    titles = sorted(totals.groups)
    evidence.unlabelled = draws.by_audit(totals.by_cohort(titles))
    numbers = {title: number for number, title in enumerate(titles)}
    return Grouped(evidence, titles, np.array([numbers[group] for group in groups], int))


def _count(tallying: Tallying, table: Path, cohorts: dict[int, int], part: Entry) -> Totals:
    columns = [NAME, "source", "flag", ODDNESS, PROBABILITIES, TAKEN, tallying.by or TAKEN]
    batches = read_part(table / part.file, list(dict.fromkeys(columns)))
    return tallying.of(batches, cohorts[part.shard_key])


def _title_for(by: str, part: Path) -> str:
    own = {folded(title): title for title in pq.read_schema(part).names if title not in COLUMNS}
    choices = ["top-folder", "folder", *["day"] * (TAKEN in own), *own.values()]
    if (title := own.get(folded(by), by)) not in choices:
        raise FewLabelError(
            f'The pool has no column "{TAKEN if by == "day" else by}". Add it to the Parquet '
            f"files of the vectors, or choose from {some_of(choices, 8)}."
        )
    return title


def _scores(
    named: list[pa.Table], index: Index, n_classes: int
) -> tuple[dict[str, Any], list[str]]:
    """As `scores.npz` would hold them for these rows, and the rows' groups."""

    def column(title: str) -> list[Any]:
        return [cell for rows in named for cell in rows[title].to_pylist()]

    tested = [(row, name) for row, name in enumerate(column(NAME)) if name in index.cross_fitted]
    chances = [np.empty((0, n_classes)), *(vectors_in(rows, PROBABILITIES) for rows in named)]
    scores = {
        "probabilities": np.concatenate(chances),
        "novelty": np.array(column(ODDNESS)),
        "is_given": np.array([source == GIVEN for source in column("source")], bool),
        "cross_fitted_rows": np.array([row for row, _ in tested], int),
        "cross_fitted": np.array([index.cross_fitted[name] for _, name in tested]),
        "n_renamings": index.n_renamings,
    }
    return scores, column(GROUP)
