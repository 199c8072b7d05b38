"""What `fewlabel counts` does: each class's count by group, from a run's stored result."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.errors import FewLabelError, some_of
from fewlabel.estimates.estimate import Estimate
from fewlabel.estimates.evidence import Evidence
from fewlabel.files.atomic import replacing
from fewlabel.files.given import GivenLabels, folded
from fewlabel.files.label_table import TAKEN
from fewlabel.files.sheets import as_text, write_csv
from fewlabel.inference.store import load
from fewlabel.progress import Progress
from fewlabel.report.count_plot import count_plot
from fewlabel.runs import run_folder
from fewlabel.runs.draws import Draws, History, evidence_of
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.ledger import Record
from fewlabel.runs.open_run import open_run
from fewlabel.runs.source import Picture

WHOLE_POOL, NO_GROUP = "all", "(none)"
_MAX_CELLS = 1_000_000
_TITLES = ["class", "count", "low", "high", "measured", "given", "predicted"]


class Count(NamedTuple):
    group: str
    name: str
    estimate: Estimate
    n_given: int
    n_predicted: int

    @property
    def n_labelled(self) -> int:
        return self.n_given + self.n_predicted


@dataclass
class Counts:
    rows: list[Count]
    basis: str
    """What the ranges rest on."""

    def estimates(self) -> dict[str, dict[str, Estimate]]:
        by_group = groupby(self.rows, key=lambda row: row.group)
        return {group: {row.name: row.estimate for row in rows} for group, rows in by_group}


class Grouped(NamedTuple):
    evidence: Evidence
    titles: list[str]
    groups: IntArray
    """Per row of the evidence, its place in `titles`."""


def require_countable(by: str | None, n_groups: int, n_classes: int) -> None:
    if n_groups * n_classes > _MAX_CELLS:
        raise FewLabelError(
            f'"{by}" has {n_groups:,} values or more, too many to count by. Use another.'
        )


def _grouped(held: Holdings, by: str | None) -> Grouped:
    assert held.folder is not None
    if run_folder.is_sharded(held.folder):
        from fewlabel.runs.large.counting import grouped

        return grouped(held, by)
    if not (scores := run_folder.read_scores(held.folder)):
        raise FewLabelError(f"{held.folder} holds no result yet. Run `fewlabel label`.")
    names = scores["file_name"].tolist()
    if "digest" in scores:
        pictures = list(map(Picture, names, scores["digest"].astype(str).tolist(), strict=True))
    else:
        pictures = held.source.pictures(names)
    records = list(map(held.ledger.find, pictures))
    evidence, _ = evidence_for(held, scores, pictures, records)
    titles, groups = np.unique(_groups(by, scores, records), return_inverse=True)
    require_countable(by, len(titles), len(evidence.classes))
    return Grouped(evidence, titles.tolist(), groups)


def count(held: Holdings, by: str | None) -> Counts:
    """Labels that were given since the result was written count too."""
    evidence, titles, groups = _grouped(held, by)
    figures = evidence.by_group(groups, len(titles))
    given, predicted = evidence.tally(groups, len(titles))
    rows = [
        Count(title, name, estimate, int(given[group, code]), int(predicted[group, code]))
        for group, title in enumerate(titles)
        for code, (name, estimate) in enumerate(evidence.per_class(figures.counts, group).items())
    ]
    basis = (
        "The ranges are the model's own view. `fewlabel suggest --for measure` gives 95% intervals."
    )
    if not evidence.n_unlabelled:
        basis = "Every image has a given label."
    elif evidence.is_measured:
        basis = f"95% intervals, from an audit of {evidence.audit.is_answered.sum():,} images."
    return Counts(rows, basis)


def evidence_for(
    held: Holdings,
    scores: dict[str, Any],
    pictures: list[Picture],
    records: list[Record | None],
    kind_of_draws: Callable[..., Draws] = Draws,
) -> tuple[Evidence, Draws]:
    assert held.folder is not None
    model = load(held.folder)
    model.classes = held.ledger.names_now(model.classes, int(scores.get("n_renamings", 0)))
    if len({*model.classes}) < len(model.classes):
        raise FewLabelError("Classes were merged after the last fit. Run `fewlabel label` again.")
    given = GivenLabels()
    for (name, _), record in zip(pictures, records, strict=True):
        if record and record.label:
            given.labels[name], given.labelled_at[name] = record.label, record.labelled_at
            given.picked |= {name: record.picked} if record.picked else {}
    names, digests = [p.name for p in pictures], [p.digest for p in pictures]
    draws = kind_of_draws(names, digests, given, History.of(held.ledger))

    # A label that came after the fit taught it nothing, so its stored answer is a fair test.
    chances, tested = scores["probabilities"], np.flatnonzero(draws.audit.labels_to_test)
    stored, unseen = scores.get("cross_fitted_rows", np.empty(0, int)), chances[tested]
    if (is_stored := np.isin(tested, stored)).any():
        unseen[is_stored] = scores["cross_fitted"][np.searchsorted(stored, tested[is_stored])]
    has_learned = run_folder.read_summary(held.folder).get("method") != "predict"
    if has_learned and scores["is_given"][tested[~is_stored]].any():
        raise FewLabelError("The audit has grown since the last fit. Run `fewlabel label` again.")
    if not (evidence := evidence_of(model, chances, scores["novelty"], draws, unseen)):
        raise FewLabelError("There is only one class to count. Label a few images of another.")
    return evidence, draws


def _groups(by: str | None, scores: dict[str, Any], records: list[Record | None]) -> list[str]:
    names = scores["file_name"].tolist()
    if by is None:
        return [WHOLE_POOL] * len(names)
    titles = {folded(title): title for r in records if r for title in r.own_cells}
    if title := titles.get(folded(by)):
        return [(r and r.own_cells.get(title, "").strip()) or NO_GROUP for r in records]
    if by == "folder":
        return [str(PurePosixPath(name).parent) for name in names]
    if by == "top-folder":
        return [name.partition("/")[0] if "/" in name else "." for name in names]
    if by == "day":
        if TAKEN not in scores:
            raise FewLabelError(
                "No image says when it was taken. Add a column of days to labels.csv."
            )
        return [time[:10] or NO_GROUP for time in scores[TAKEN].astype(str).tolist()]
    choices = some_of(["top-folder", "folder", "day", *titles.values()], 8)
    raise FewLabelError(
        f'The run has no column "{by}". Add it to labels.csv, or choose from {choices}.'
    )


def write_counts(
    run: Path, by: str | None, out: Path | None, progress: Progress
) -> tuple[Counts, Path, Path]:
    """Returns the counts, and the paths of the table and the plot."""
    table = out or run / "counts.csv"
    if table.suffix.lower() != ".csv" or table.name in run_folder.FILES:
        raise FewLabelError(f"Give --out a name such as counts.csv, not {table}.")
    with open_run(run, None, {}, only_reads=True, progress=progress) as opened:
        opened.source.prepare_output_file(table)
        counts = count(opened.holdings, by)
    if table.exists() and ",".join(_TITLES).encode() not in table.read_bytes()[:1000]:
        raise FewLabelError(f"{table} exists, and is no table of counts. Change --out.")
    rows = (
        [
            *([as_text(row.group)] if by else []),
            as_text(row.name),
            round(row.estimate.value),
            int(np.floor(row.estimate.low)),
            int(np.ceil(row.estimate.high)),
            "yes" if row.estimate.measured else "no",
            row.n_given,
            row.n_predicted,
        ]
        for row in counts.rows
    )
    write_csv(table, [[*([as_text(by)] if by else []), *_TITLES], *rows])
    points = [(row.group, row.name, row.estimate, row.n_labelled) for row in counts.rows]
    with replacing(plot := table.with_suffix(".svg")) as partial:
        partial.write_text(count_plot(points, counts.basis), encoding="utf-8", errors="replace")
    return counts, table, plot
