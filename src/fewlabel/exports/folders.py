"""A folder per class or tag."""

import hashlib
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from posixpath import splitext

from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.exports.stored_run import StoredRun
from fewlabel.exports.targets import require_new_folder
from fewlabel.files.atomic import replacing_folder
from fewlabel.files.images import UnreadableImage, read_image

_METADATA = "metadata.jsonl"
_LOADERS_READ = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
# What some system forbids, hides or gives a meaning. "%" is among them, so no two names meet.
_UNSAFE = re.compile(
    r'[\x00-\x1f<>:"/\\|?*%]|^[. ]|[. ]$|^_(?=_)'
    r"|^(?=(?:con|prn|aux|nul|com\d|lpt\d|metadata)(?:\.|$)).",
    re.IGNORECASE,
)
# Hugging Face takes these for a split's name anywhere in a path, and then loads only such files.
_SPLIT_WORD = re.compile(
    r"(?<![^-._ 0-9/])(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)"
    r"(?![^-._ 0-9/])"
)
_MAX_NAME_BYTES = 200


def _without_split_words(path: str) -> str:
    """The last letter is encoded. With the first, "eval" would become "%65val", which is one."""
    return _SPLIT_WORD.sub(lambda found: f"{found[0][:-1]}%{ord(found[0][-1]):02X}", path)


def folder_name(label: str) -> str:
    """One path component that is valid everywhere, and differs for different labels."""
    name = _without_split_words(_UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", label))
    if len(encoded := name.encode()) > _MAX_NAME_BYTES:
        start = encoded[: _MAX_NAME_BYTES - 20].decode(errors="ignore")
        return f"{start}%~{hashlib.sha256(encoded).hexdigest()[:16]}"
    return name


def write_folders(run: StoredRun, out: Path, link: bool) -> None:
    require_new_folder(out)
    rows = [part for row in run.rows for part in row.parts]
    taken, unreadable = {row.name for row in rows}, []
    with replacing_folder(out) as target, (target / _METADATA).open("w") as metadata:
        for done, row in enumerate(rows, 1):
            source, folder = run.images / row.name, target / folder_name(row.label)
            # The loaders would pass over other formats without a word, so those get a twin.
            needs_twin = not row.name.lower().endswith(_LOADERS_READ)
            try:  # a file that has a label and no prediction may be broken, and would stop them
                picture = read_image(source) if needs_twin or row.chances is None else None
            except UnreadableImage:
                unreadable.append(row.name)
                continue
            name = _without_split_words(row.name)
            while name != row.name and name in taken:
                name = "_".join(splitext(name))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if link:
                _link(folder / name, source.resolve())
            else:
                shutil.copy2(source, folder / name)
            taken.add(name)
            if picture and needs_twin:
                while name in taken:
                    name += ".jpg"
                picture.save(folder / name, quality=95)
                taken.add(name)
            record = {
                "file_name": f"{folder.name}/{name}",
                "label": row.label,
                "given": row.is_given,
                "probability": 1.0 if row.is_given else row.known_confidence,
                "original": row.name,
            }
            metadata.write(json.dumps(record) + "\n")
            run.progress.advance("Exporting", done, len(rows))
    if unreadable:
        run.progress.note(
            f"Left out {counted(len(unreadable), 'file')} that cannot be read "
            f"({some_of(unreadable)})."
        )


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
        found = {path.relative_to(out).as_posix() for path in files}
        with_twins = {re.sub(r"(\.jpg)+$", "", name) for name in listed}
        is_whole = listed <= found <= listed | with_twins
        has_strays = any(path.is_file() and path.name != _METADATA for path in out.glob("[!.]*"))
        return is_whole and not has_strays and all(p.stat().st_mtime <= written_at for p in files)
    return False
