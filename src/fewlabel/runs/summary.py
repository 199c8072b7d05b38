"""The figures of a run, as `summary.json` holds them."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.calibration.leave_one_out import LeaveOneOut
from fewlabel.estimates.collapse import collapse
from fewlabel.estimates.estimate import share_of_checks
from fewlabel.files.given import Picked
from fewlabel.files.images import Rendering
from fewlabel.files.kinds import TIFF_SUFFIXES
from fewlabel.files.rasters import viewing_note
from fewlabel.inference.classifier import Flag
from fewlabel.report.wording import class_strength
from fewlabel.runs.copies import NO_ORIGINAL, families_of
from fewlabel.runs.result import Result
from fewlabel.runs.run_folder import FORMAT_VERSION

_WEAK_BELOW, _FEW_LABELS = 0.75, 3
_STEPPED_BACK_BELOW, _HELPED_ABOVE = 0.5, 0.9
_TIFFS_SAMPLED, _NOTES_SHOWN = 20, 3


def summarise(result: Result, method: str) -> dict[str, Any]:
    is_given = result.is_given
    given, predicted = (
        Counter({name: len(result.members(name, given=by_hand)) for name in result.classes})
        for by_hand in (True, False)
    )
    leave_one_out, scheme = result.leave_one_out, result.model.decision.scheme
    taught = Counter(name for label in result.teachers.labels for name in scheme.classes_in(label))
    classes: dict[str, dict[str, Any]] = {
        name: {"given": given[name], "predicted": predicted[name]} for name in result.classes
    }
    figures = {"count": result.counts, "recall": result.recall, "precision": result.precision}
    for title, by_class in figures.items():
        for name in classes.keys() & by_class.keys() if predicted.total() else ():
            classes[name][title] = by_class[name].to_json()
    rendering = result.model.recipe.rendering if result.model.recipe else Rendering()
    return {
        "fewlabel_run": FORMAT_VERSION,
        "images": str(result.images.absolute()),
        "has_place": result.source.is_place,
        "method": method,
        "has_tags": scheme.has_tags,
        "bands": list(rendering.bands) if rendering.bands else None,
        "viewing_notes": _viewing_notes(result, rendering),
        "n_given": int(is_given.sum()),
        "n_teachers": len(result.teachers),
        "n_predicted": int(np.sum(~is_given)),
        "n_skipped": len(result.skipped),
        "n_copies": int(np.sum(result.originals != NO_ORIGINAL)),
        "flags": {flag.value: int(np.sum(result.flags == flag.value)) for flag in Flag},
        "accuracy": result.accuracy and result.accuracy.to_json(),
        "audit": _audit(result),
        "held_out_labels": _on_held_out_labels(result),
        "clearing": _clearing(result),
        "collapse": _collapse(result),
        "fine_tuning": _worth_of_fine_tuning(leave_one_out) if method == "cospace" else None,
        "unlabelled_images": leave_one_out and _use_of_pool(result, leave_one_out),
        "needs_labels": _needing_labels(classes, given + taught)
        if leave_one_out and not result.model.decision.ranks_by_oddness
        else [],
        "new_groups": np.bincount(result.groups + 1)[1:].tolist(),
        "classes": classes,
    }


def _worth_of_fine_tuning(leave_one_out: LeaveOneOut | None) -> dict[str, Any] | None:
    from fewlabel.methods.cospace.worth import worth  # it imports scipy.stats, which is slow

    return worth(leave_one_out)


def _viewing_notes(result: Result, rendering: Rendering) -> dict[str, str]:
    """How a sample of the TIFF files was seen: the commonest sentences, each by a file's name."""
    names = [name for name in result.file_names if name.lower().endswith(TIFF_SUFFIXES)]
    sample = [] if result.source.stored else names[:: len(names) // _TIFFS_SAMPLED + 1]
    files = {name: result.source.find(name) for name in sample}
    notes = {name: viewing_note(f, rendering) for name, f in files.items() if isinstance(f, Path)}
    examples = {note: name for name, note in reversed(notes.items())}
    commonest = Counter(filter(None, notes.values())).most_common(_NOTES_SHOWN)
    return {examples[note]: note for note, _ in commonest}


def _collapse(result: Result) -> dict[str, Any] | None:
    if not (result.evidence and result.leave_one_out) or result.embedded.is_fine:
        return None
    if result.model.thresholds is not None:  # most images may well have one tag
        return None
    if not (found := collapse(result.probabilities, result.evidence.codes)):
        return None
    return {"class": result.classes[found.code], "share": found.share}


def _audit(result: Result) -> dict[str, int] | None:
    if not (evidence := result.evidence) or not evidence.audit.is_covered.any():
        return None
    return {
        "n_answered": int(evidence.audit.is_answered.sum()),
        "n_skipped": int(evidence.audit.is_skipped.sum()),
        "n_added_since": evidence.n_unaudited,
    }


def _clearing(result: Result) -> dict[str, Any] | None:
    if result.clearance:
        return result.clearance.to_json()
    if not (clearing := result.model.clearing):
        return None
    return {
        "class": result.classes[clearing.code],
        "max_missed": clearing.max_missed,
        "standing": "drifted" if clearing.has_drifted(result.novelty) else "assumed",
        "n_cleared": int(result.cleared.sum()),
    }


def _on_held_out_labels(result: Result) -> dict[str, Any] | None:
    """Each picture is scored once, and not at all if a copy of it was learned from."""
    is_held_out = np.array([result.given.is_held_out(name) for name in result.file_names])
    if (decision := result.model.decision).ranks_by_oddness or not is_held_out.any():
        return None
    families = families_of(result.originals)
    is_leaked = is_held_out & np.isin(families, families[result.is_given & ~is_held_out])
    rows = np.flatnonzero(is_held_out & ~is_leaked)
    rows = rows[np.unique(families[rows], return_index=True)[1]]
    n_right = int(
        (result.membership[rows] == decision.chosen(result.probabilities[rows])).all(axis=1).sum()
    )
    accuracy = share_of_checks(n_right, len(rows)).to_json() if len(rows) else None
    return {"accuracy": accuracy, "n_scored": len(rows), "n_copies": int(is_leaked.sum())}


def _use_of_pool(result: Result, leave_one_out: LeaveOneOut) -> dict[str, Any] | None:
    if leave_one_out.baseline_scores is None:
        return None
    accepted = [result.given.picked.get(name) == Picked.REVIEWED for name in result.file_names]
    is_accepted = np.array([*accepted, *result.teachers.model_led])[leave_one_out.rows]
    votes = leave_one_out.votes(leave_one_out.testable & ~is_accepted)
    with_pool = round(votes[leave_one_out.right].sum())
    without = round(
        votes[leave_one_out.baseline_scores.argmax(axis=1) == leave_one_out.codes].sum()
    )
    verdict = "unclear"
    if leave_one_out.pool_reliance < _STEPPED_BACK_BELOW:
        verdict = "set aside"
    elif leave_one_out.pool_reliance > _HELPED_ABOVE and with_pool > without:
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
