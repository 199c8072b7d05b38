"""The tables of Camtrap DP 1.0 (https://camtrap-dp.tdwg.org/data/)."""

import csv
import mimetypes
import re
from pathlib import Path, PurePosixPath
from typing import Any

from fewlabel.errors import some_of
from fewlabel.exports.deployments import Deployments
from fewlabel.exports.own_columns import cell, of_classes
from fewlabel.exports.stored_run import Labelled, StoredRun
from fewlabel.exports.subjects import ANIMAL, kinds_of
from fewlabel.exports.targets import require_new_folder
from fewlabel.files.atomic import replacing_folder
from fewlabel.files.kinds import VIDEO_SUFFIXES

# A table must have every column, also the empty ones, and in this order.
_COLUMNS = {
    "deployments": """deploymentID locationID locationName latitude longitude coordinateUncertainty
        deploymentStart deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight
        cameraDepth cameraTilt cameraHeading detectionDistance timestampIssues baitUse featureType
        habitat deploymentGroups deploymentTags deploymentComments""",
    "media": """mediaID deploymentID captureMethod timestamp filePath filePublic fileName
        fileMediatype exifData favorite mediaComments""",
    "observations": """observationID deploymentID mediaID eventID eventStart eventEnd
        observationLevel observationType cameraSetupType scientificName count lifeStage sex behavior
        individualID individualPositionRadius individualPositionAngle individualSpeed bboxX bboxY
        bboxWidth bboxHeight classificationMethod classifiedBy classificationTimestamp
        classificationProbability observationTags observationComments""",
}
_NOT_IN_A_PATH = re.compile(r"^[.~]|\.(?=\.)")


def write_tables(run: StoredRun, out: Path, empty: str | None) -> None:
    require_new_folder(out)
    deployments = Deployments(run)
    timed, kinds = deployments.timed_rows(), kinds_of(run, empty)
    species = of_classes(run.all_rows, "scientificName")
    tables: dict[str, list[dict[str, Any]]] = {"media": [], "observations": []}
    for row, taken in timed:
        # The file's name is the one identifier that stays the same from one export to the next.
        keys = {"mediaID": row.name, "deploymentID": deployments.of(row)}
        time = taken.isoformat(timespec="seconds")
        tables["media"].append(keys | _file(row) | {"timestamp": time})
        for part in row.parts:
            observation = {
                "observationID": f"{row.name}; {part.label}" if run.has_tags else row.name,
                "eventStart": time,
                "eventEnd": time,
                "observationLevel": "media",
                "observationType": kinds[part.label],
                "scientificName": species.get(part.label),
                "classificationMethod": "human" if part.is_given else "machine",
                "classifiedBy": cell(row, "classifiedBy") if part.is_given else "fewlabel",
                "classificationProbability": part.known_confidence,
                "observationComments": f"label: {part.label}",
            }
            tables["observations"].append(keys | observation)
    if placed := deployments.table(sorted({deployments.of(row) for row, _ in timed})):
        tables["deployments"] = placed
    animals = {p.label for row, _ in timed for p in row.parts if kinds[p.label] == ANIMAL}
    if unnamed := sorted(animals - species.keys()):
        run.progress.note(
            f"No scientificName is known for {some_of(unnamed)}. Add that column to labels.csv, "
            "and fill it in beside one given label of each class."
        )
    with replacing_folder(out) as target:
        for name, rows in tables.items():
            with (target / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, _COLUMNS[name].split())
                writer.writeheader()
                writer.writerows(rows)


def _file(row: Labelled) -> dict[str, str]:
    path = PurePosixPath(row.name)
    suffix = path.suffix.lower()
    family = "video" if suffix in VIDEO_SUFFIXES else "image"
    known = mimetypes.types_map.get(suffix, "")
    return {
        "filePath": _NOT_IN_A_PATH.sub(lambda found: f"%{ord(found[0]):02X}", row.name),
        "filePublic": "true" if cell(row, "filePublic").lower() in ("true", "1") else "false",
        "fileName": path.name,
        "fileMediatype": known if known.startswith(family) else f"{family}/x-{suffix[1:]}",
    }
