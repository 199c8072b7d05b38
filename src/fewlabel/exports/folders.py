"""A folder per class."""

import hashlib
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

from fewlabel.errors import FewLabelError
from fewlabel.exports.stored_run import StoredRun
from fewlabel.files.atomic import replacing_folder
from fewlabel.files.images import UnreadableImage, read_image
from fewlabel.progress import Progress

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


def write_folders(run: StoredRun, out: Path, link: bool, progress: Progress) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FewLabelError(f"{out} exists, and is no empty folder. Remove it, or change --out.")
    taken = {row.name for row in run.rows}
    with replacing_folder(out) as target, (target / _METADATA).open("w") as metadata:
        for done, row in enumerate(run.rows, 1):
            source, name, folder = run.images / row.name, row.name, target / folder_name(row.label)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if link:
                _link(folder / name, source.resolve())
            else:
                shutil.copy2(source, folder / name)
            # The loaders would pass over other formats without a word, so those get a twin.
            if not name.lower().endswith(_LOADERS_READ):
                with suppress(UnreadableImage):
                    picture = read_image(source)
                    while name in taken:
                        name += ".jpg"
                    picture.save(folder / name, quality=95)
            relative = f"{folder.name}/{name}"
            is_given = row.confidence is None
            record = {"file_name": relative, "label": row.label, "given": is_given}
            record["probability"] = 1.0 if row.confidence is None else row.known_confidence
            metadata.write(json.dumps(record) + "\n")
            progress.advance("Exporting", done, len(run.rows))


def _link(link: Path, target: Path) -> None:
    try:
        link.symlink_to(target)
    except OSError:  # Windows allows those only in Developer Mode
        try:
            link.hardlink_to(target)
        except OSError as error:
            raise FewLabelError(
                f"Cannot link to {target} ({error.strerror}). Leave --link out, or put --out on "
                "the images' drive."
            ) from None


def is_as_written(out: Path) -> bool:
    """Whether the folders hold just what `write_folders` put there, and so can be made again."""
    with suppress(OSError, ValueError, KeyError):
        listed = {
            json.loads(line)["file_name"] for line in (out / _METADATA).read_text().splitlines()
        }
        written_at = (out / _METADATA).stat().st_mtime
        files = [path for path in out.glob("*/**/*") if not path.is_dir() and path.name[0] != "."]
        is_whole = {path.relative_to(out).as_posix() for path in files} == listed
        has_strays = any(path.is_file() and path.name != _METADATA for path in out.glob("[!.]*"))
        return is_whole and not has_strays and all(p.stat().st_mtime <= written_at for p in files)
    return False
