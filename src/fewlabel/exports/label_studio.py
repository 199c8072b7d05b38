"""Tasks for Label Studio, with predictions to review, and the labelling XML that goes with them."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from fewlabel.errors import FewLabelError
from fewlabel.exports.stored_run import Labelled, StoredRun
from fewlabel.files import row_keys
from fewlabel.files.atomic import replacing, require_writable
from fewlabel.files.schemes import NO_TAGS


def write_tasks(run: StoredRun, out: Path) -> tuple[Path, Path]:
    """`out` is a JSON file, which gets the XML beside it, or a folder for both."""
    tasks = out if out.suffix.lower() == ".json" else out / "tasks.json"
    config = tasks.with_suffix(".xml")
    if tasks.exists():
        raise FewLabelError(
            f"{tasks} exists, and may hold your labels. Remove it, or change --out."
        )
    require_writable(tasks.parent)
    always = {*run.classes, NO_TAGS} if run.has_tags else set()
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image", zoomControl="true")
    choices = ElementTree.SubElement(
        view,
        "Choices",
        name="choice",
        toName="image",
        choice="multiple" if run.has_tags else "single",
    )
    for label in sorted({part.label for row in run.rows for part in row.parts} | always):
        ElementTree.SubElement(choices, "Choice", value=label)
    ElementTree.indent(view)
    with replacing(config) as partial:
        partial.write_text(ElementTree.tostring(view, "unicode") + "\n", encoding="utf-8")

    # Label Studio serves only folders below its document root, so the root is the one above.
    folder = run.images.resolve().name
    doubtful_first = sorted(
        run.rows, key=lambda row: 2 if row.confidence is None else row.confidence
    )
    with replacing(tasks) as partial:
        lines = ",\n".join(json.dumps(_task(row, folder)) for row in doubtful_first)
        partial.write_text(f"[\n{lines}\n]\n")
    return tasks, config


def _task(row: Labelled, folder: str) -> dict[str, Any]:
    address = "/data/local-files/?d=" + quote(f"{folder}/{row.name}")
    # Its choices know no unknown, so a partly tagged image is put to the person again.
    is_whole = row.is_given and (row.tags is None or "?" not in row.label)
    # Whatever label a predicted image comes back with, the person saw the prediction first.
    picked = row.picked or "" if is_whole else "reviewed"
    # With a given label's key, a task that comes back unanswered would take that label back.
    key = row.key if is_whole or not row.is_given else ""
    names = {"type": "choices", "from_name": "choice", "to_name": "image"}
    choices = [part.label for part in row.parts]
    answer: dict[str, Any] = {"result": [names | {"value": {"choices": choices}}]}
    task = {"data": {"image": address, "picked": picked, row_keys.TITLE: key}}
    if is_whole:
        return task | {"annotations": [answer]}
    return task | {
        "predictions": [answer | {"score": row.known_confidence, "model_version": "fewlabel"}]
    }
