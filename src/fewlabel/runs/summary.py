"""The figures of a run, as `summary.json` holds them."""

from collections import Counter
from typing import Any

import numpy as np

from fewlabel.arrays import BoolArray
from fewlabel.calibration.estimates import (
    Measured,
    checks_needed,
    expected_recall_and_precision,
    measure,
    measure_on,
)
from fewlabel.calibration.held_out import HeldOut
from fewlabel.files.given import GivenLabels, Picked, folded
from fewlabel.inference.classifier import Flag
from fewlabel.report.wording import class_strength
from fewlabel.runs.result import Result
from fewlabel.runs.run_folder import FORMAT_VERSION

_WEAK_BELOW, _FEW_LABELS = 0.75, 3
_STEPPED_BACK_BELOW, _HELPED_ABOVE = 0.5, 0.9


def summarise(result: Result, method: str) -> dict[str, Any]:
    is_given = result.is_given
    given, predicted = Counter(result.labels[is_given]), Counter(result.predicted[~is_given])
    held_out, taught = result.held_out, Counter(result.teachers.labels)
    asked = result.probabilities[~is_given] if result.model.is_calibrated else np.empty((0, 1))
    classes = {c: {"given": given[c], "predicted": predicted[c]} for c in result.classes}
    shares = zip(*expected_recall_and_precision(asked), strict=True) if len(asked) else ()
    for figures, (recall, precision) in zip(classes.values(), shares, strict=False):
        figures |= {"recall": _share(recall), "precision": _share(precision)}
    expected = _share(asked.max(axis=1).mean()) if len(asked) else None
    return {
        "fewlabel_run": FORMAT_VERSION,
        "images": str(result.images.absolute()),
        "method": method,
        "n_given": given.total(),
        "n_teachers": taught.total(),
        "n_predicted": predicted.total(),
        "n_skipped": len(result.skipped),
        "flags": {flag.value: int(np.sum(result.flags == flag.value)) for flag in Flag},
        "accuracy": {
            "expected": expected,
            "on_random_labels": held_out and _on_random_labels(result, held_out),
            "random_labels_needed": checks_needed(expected or 0.5),
            "on_held_out_labels": _on_held_out_labels(result),
        },
        "unlabelled_images": held_out and _use_of_pool(held_out),
        "needs_labels": _needing_labels(classes, given + taught)
        if held_out and len(classes) > 1
        else [],
        "new_groups": np.bincount(result.groups + 1)[1:].tolist(),
        "classes": classes,
    }


def _share(value: float) -> Any:
    return round(float(value), 4) if np.isfinite(value) else None


def _rounded(measured: Measured | None) -> dict[str, Any] | None:
    return {key: round(value, 4) for key, value in measured._asdict().items()} if measured else None


def drawn_at_random(given: GivenLabels, names: list[str], held_out: HeldOut) -> BoolArray:
    """Per held-out row. A teacher was drawn from other pictures, if it was drawn at all."""
    picked = (row < len(names) and given.picked.get(names[row]) for row in held_out.rows.tolist())
    return np.array([how == Picked.RANDOM for how in picked])


def _on_random_labels(result: Result, held_out: HeldOut) -> dict[str, Any] | None:
    return _rounded(
        measure_on(held_out, drawn_at_random(result.given, result.file_names, held_out))
    )


def _on_held_out_labels(result: Result) -> dict[str, Any] | None:
    if len(result.classes) == 1:
        return None
    right = [
        folded(result.given.labels[name]) == folded(answer)
        for name, answer in zip(result.file_names, result.predicted, strict=True)
        if result.given.is_held_out(name)
    ]
    return _rounded(measure(sum(right), len(right))) if right else None


def _use_of_pool(held_out: HeldOut) -> dict[str, Any] | None:
    if held_out.baseline_scores is None:
        return None
    votes = held_out.votes(held_out.testable)
    with_pool = round(votes[held_out.right].sum())
    without = round(votes[held_out.baseline_scores.argmax(axis=1) == held_out.codes].sum())
    verdict = "unclear"
    if held_out.pool_reliance < _STEPPED_BACK_BELOW:
        verdict = "set aside"
    elif held_out.pool_reliance > _HELPED_ABOVE and with_pool > without:
        verdict = "helped"
    counts = {
        "labels_tested": round(votes.sum()),
        "right_with": with_pool,
        "right_without": without,
    }
    return {"verdict": verdict} | counts


def _needing_labels(classes: dict[str, dict[str, Any]], n_labels: Counter[str]) -> list[str]:
    """Weakest first."""

    def strength(name: str) -> float:
        return class_strength(classes[name])

    weak = [c for c in classes if strength(c) < _WEAK_BELOW or n_labels[c] < _FEW_LABELS]
    return sorted(weak, key=strength)
