"""The figures of a run, as `summary.json` holds them."""

from collections import Counter
from typing import Any

from fewlabel.workflow.result import Result
from fewlabel.workflow.run_folder import FORMAT_VERSION


def summarise(result: Result, method: str) -> dict[str, Any]:
    is_given = result.is_given
    given, predicted = Counter(result.labels[is_given]), Counter(result.labels[~is_given])
    return {
        "fewlabel_run": FORMAT_VERSION,
        "images": str(result.images.absolute()),
        "method": method,
        "n_given": given.total(),
        "n_predicted": predicted.total(),
        "n_skipped": len(result.skipped),
        "classes": {c: {"given": given[c], "predicted": predicted[c]} for c in result.classes},
    }
