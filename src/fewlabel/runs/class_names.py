"""The classes that a run was given in words. It imports nothing heavy."""

import csv
from collections.abc import Mapping
from typing import Any

from fewlabel.errors import FewLabelError
from fewlabel.files.given import folded

_EXAMPLE = '"fox,wild boar,empty=a forest with no animal"'


def described_classes(classes: Any) -> dict[str, str]:
    """By name, each class's description: from a list, a dict, or the command line's text."""
    if isinstance(classes, str):
        cells = next(csv.reader([" ".join(classes.split())], skipinitialspace=True), [])
        pairs = [cell.partition("=")[::2] for cell in cells if cell.strip()]
    elif isinstance(classes, Mapping):
        pairs = list(classes.items())
    else:
        pairs = [(name, "") for name in classes]
    described: dict[str, str] = {}
    for name, description in pairs:
        if not (isinstance(name, str) and name.strip() and isinstance(description or "", str)):
            raise FewLabelError(f"Each class needs a name in words, as in --classes {_EXAMPLE}.")
        if folded(name) in map(folded, described):
            raise FewLabelError(f'--classes names "{name.strip()}" twice. Leave one out.')
        described[name.strip()] = (description or "").strip() or name.strip()
    if len(described) == 1:
        raise FewLabelError(
            f"Words tell classes apart, so --classes needs two or more, as in {_EXAMPLE}."
        )
    if len({*map(folded, described.values())}) < len(described):
        raise FewLabelError("Two of --classes have the same description. Say how they differ.")
    return described
