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
CHECKPOINT, ANSWERS = "checkpoint.npz", "answers.jsonl"
FORMAT_VERSION = 1


def read_summary(run: Path) -> dict[str, Any]:
    """The summary of the run in a folder. Empty where the folder holds none."""
    try:
        summary = json.loads((run / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and "fewlabel_run" in summary else {}


def read_scores(run: Path) -> dict[str, Any]:
    """The arrays of the run in a folder. Empty where the folder holds none."""
    try:
        with np.load(run / SCORES) as scores:
            return {name: scores[name] for name in ("file_name", "is_given", "probabilities")}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return {}


def prepare_run_folder(run: Path) -> None:
    require_writable(run)
    if read_summary(run).get("fewlabel_run", 0) > FORMAT_VERSION:
        raise FewLabelError(f"{run} was written by a newer fewlabel. Upgrade, or change --out.")
    for name in (LABELS, SCORES, MODEL, SUMMARY, SKIPPED, REPORT):
        if (run / name).is_dir():
            raise FewLabelError(f"{run / name} is a folder. Move it, or choose another --out.")
    remove_leftovers(run)
