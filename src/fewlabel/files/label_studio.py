"""What is particular to Label Studio's exports."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

_UPLOAD = re.compile(r"/(?:data/)?upload/\d+/(?:[0-9a-f]{8}-)?([^/]+)$")
_LOCAL_FILE = re.compile(r"/data/local-files/?\?d=(.+)$")


def flat_records(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A task as one record per annotation. Any other record as it is."""
    if not isinstance(data := record.get("data"), dict):
        return [record]
    addresses = [value for value in data.values() if isinstance(value, str) and file_name(value)]
    kept = data | {"image": addresses[0]} if addresses else data
    labels = []
    for annotation in _records(record.get("annotations")):
        if not annotation.get("was_cancelled"):
            values = _records([part.get("value") for part in _records(annotation.get("result"))])
            labels.append([choice for value in values for choice in value.get("choices") or []])
    # A task's `predictions` are a model's, and its `data` may hold a `label` that is one too.
    kept = {key: value for key, value in kept.items() if key.lower() != "label"}
    return [kept | {"label": {"choices": chosen}} for chosen in labels or [[]]]


def _records(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def choices(cell: str) -> list[str]:
    """The labels in a cell. Where several were ticked, the cell holds them as JSON."""
    if cell.startswith(('{"choices"', '["', "[]")):
        with suppress(ValueError, TypeError):
            ticked = json.loads(cell)
            return list(map(str, ticked["choices"] if isinstance(ticked, dict) else ticked))
    return [cell]


def file_name(address: str) -> str | None:
    """The file behind one of Label Studio's addresses, or None for any other text."""
    found = _LOCAL_FILE.search(address) or _UPLOAD.search(address)
    return unquote(found[1]) if found else None


def is_upload(address: str) -> bool:
    return bool(_UPLOAD.search(address))


def as_uploaded(name: str) -> str:
    """An upload loses its folders, and Django replaces its spaces and drops its punctuation."""
    return re.sub(r"[^-\w.]", "", name.rpartition("/")[2].strip().replace(" ", "_"))
