"""A finished run as it lies on disk, with the user's edits to its table."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files.given import Picked
from fewlabel.files.label_table import read_label_table
from fewlabel.files.matching import Matcher
from fewlabel.progress import Progress
from fewlabel.workflow import run_folder


class Labelled(NamedTuple):
    name: str
    label: str
    confidence: float | None
    """None for a given label."""
    picked: Picked | None


@dataclass
class StoredRun:
    images: Path
    rows: list[Labelled]

    @classmethod
    def read(
        cls, run: Path, images: Path | None, min_confidence: float, progress: Progress
    ) -> "StoredRun":
        """Given labels, and predictions of `min_confidence` or more, of images that exist."""
        summary, scores = run_folder.read_summary(run), run_folder.read_scores(run)
        if not summary or not scores:
            raise FewLabelError(f"{run} holds no whole run. Give the --out of `fewlabel label`.")
        images = images or Path(summary["images"])
        if not images.is_dir():
            raise FewLabelError(
                f"The run's images are not in {images}. Give their folder as --images."
            )
        names = scores["file_name"].tolist()
        confidence = dict(zip(names, scores["probabilities"].max(axis=1).tolist(), strict=True))
        table = run / Path(summary["table"]["file"]).name
        given = read_label_table(table, Matcher(names, images), known_classes=summary["classes"])
        rows = [Labelled(n, label, None, given.picked.get(n)) for n, label in given.labels.items()]
        for name, label in given.predictions.items():
            if name not in given.labels and round(confidence.get(name, -1), 3) >= min_confidence:
                rows.append(Labelled(name, label, round(confidence[name], 3), None))

        present = [row for row in rows if _stays_inside(row.name) and (images / row.name).is_file()]
        if gone := sorted({row.name for row in rows} - {row.name for row in present}):
            progress.note(
                f"Left out {counted(len(gone), 'file')} not in {images}: {some_of(gone)}."
            )
        if not present:
            raise FewLabelError("No image is left to export. Check --images and --min-confidence.")
        return cls(images, sorted(present))


def _stays_inside(name: str) -> bool:
    """A table or a vectors file can name anything."""
    forms = PurePosixPath(name), PureWindowsPath(name)
    return not any(path.anchor or ".." in path.parts for path in forms)
