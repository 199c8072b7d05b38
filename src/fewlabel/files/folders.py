"""Finding the images in a folder, and the labels that its layout gives."""

import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from fewlabel.errors import FewLabelError
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.kinds import looks_like_image

_SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}
_UNLABELLED_FOLDERS = {"unlabelled", "unlabeled", "_unlabelled", "_unlabeled"}
_TRAINING_SPLITS = {"train", "training"}
_SPLITS = _TRAINING_SPLITS | {"val", "valid", "validation", "dev", "eval", "test", "testing"}


def find_images(folder: Path) -> tuple[list[str], dict[str, str]]:
    """Sorted names relative to `folder`, with `/`; and the reason for each name passed over."""
    if not folder.is_dir():
        cause = "is a file, not a folder" if folder.exists() else "does not exist"
        raise FewLabelError(f"{folder} {cause}. Give the folder that holds the images.")
    names, skipped, seen = [], {}, set()
    waiting = deque([(str(folder), "")])
    while waiting:
        path, prefix = waiting.popleft()
        real = os.path.realpath(path)
        if real in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError as error:
            skipped[prefix or "./"] = f"the folder cannot be opened ({error.strerror})"
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FOLDERS:
                continue
            name = prefix + entry.name
            if _is_folder(entry):
                # Links wait until last, so that a folder goes by its own name where it has one.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(
                    (entry.path, name + "/")
                )
            elif looks_like_image(name):
                printable = name.encode(errors="backslashreplace").decode()
                if printable == name:
                    names.append(name)
                else:
                    skipped[printable] = "the name is not valid text; rename the file"
    if not names:
        raise FewLabelError(
            f"{folder} holds no images that can be listed. fewlabel reads JPEG, PNG, TIFF, WebP, "
            "AVIF, HEIC, GIF, BMP, JPEG 2000 and PNM files, in subfolders too."
        )
    return sorted(names), skipped


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def is_set_aside(name: str) -> bool:
    """Whether a person has put the image in a folder that says it has no label."""
    return any(folder.lower() in _UNLABELLED_FOLDERS for folder in name.split("/")[:-1][:2])


def labels_from_folders(names: Sequence[str]) -> GivenLabels:
    """Each first-level folder is a class, or a split (`train`, `test`) with classes below it."""
    tops = {name.partition("/")[0].lower() for name in names if "/" in name} - _UNLABELLED_FOLDERS
    splits = tops & _SPLITS
    has_splits = splits == tops or (len(splits) > 1 and bool(splits & _TRAINING_SPLITS))
    given = GivenLabels()
    for name in names:
        *folders, _ = name.split("/", 2)
        split = folders.pop(0).lower() if has_splits and folders else "train"
        if split in _SPLITS and folders and folders[0].lower() not in _UNLABELLED_FOLDERS:
            given.labels[name] = folders[0]
            if split not in _TRAINING_SPLITS:
                given.picked[name] = Picked.HELD_OUT
    return given
