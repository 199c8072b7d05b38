"""The files of a run's folder."""

import json
import os
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.errors import FewLabelError, missing_extra
from fewlabel.files.atomic import replacing
from fewlabel.files.sheets import as_text, write_csv

JOURNAL, MANIFEST, KEPT, LOCK = "journal.jsonl", "run.json", "labelled.sqlite", "run.lock"
LABELS, SCORES, MODEL = "labels.csv", "scores.npz", "model.safetensors"
SUMMARY, SKIPPED, REPORT = "summary.json", "skipped.csv", "report.html"
CHECKPOINT, SHARDED_LABELS = "checkpoint.npz", "labels.parquet"
FILES = (JOURNAL, MANIFEST, KEPT, LABELS, SCORES, MODEL, SUMMARY, SKIPPED, REPORT)
FORMAT_VERSION = 2


@dataclass
class Manifest:
    """What `run.json` holds."""

    fewlabel_run: int = FORMAT_VERSION
    images: str = ""
    images_from_here: str = ""
    """So that a run and its images can move together."""
    settings: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)
    """The run's own tables, each with its SHA-256 as it was written."""

    @classmethod
    def read(cls, run: Path) -> "Manifest":
        if not (path := run / MANIFEST).exists():
            return cls()
        try:
            content = json.loads(path.read_bytes())
            if content["fewlabel_run"] <= FORMAT_VERSION:
                return cls(**content)
        except (ValueError, TypeError, KeyError) as error:
            raise FewLabelError(
                f"{path} is damaged, or is not fewlabel's ({error}). Move it, and give the "
                "settings again. The labels are not in it."
            ) from None
        raise FewLabelError(f"{run} was written by a newer fewlabel. Upgrade, or change --out.")

    def write(self, run: Path) -> None:
        text, path = json.dumps(asdict(self), indent=2) + "\n", run / MANIFEST
        if not path.exists() or path.read_text() != text:
            with replacing(path) as partial:
                partial.write_text(text)

    def go_back_to(self, earlier: "Manifest") -> None:
        self.settings = earlier.settings
        if earlier.images:
            self.images, self.images_from_here = earlier.images, earlier.images_from_here

    def find_images(self, run: Path) -> Path | None:
        if self.images_from_here and (beside := run / self.images_from_here).exists():
            same = Path(self.images).exists() and beside.samefile(self.images)
            return Path(self.images) if same else beside.resolve()
        return Path(self.images) if self.images else None


def seen_from(run: Path | None, path: Path) -> str:
    """Relative to the run, unless it lies on another drive."""
    with suppress(ValueError):
        if run is not None:
            return Path(os.path.relpath(path.resolve(), run.resolve())).as_posix()
    return str(path.resolve())


def write_skipped(reasons: dict[str, str], run: Path) -> None:
    rows = ([as_text(name), reason] for name, reason in sorted(reasons.items()))
    write_csv(run / SKIPPED, [("file_name", "reason"), *rows])


def write_summary(summary: dict[str, Any], run: Path) -> None:
    with replacing(run / SUMMARY) as partial:
        partial.write_text(json.dumps(summary, indent=2) + "\n")


def read_summary(run: Path) -> dict[str, Any]:
    """The summary of the run in a folder. Empty where the folder holds none."""
    try:
        summary = json.loads((run / SUMMARY).read_bytes())
    except OSError, ValueError:
        return {}
    return summary if isinstance(summary, dict) and "fewlabel_run" in summary else {}


def is_sharded(run: Path) -> bool:
    """Whether its last result was for a pool in shards."""
    if found := "sharded" in read_summary(run):
        require_parquet()
    return found


def require_parquet() -> None:
    if not find_spec("pyarrow"):
        raise missing_extra("A pool in shards or on object storage", "parquet")


def read_scores(run: Path) -> dict[str, Any]:
    """The arrays of the run in a folder. Empty where the folder holds none."""
    try:
        with np.load(run / SCORES) as scores:
            return dict(scores)
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
        return {}


def require_room(run: Path) -> None:
    for name in FILES:
        if (run / name).is_dir():
            raise FewLabelError(f"{run / name} is a folder. Move it, or choose another --out.")
