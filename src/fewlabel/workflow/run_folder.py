"""The files of a run's folder."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import remove_leftovers, require_writable

LABELS, SCORES, MODEL = "labels.csv", "scores.npz", "model.safetensors"
SUMMARY, SKIPPED, REPORT = "summary.json", "skipped.csv", "report.html"
CHECKPOINT = "checkpoint.npz"
FORMAT_VERSION = 1


def read_summary(run: Path) -> dict[str, Any]:
    """The summary of the run in a folder. Empty where the folder holds none."""
    try:
        summary = json.loads((run / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and "fewlabel_run" in summary else {}


def predicted_names(run: Path) -> set[str]:
    """The images that had no given label in the run in a folder, as far as that can be read."""
    try:
        with np.load(run / SCORES) as scores:
            return set(scores["file_name"][~scores["is_given"]].tolist())
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return set()


def prepare_run_folder(run: Path) -> None:
    require_writable(run)
    if read_summary(run).get("fewlabel_run", 0) > FORMAT_VERSION:
        raise FewLabelError(f"{run} was written by a newer fewlabel. Upgrade, or change --out.")
    for name in (LABELS, SCORES, MODEL, SUMMARY, SKIPPED, REPORT):
        if (run / name).is_dir():
            raise FewLabelError(f"{run / name} is a folder. Move it, or choose another --out.")
    remove_leftovers(run)
