"""What a run has to hand on: its last predictions, under all the labels given since."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fewlabel.arrays import is_missing
from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files.atomic import require_writable
from fewlabel.files.given import Picked
from fewlabel.inference.classifier import Flag
from fewlabel.runs import run_folder
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.tables import Prediction, keep_aside, predictions_in, result_rows, row_key


@dataclass
class LeftOut:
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

    @property
    def known_confidence(self) -> float | None:
        """A model with one class has none, and JSON has no NaN."""
        return None if is_missing(self.confidence) else self.confidence


@dataclass
class StoredRun:
    images: Path
    rows: list[Labelled]

    @classmethod
    def of(cls, run: Path, held: Holdings, left_out: LeftOut) -> "StoredRun":
        """Given labels, and predictions that are not `left_out`, of images that exist."""
        source, rows = held.source, {}
        if not source.path.is_dir():
            raise FewLabelError(
                f"The run's images are not in {source.path}. Give their folder as --images."
            )
        predictions, n_gone = _predictions(run, held, left_out)
        has_one_class = len(run_folder.read_summary(run).get("classes", ())) == 1
        for picture, label, confidence, flag, *_ in predictions:
            key = row_key(held, picture, picture.name, "", False)
            if has_one_class and flag == Flag.NOVEL:  # or defects would be filed as good
                label = f"not {label}"
            rows[picture.name] = Labelled(picture.name, label, round(confidence, 3), None, key)
        for record in held.ledger.labelled():
            name, label = held.name_of(record), record.label
            key = row_key(held, record.picture, name, label, True)
            if name in source.rows:
                rows[name] = Labelled(name, label, None, record.picked, key)

        if n_gone:
            source.progress.note(f"Left out {counted(n_gone, 'image')}, gone from {source.path}.")
        known = {*rows, *run_folder.read_scores(run)["file_name"].tolist()}
        new = [name for name in source.names if name not in known]
        if len(new) > run_folder.read_summary(run).get("n_skipped", 0):
            source.progress.note(
                f"Left out {counted(len(new), 'image')} with no label ({some_of(new)}). To label "
                "new ones, run `fewlabel label` again."
            )
        if not (present := [row for row in rows.values() if (source.path / row.name).is_file()]):
            raise FewLabelError("No image is left to export. Check --images and --min-confidence.")
        return cls(source.path, sorted(present))


def _predictions(run: Path, held: Holdings, left_out: LeftOut) -> tuple[list[Prediction], int]:
    """Those that stay or have a given label, and how many of all have no image now."""
    if not (scores := run_folder.read_scores(run)):
        raise FewLabelError(f"{run} holds no result yet. Run `fewlabel label`, or press Finish.")
    placed, given = list(predictions_in(scores, held)), held.given().labels
    if left_out.cleared and "cleared" not in scores:
        raise FewLabelError(f"{run} clears nothing. Give `fewlabel label` --clear CLASS first.")
    kept = [one for one in placed if one not in left_out or one.picture.name in given]
    return kept, len(scores["file_name"]) - len(placed)


def write_table(run: Path, held: Holdings, out: Path, left_out: LeftOut) -> None:
    """`labels.csv` as a workbook, which may be edited and given back as that may."""
    from fewlabel.files.workbooks import write_workbook

    if out.suffix.lower() != ".xlsx":
        raise FewLabelError(f"Give --out a name that ends in .xlsx, not {out}.")
    require_writable(out.parent)
    titles, *rows = result_rows(held, _predictions(run, held, left_out)[0])
    keep_aside(out, held.source.progress)
    write_workbook(out, titles, rows, {row[1] for row in rows if row[1]} | {*held.ledger.classes()})
