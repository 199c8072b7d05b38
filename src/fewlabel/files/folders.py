"""Finding the images in a folder, and the labels that its layout gives."""

import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from fewlabel.errors import FewLabelError, some_of
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.kinds import PICTURE_SUFFIXES, RAW_SUFFIXES, looks_like_image
from fewlabel.files.other_tools import NO_LABEL_NAMES, plain

_SYSTEM_FOLDERS = {
    *("__macosx", "$recycle.bin", "recycler", "system volume information", "lost+found"),
    # What Synology, QNAP and NetApp servers keep in a share.
    *("@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@sharebin"),
    *("@transcode", "~snapshot"),
}
# Tables, notes and sidecars. Any other file might be a picture, and so is listed.
_NO_PICTURES = (
    *(".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".xmp", ".yaml", ".yml", ".ini"),
    *(".db", ".ddb", ".tdb", ".log", ".xlsx", ".xls", ".ods", ".parquet", ".aae", ".names", ".py"),
)
_MASK_FOLDERS = {"groundtruth", "masks", "mask", "gt"}
_CONTAINERS = {"images", "imgs", "img", "photos", "pictures", "jpegimages", "data"}
_TRAINING_SPLITS = {"train", "training"}
_SPLITS = _TRAINING_SPLITS | {"val", "valid", "validation", "dev", "eval", "test", "testing"}


class NoImages(FewLabelError):
    def __init__(self, folder: object) -> None:
        super().__init__(
            f"{folder} holds no images that can be listed. fewlabel reads JPEG, PNG, TIFF, WebP, "
            "AVIF, HEIC, GIF, BMP, JPEG 2000 and PNM files, in subfolders too."
        )


def find_images(folder: Path, most: int | None = None) -> tuple[list[str], dict[str, str]]:
    """Sorted names relative to `folder`, with `/`; and the reason for each name passed over."""
    if not folder.is_dir():
        cause = "is a file, not a folder" if folder.exists() else "does not exist"
        raise FewLabelError(f"{folder} {cause}. Give the folder that holds the images.")
    skipped: dict[str, str] = {}
    if not (names := [name for name, _ in islice(walk_images(str(folder), skipped), most)]):
        raise NoImages(folder)
    return sorted(names), skipped


def walk_images(
    folder: str, skipped: dict[str, str], scan: Callable[[str], Iterable[Any]] = os.scandir
) -> Iterator[tuple[str, Any]]:
    """Each image's name and its entry. Other names go into `skipped`, with the reason."""
    waiting, seen = deque([(folder, "")]), set()
    while waiting:
        path, prefix = waiting.popleft()
        real = os.path.realpath(path)
        if real in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(scan(path), key=lambda entry: entry.name)
        except OSError as error:
            skipped[prefix or "./"] = f"the folder cannot be opened ({error.strerror})"
            continue
        has_splits = any(entry.name.lower() in _SPLITS | {"images"} for entry in entries)
        developed = {_stem(e.name) for e in entries if e.name.lower().endswith(PICTURE_SUFFIXES)}
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FOLDERS:
                continue
            name = prefix + entry.name
            printable = name.encode(errors="backslashreplace").decode()
            if _is_folder(entry) and has_splits and plain(entry.name) in _MASK_FOLDERS:
                skipped[f"{printable}/"] = "the folder holds masks, which are no images to label"
            elif _is_folder(entry):
                # Links wait until last, so that a folder goes by its own name where it has one.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(
                    (entry.path, name + "/")
                )
            elif name.lower().endswith(_NO_PICTURES) or "." not in entry.name:
                continue
            elif not looks_like_image(name):
                skipped[printable] = "not a kind of file that fewlabel reads"
            elif name.lower().endswith(RAW_SUFFIXES) and _stem(entry.name) in developed:
                skipped[printable] = "the picture of the same name stands for this RAW file"
            elif printable == name:
                yield name, entry
            else:
                skipped[printable] = "the name is not valid text; rename the file"


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def _stem(name: str) -> str:
    return name.rpartition(".")[0].lower()


def _is_unlabelled(folder: str) -> bool:
    return plain(folder) in NO_LABEL_NAMES


def is_set_aside(name: str, level: int) -> bool:
    """Whether a person has put the image in a folder that says it has no label."""
    return any(map(_is_unlabelled, name.split("/")[:-1][: level + 1]))


def _has_splits(tops: set[str]) -> bool:
    tops = {name.lower() for name in tops if not _is_unlabelled(name)}
    splits = tops & _SPLITS
    return splits == tops or (len(splits) > 1 and bool(splits & _TRAINING_SPLITS))


def class_level_of(names: Sequence[str]) -> int:
    """The depth of the folders that are classes, or splits. Where that is unclear, it asks."""
    paths = {tuple(name.split("/")[:-1]) for name in names}
    paths = {path for path in paths if path and not _is_unlabelled(path[0])}
    if _has_splits({path[0] for path in paths}):
        return 1
    for depth in range(1, max(map(len, paths))):
        places = Counter(place[-1] for place in {p[: depth + 1] for p in paths if len(p) > depth})
        words = {
            name for name in places if not re.search(r"\d", name) and plain(name) not in _CONTAINERS
        }
        repeated = sorted(name for name in words if places[name] > 1 and not _is_unlabelled(name))
        is_layout = len(repeated) > 1 or (repeated and any(map(_is_unlabelled, words)))
        if not is_layout or 2 * len(words) < len(places):
            continue
        if _has_splits(words) or any(map(_is_unlabelled, words)):
            return depth + 1
        raise FewLabelError(
            f"The classes may be {some_of(sorted({path[0] for path in paths}))}, or the folders "
            f"{some_of(repeated)} that repeat below those. Give --class-level 1 or --class-level "
            f"{depth + 1}, or --labels."
        )
    return 1


def labels_from_folders(names: Sequence[str], level: int = 1) -> GivenLabels:
    """Each folder at `level` is a class, or a split (`train`, `test`) with classes below it."""
    below = {
        name: name.split("/")[level - 1 : -1][:2]
        for name in names
        if not is_set_aside(name, level - 1)
    }
    has_splits = _has_splits({folders[0] for folders in below.values() if folders})
    classes = defaultdict[str, dict[str, str]](dict)
    for name, folders in below.items():
        split = folders.pop(0).lower() if has_splits and folders else "train"
        if split in _SPLITS and folders and not _is_unlabelled(folders[0]):
            classes[split][name] = folders[0]
    learned = {label for split in _TRAINING_SPLITS for label in classes[split].values()}
    given = GivenLabels()
    for split, labels in classes.items():
        found, is_training = set(labels.values()), split in _TRAINING_SPLITS
        # A split's only folder, such as val/images/, is there for a loader that wants one.
        is_container = {plain(label) for label in found} <= _CONTAINERS | _SPLITS
        if (
            has_splits
            and len(found) == 1
            and (is_container or not (is_training or found & learned or len(learned) == 1))
        ):
            continue
        given.labels |= labels
        given.picked |= {} if is_training else dict.fromkeys(labels, Picked.HELD_OUT)
    return given
