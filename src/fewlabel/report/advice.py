"""What to do next, and how far an audit or a clearing has come."""

import math
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from fewlabel.errors import counted
from fewlabel.estimates.weights import LEAST_ANSWERS
from fewlabel.report.wording import clearing_sentences

_AUDIT_GOAL = 0.1


def audit_progress(summary: dict[str, Any]) -> dict[str, Any]:
    """Toward an accuracy that is known to `_AUDIT_GOAL`, as a share and in words."""
    accuracy, n_answered = summary["accuracy"], (summary["audit"] or {}).get("n_answered", 0)
    if not accuracy:
        return {"share": 0, "text": "There are no predictions to measure."}
    if not accuracy["measured"]:
        return {"share": 0, "text": f"Measuring starts at {LEAST_ANSWERS} answers."}
    share = min(1, (_AUDIT_GOAL / max(accuracy["high"] - accuracy["low"], 1e-9)) ** 2)
    known = f"The accuracy is known to {100 * _AUDIT_GOAL / 2:.0f} points either way"
    if share == 1:
        return {"share": 1, "text": f"{known}. You can stop now."}
    more = min(10 * math.ceil(n_answered * (1 / share - 1) / 10), summary["n_predicted"])
    return {"share": share, "text": f"{known} after about {more:,} more answers."}


def clearing_progress(summary: dict[str, Any]) -> dict[str, Any] | None:
    if not (clearing := summary["clearing"]):
        return None
    done, needed = summary["n_given"], clearing["looks_needed"]
    share = 0 if needed is None else done / (done + needed)
    return {"share": share, "text": " ".join(clearing_sentences(summary))}


def command_line(*words: object) -> str:
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return quote(["fewlabel", *map(str, words)])


def next_steps(summary: dict[str, Any], run: Path, file_name: str) -> list[tuple[str, str | None]]:
    """Advice, the most pressing first, each with its command where the images have a place."""
    accuracy, images = summary["accuracy"], summary["images"]
    is_folder = Path(images).is_dir() and "sharded" not in summary
    steps: list[tuple[str, str | None]] = []

    def step(advice: str, *words: object) -> None:
        steps.append((advice, command_line(*words) if words and summary["has_place"] else None))

    def asking(purpose: str, n: int) -> tuple[object, ...]:
        sheet = run / f"{purpose}.xlsx"
        return "suggest", images, "--labels", run, "--for", purpose, "-n", n, "--out", sheet

    if n_suspect := summary["flags"]["suspect"]:
        step(f"Check the {counted(n_suspect, 'suspect label')} below.")
    if summary["new_groups"]:
        step("Look at the possible new classes below.")
    if summary["method"] == "predict":
        if (origin := summary.get("model")) and "sharded" not in summary:
            advice = "Correct labels.csv, new classes too, and learn from both runs."
            step(advice, "label", images, "--labels", origin, "--out", run)
    else:
        teaching = ("review", images, "--out", run) if is_folder else asking("learn", 30)
        step("Label the images that teach the most.", *teaching)
        if n := (summary["clearing"] or {}).get("looks_that_help"):
            step("Clear more.", *asking("clear", n))
        if accuracy and not accuracy["measured"]:
            step("Measure the figures.", *asking("measure", 200))
    step(
        "Ask why any image got its label.",
        "explain",
        run,
        *["--"] * file_name.startswith("-"),
        file_name,
    )
    if is_folder:
        step("Sort the images.", "export", run, "--to", "folders", "--out", run / "sorted")
    return steps
