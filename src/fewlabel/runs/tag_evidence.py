"""A run's tags and draws, as evidence on each tag."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.estimates.evidence import Evidence
from fewlabel.estimates.tags import OneTag, TagEvidence, as_two_classes
from fewlabel.estimates.weights import Audit
from fewlabel.files.schemes import ABSENT, UNKNOWN, marks_in
from fewlabel.inference.classifier import Calibration
from fewlabel.inference.tags import TagCalibration

if TYPE_CHECKING:
    from fewlabel.runs.draws import Draws


def tag_evidence(
    tags: list[str],
    calibration: TagCalibration,
    probabilities: FloatArray,
    novelty: FloatArray,
    draws: "Draws",
    cross_fitted: FloatArray | None,
) -> TagEvidence:
    rows, tested = np.flatnonzero(~draws.is_open), draws.audit.labels_to_test
    cells = [marks_in(draws.given.labels[draws.names[row]]) for row in rows]
    unseen = probabilities.copy()
    if cross_fitted is not None:
        unseen[tested] = cross_fitted
    audits: dict[bytes, Audit] = {}
    by_tag: list[Evidence] = []
    for column, tag in enumerate(tags):
        codes = np.full(len(novelty), UNKNOWN, np.int8)
        codes[rows] = [cell.get(tag, ABSENT) for cell in cells]
        left_open = rows[codes[rows] == UNKNOWN]
        if (pattern := left_open.tobytes()) not in audits:
            audits[pattern] = _without(draws, {draws.names[row] for row in left_open}).audit
        audit, threshold = audits[pattern], calibration.thresholds[column]
        by_tag.append(
            OneTag(
                chances=probabilities[:, column],
                enrichment=calibration.enrichment,
                classes=["absent", "present"],
                codes=codes,
                probabilities=as_two_classes(probabilities[:, column], threshold),
                novelty=novelty,
                calibration=_of_two_classes(calibration, column),
                audit=audit,
                cross_fitted=as_two_classes(unseen[audit.labels_to_test, column], threshold),
            )
        )
    return TagEvidence(
        classes=tags,
        codes=np.where(draws.is_open, -1, 0),
        probabilities=probabilities,
        novelty=novelty,
        calibration=by_tag[0].calibration,
        audit=draws.audit,
        cross_fitted=unseen[tested],
        by_tag=by_tag,
    )


def _without(draws: "Draws", names: set[str]) -> "Draws":
    """A drawn image whose answer leaves a tag unknown counts as skipped, for that tag."""
    if not names:
        return draws
    labels = {name: label for name, label in draws.given.labels.items() if name not in names}
    fewer = replace(draws, given=replace(draws.given, labels=labels))
    vars(fewer).update(keys=draws.keys, cohorts=draws.cohorts)
    return fewer


def _of_two_classes(calibration: TagCalibration, column: int) -> Calibration:
    """Only its grounds matter: absent and present leave no room for a class that is unseen."""
    nothing: Any = np.empty(0, int)
    return Calibration(
        inverse_temperature=1,
        references=nothing,
        reference_codes=nothing,
        novel_beyond=1,
        stranger_discount=0,
        unsure_below=calibration.unsure_below,
        grounds=calibration.grounds[column],
    )
