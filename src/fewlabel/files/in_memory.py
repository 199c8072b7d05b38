"""Images that a program hands over: paths, bytes, PIL images, arrays, or a Hugging Face dataset."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fewlabel.errors import FewLabelError, some_of
from fewlabel.files.images import AnyImage

_CHANNELS = (1, 3, 4)


class Listed(NamedTuple):
    """A path is named as it was given, and any other image by its position."""

    names: list[str]
    find: Callable[[str], AnyImage]
    are_files: bool


def as_images(X: Any) -> list[AnyImage] | None:
    """`X` as a list if it is one image or several, and None if it may be rows of numbers."""
    if isinstance(X, str | os.PathLike | bytes | bytearray | Image.Image):
        return [_one(X)]
    if isinstance(X, np.ndarray) and X.ndim > 2:
        return [X] if X.ndim == 3 and X.shape[2] in _CHANNELS else list(X)
    if is_dataset(X):
        names, find, _ = listed(X)
        return list(map(find, names))
    if len(getattr(X, "shape", ())) > 1 or not isinstance(X, Iterable):
        return None
    items = list(X)
    return list(map(_one, items)) if items and all(map(_is_image, items)) else None


def _is_image(item: Any) -> bool:
    kinds = str | os.PathLike | bytes | bytearray | Image.Image
    return isinstance(item, kinds) or (isinstance(item, np.ndarray) and item.ndim > 1)


def _one(item: Any) -> AnyImage:
    if isinstance(item, str | os.PathLike):
        return Path(item)
    return bytes(item) if isinstance(item, bytearray) else item


def listed(images: Any) -> Listed:
    if is_dataset(images):
        return _of_dataset(images)
    is_frame = isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in _CHANNELS
    is_one = is_frame or isinstance(images, bytes) or not isinstance(images, Iterable)
    items: list[Any] = [images] if is_one else list(images)
    if not all(map(_is_image, items)):
        kind = next(type(item).__name__ for item in items if not _is_image(item))
        raise FewLabelError(
            f"The images hold a {kind}. Give a folder, or a list of paths, bytes, PIL images or "
            "arrays of pixels. For vectors in memory, use FewLabelClassifier."
        )
    is_path = [isinstance(item, str | os.PathLike) for item in items]
    names = [os.fspath(item) if is_path[n] else str(n) for n, item in enumerate(items)]
    by_name = dict(zip(names, map(_one, items), strict=True))
    return Listed(names, by_name.__getitem__, all(is_path))


def is_dataset(images: Any) -> bool:
    return type(images).__module__.startswith("datasets.")


def _of_dataset(dataset: Any) -> Listed:
    """Its pictures are fetched one at a time, as they are stored, and decoded as files are."""
    if not hasattr(dataset, "select"):
        raise FewLabelError(
            f'The images are a {type(dataset).__name__}. Give one split, such as dataset["train"], '
            "loaded without streaming."
        )
    columns = [name for name, kind in dataset.features.items() if type(kind).__name__ == "Image"]
    if len(columns) != 1:
        raise FewLabelError(
            f"The dataset has {len(columns)} columns of images, among "
            f"{some_of(dataset.column_names, 12)}. Leave one, with select_columns or cast_column."
        )
    stored = dataset.select_columns(columns).with_format("arrow")

    def find(name: str) -> AnyImage:
        cell = stored[int(name)].column(0)[0].as_py() or {}
        return cell.get("bytes") or (Path(cell["path"]) if cell.get("path") else b"")

    return Listed([str(row) for row in range(len(dataset))], find, False)


def labels_of_dataset(dataset: Any, column: str | None) -> dict[str, Any]:
    """By position. -1, which Hugging Face uses for no label, and None are left out."""
    title = column or "label"
    if title not in dataset.column_names:
        raise FewLabelError(
            f'The dataset has no column "{title}". Give labels by row number, or label_column.'
        )
    feature = dataset.features[title]
    names = getattr(getattr(feature, "feature", feature), "names", None)  # a list's, or its own
    values = dataset.select_columns([title]).with_format(None)[:][title]
    known = ((row, value) for row, value in enumerate(values) if value not in (None, -1))
    return {str(row): np.array(names)[value].tolist() if names else value for row, value in known}
