"""A folder per class."""

import hashlib
import json
import re
import shutil
from pathlib import Path

from fewlabel.errors import FewLabelError, counted
from fewlabel.files.atomic import replacing_folder
from fewlabel.files.images import read_image
from fewlabel.progress import Progress
from fewlabel.workflow.export.stored_run import StoredRun

_METADATA = "metadata.jsonl"
_LOADERS_READ = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
# What some system forbids, hides or gives a meaning. "%" is among them, so no two names meet.
_UNSAFE = re.compile(
    r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$|^_(?=_)'
    r"|^(?=(?:con|prn|aux|nul|com\d|lpt\d|metadata)(?:\.|$)).",
    re.IGNORECASE,
)
_MAX_NAME_BYTES = 200


def folder_name(label: str) -> str:
    """One path component that is valid everywhere, and differs for different labels."""
    name = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", label)
    if len(encoded := name.encode()) > _MAX_NAME_BYTES:
        start = encoded[: _MAX_NAME_BYTES - 20].decode(errors="ignore")
        return f"{start}%~{hashlib.sha256(encoded).hexdigest()[:16]}"
    return name


def write_folders(run: StoredRun, out: Path, link: bool, png: bool, progress: Progress) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FewLabelError(f"{out} exists, and is no empty folder. Remove it, or change --out.")
    unusual = {row.name for row in run.rows if not row.name.lower().endswith(_LOADERS_READ)}
    taken = {row.name for row in run.rows}
    with replacing_folder(out) as target, (target / _METADATA).open("w") as metadata:
        for done, row in enumerate(run.rows, 1):
            source, name = run.images / row.name, row.name
            converting = png and name in unusual
            while converting and name in taken:
                name += ".png"
            relative = f"{folder_name(row.label)}/{name}"
            (target / relative).parent.mkdir(parents=True, exist_ok=True)
            if converting:
                read_image(source).save(target / relative)
            elif link:
                (target / relative).symlink_to(source.resolve())
            else:
                shutil.copy2(source, target / relative)
            is_given = row.confidence is None
            record = {"file_name": relative, "label": row.label, "given": is_given}
            record["probability"] = 1.0 if is_given else row.confidence
            metadata.write(json.dumps(record) + "\n")
            progress.advance("Exporting", done, len(run.rows))
    if unusual and not png:
        files = counted(len(unusual), "file")
        progress.note(
            f"torchvision would pass over {files}, such as {min(unusual)}. --png converts them."
        )
