"""Results in MegaDetector's batch format (https://lila.science/megadetector-output-format)."""

import json
from pathlib import Path
from typing import Any

from fewlabel.errors import counted
from fewlabel.exports.boxes import WHOLE_FRAME, find_boxes
from fewlabel.exports.stored_run import Labelled, StoredRun
from fewlabel.exports.subjects import BLANK, HUMAN, VEHICLE, kinds_of
from fewlabel.exports.targets import require_new_file
from fewlabel.files.atomic import replacing
from fewlabel.inference.model import Model
from fewlabel.runs.source import PathLike

_CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
_CATEGORY_OF_KIND = {HUMAN: "2", VEHICLE: "3"}
_MOST_FOR_A_PREDICTION = 0.999  # the format has no other way to tell a given label, which has 1
_INFO = {
    # Later versions want a clip's frame rate and a frame per box. A clip here has one label.
    "format_version": "1.3",
    "detector": "fewlabel",
    "classifier": "fewlabel",
    # Timelapse's filters start from these. Where "empty" is not the likeliest class, it has at
    # most half, so they hide no detection.
    "detector_metadata": {
        "typical_detection_threshold": 0.5,
        "conservative_detection_threshold": 0.5,
    },
}


def write_results(
    run: StoredRun, model: Model, out: Path, empty: str | None, weights: PathLike | None
) -> None:
    require_new_file(out, ".json")
    kinds = kinds_of(run, empty)
    shown = [label for label, kind in kinds.items() if kind != BLANK]
    numbers = {label: str(number) for number, label in enumerate(shown, 1)}
    is_blank = [kinds[label] == BLANK for label in run.classes]
    with_subject = {row.name for row in run.rows if any(p.label in numbers for p in row.parts)}
    boxes = find_boxes(run, model, with_subject, weights)
    if n_whole := len(with_subject) - len(boxes):
        run.progress.note(
            f"The box is the whole frame for {counted(n_whole, 'file')}. Closer boxes need "
            "still images, and a run made with --detail fine."
        )

    def detection(part: Labelled) -> dict[str, Any]:
        of_any, of_label = _confidences(part, None if run.has_tags else is_blank)
        return {
            "category": _CATEGORY_OF_KIND.get(kinds[part.label], "1"),
            "conf": of_any,
            "bbox": boxes.get(part.name, WHOLE_FRAME),
            "classifications": [[numbers[part.label], of_label]],
        }

    def entry(row: Labelled) -> dict[str, Any]:
        found = [detection(part) for part in row.parts if part.label in numbers]
        surest = max((one["conf"] for one in found), default=0.0)
        return {"file": row.name, "max_detection_conf": surest, "detections": found}

    results = {
        "info": _INFO,
        "detection_categories": _CATEGORIES,
        "classification_categories": {number: label for label, number in numbers.items()},
        "images": [entry(row) for row in run.rows],
    }
    with replacing(out) as partial, partial.open("w") as file:
        json.dump(results, file, indent=1, allow_nan=False)


def _confidences(row: Labelled, is_blank: list[bool] | None) -> list[float]:
    """That there is any subject, and that it is of the row's class."""
    if row.is_given or row.chances is None:
        return [1.0, 1.0]
    if is_blank is None:  # a tag may pass at under half, and must still show in Timelapse
        both = [max(row.confidence or 0, 0.5), row.confidence or 0]
    elif row.oddness is None:
        both = [1 - float(row.chances[is_blank].sum()), float(row.chances.max())]
    else:  # One class gives no probability. This keeps the ranking, and is 0.5 at the flag's limit.
        oddness = max(row.oddness, 0)
        both = [max(oddness, 1) / (1 + oddness)] * 2
    return [min(round(float(one), 3), _MOST_FOR_A_PREDICTION) for one in both]
