"""What a run has to hand on: its last predictions, under all the labels given since."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray, is_missing
from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files.given import Picked
from fewlabel.files.schemes import NO_TAGS, TAGS
from fewlabel.inference.decision import Decision
from fewlabel.progress import Progress
from fewlabel.runs import run_folder
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.tables import Prediction, decision_now, predictions_in, result_rows, row_key


@dataclass
class Omitted:
    below_confidence: float
    cleared: bool

    def __contains__(self, one: Prediction) -> bool:
        is_unsure = round(one.confidence, 3) < self.below_confidence
        return is_unsure or bool(self.cleared and one.is_cleared)


class Labelled(NamedTuple):
    name: str
    label: str
    confidence: float | None
    """None for a given label."""
    picked: Picked | None
    key: str
    own_cells: Mapping[str, str]
    flag: str = ""
    oddness: float | None = None
    chances: FloatArray | None = None
    """Per class of the run. None for an image that the last fit did not see."""

    tags: "Sequence[Labelled] | None" = None
    """In a run with tags: the image once per tag, each given or predicted by itself."""

    @property
    def parts(self) -> "Sequence[Labelled]":
        """Each has one class or tag. An image with no tags has the one part "none"."""
        return self.tags or [self]

    @property
    def is_given(self) -> bool:
        return self.confidence is None

    @property
    def known_confidence(self) -> float | None:
        """A model with one class has none, and JSON has no NaN."""
        return None if is_missing(self.confidence) else self.confidence


@dataclass
class StoredRun:
    images: Path
    rows: list[Labelled]
    """Given labels, and predictions that are not left out, of images that exist."""
    all_rows: list[Labelled]
    """With those left out, whose own cells may still speak for their camera."""
    classes: list[str]
    """The model's, by their names now."""
    dull_class: str
    """The one that the run clears, or its only one. Otherwise empty."""
    progress: Progress
    has_tags: bool = False

    @property
    def labels(self) -> list[str]:
        return sorted({*self.classes, *(p.label for row in self.all_rows for p in row.parts)})

    @classmethod
    def of(cls, run: Path, held: Holdings, omitted: Omitted) -> "StoredRun":
        source, summary = held.source, run_folder.read_summary(run)
        if not source.path.is_dir():
            raise FewLabelError(
                f"The run's images are not in {source.path}. Give their folder as --images."
            )
        scores = _scores(run, omitted)
        placed = list(predictions_in(scores, held))
        rows = {row.name: row for row in _predicted_rows(placed, scores, held)}
        for record in held.ledger.labelled():
            if (name := held.name_of(record)) in source.rows:
                key = row_key(held, record.picture, name, record.label, True)
                given = Labelled(name, record.label, None, record.picked, key, record.own_cells)
                rows[name] = given._replace(chances=rows[name].chances) if name in rows else given

        if n_gone := len(scores["file_name"]) - len(placed):
            source.progress.note(f"Left out {counted(n_gone, 'image')}, gone from {source.path}.")
        known = {*rows, *scores["file_name"].tolist()}
        new = [name for name in source.names if name not in known]
        if len(new) > summary.get("n_skipped", 0):
            source.progress.note(
                f"Left out {counted(len(new), 'image')} with no label ({some_of(new)}). To label "
                "new ones, run `fewlabel label` again."
            )
        decision = decision_now(scores, held)
        present = [rows[name] for name in sorted(rows) if (source.path / name).is_file()]
        if has_tags := held.ledger.scheme.has_tags:
            present = [_with_tags(row, decision) for row in present]
        unwanted = {one.picture.name for one in placed if one in omitted}
        if not (kept := [row for row in present if row.is_given or row.name not in unwanted]):
            raise FewLabelError("No image is left to export. Check --images and --min-confidence.")

        names_now = dict(zip(scores["classes"].tolist(), decision.classes, strict=True))
        cleared = names_now.get((summary.get("clearing") or {}).get("class", ""), "")
        dull_class = decision.classes[0] if decision.ranks_by_oddness else cleared
        return cls(
            source.path, kept, present, decision.classes, dull_class, source.progress, has_tags
        )


def _with_tags(row: Labelled, decision: Decision) -> Labelled:
    """The model answers for the tags that a given label leaves unknown."""
    own = TAGS.classes_in(row.label)
    parts = [row._replace(label=tag) for tag in own] if row.is_given else []
    if row.chances is not None:
        open_tags = decision.left_open(row.label) if row.is_given else own
        [chosen] = decision.chosen(row.chances[None])
        chances = {decision.classes[t]: float(row.chances[t]) for t in np.flatnonzero(chosen)}
        parts += [
            row._replace(label=tag, confidence=round(chances[tag], 3), picked=None)
            for tag in open_tags
            if tag in chances
        ]
    return row._replace(tags=parts or [row._replace(label=NO_TAGS)])


def _predicted_rows(
    placed: list[Prediction], scores: dict[str, Any], held: Holdings
) -> Iterator[Labelled]:
    chances = scores["probabilities"]
    names, digests = scores["file_name"].tolist(), list(map(bytes.decode, scores.get("digest", ())))
    # A picture is where it was, or has moved, or is known by name alone, as in format 1.
    row_of: dict[Any, int] = {
        key: row
        for keys in (names, digests, zip(names, digests, strict=False))
        for row, key in enumerate(keys)
    }
    for one in placed:
        (name, digest), record = one.picture, held.ledger.records.get(one.picture)
        yield Labelled(
            name=name,
            label=one.label,
            confidence=round(one.confidence, 3),
            picked=None,
            key=row_key(held, one.picture, name, "", False),
            own_cells=record.own_cells if record else {},
            flag=one.flag,
            oddness=one.oddness,
            chances=chances[next(row_of[k] for k in (one.picture, digest, name) if k in row_of)],
        )


def _scores(run: Path, omitted: Omitted) -> dict[str, Any]:
    if not (scores := run_folder.read_scores(run)):
        raise FewLabelError(f"{run} holds no result yet. Run `fewlabel label`, or press Finish.")
    if omitted.cleared and "cleared" not in scores:
        raise FewLabelError(f"{run} clears nothing. Give `fewlabel label` --clear CLASS first.")
    return scores


def table_rows(run: Path, held: Holdings, omitted: Omitted) -> list[list[str]]:
    """The titles and rows of `labels.csv` as it would be written now, less those left out."""
    placed, given = list(predictions_in(_scores(run, omitted), held)), held.given().labels
    unwanted = {one.picture.name for one in placed if one in omitted} - given.keys()
    titles, *rows = result_rows(held, placed)
    return [titles, *(row for row in rows if row[0] not in unwanted)]
