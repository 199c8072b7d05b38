"""What is particular to Label Studio's exports."""

import re
from typing import Any
from urllib.parse import unquote

_UPLOAD = re.compile(r"/(?:data/)?upload/\d+/((?:[0-9a-f]{8}-)?([^/]+))$")
_LOCAL_FILE = re.compile(r"/data/local-files/?\?d=(.+)$")


def flat_records(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A task as one record per annotation. Any other record as it is."""
    if not isinstance(data := record.get("data"), dict):
        return [record]
    addresses = [value for value in data.values() if isinstance(value, str) and file_names(value)]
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


def file_names(address: str) -> list[str]:
    """What one of Label Studio's addresses may name, the most literal first."""
    if found := _LOCAL_FILE.search(address):
        return [unquote(found[1])]
    found = _UPLOAD.search(address)
    return [unquote(name) for name in dict.fromkeys(found.groups())] if found else []


def is_upload(address: str) -> bool:
    return bool(_UPLOAD.search(address))


def as_uploaded(name: str) -> str:
    """An upload loses its folders, and Django replaces its spaces and drops its punctuation."""
    return re.sub(r"[^-\w.]", "", name.rpartition("/")[2].strip().replace(" ", "_"))
