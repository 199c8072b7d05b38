"""Vectors with their file names, the record of how they were made, and their `.npz` file."""

import hashlib
import json
import os
import zipfile
import zlib
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import first_not_finite
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import replacing
from fewlabel.files.images import Rendering

PATCH = 14
"""The side of the default backbone's patches, in pixels."""
DIGEST_LENGTH = 16
"""Of a picture's SHA-256, in hexadecimal digits. Two of a million pictures share these by chance
in one pool of 30 million."""


@dataclass(frozen=True)
class Recipe:
    """How vectors are made. Vectors compare only with others of an equal recipe."""

    backbone: str
    weights: str
    """The SHA-256 of the weights file."""
    layer: str
    size: int
    rendering: Rendering = field(default_factory=Rendering)
    rounded: bool = False
    """Whether 8-bit products are allowed, on machines where they are quicker."""
    tuning: str | None = None
    """The SHA-256 of `tuned`."""
    tuned: dict[str, NDArray[Any]] = field(default_factory=dict, compare=False, repr=False)
    """Fine-tuned weights that replace some of the backbone's. Only a model file holds them."""
    grid: tuple[int, int] | None = None
    """The rows and columns of patches, where images are seen in fine detail and not at `size`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "grid", self.grid and tuple(self.grid))

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width to which an image is resized."""
        return (PATCH * self.grid[0], PATCH * self.grid[1]) if self.grid else (self.size, self.size)

    @property
    def dtype(self) -> str:
        """Of a vector as it is stored."""
        return "u1" if self.grid else "<f2"

    def tuned_with(self, tuned: dict[str, NDArray[Any]]) -> "Recipe":
        digest = hashlib.sha256()
        for name, values in sorted(tuned.items()):
            digest.update(name.encode() + values.tobytes())
        return replace(self, tuning=digest.hexdigest(), tuned=tuned)

    def to_json(self) -> str:
        described = asdict(replace(self, tuned={}))
        return json.dumps({k: v for k, v in described.items() if v}, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        fields = json.loads(text)
        return cls(**fields | {"rendering": Rendering(**fields["rendering"])})

    def differences(self, other: "Recipe") -> str:
        """For a message: "size 224, not 168"."""
        mine, theirs = (vars(r) | vars(r.rendering) for r in (self, other))
        keys = (
            ["backbone"]
            if self.backbone != other.backbone
            else mine.keys() - {"rendering", "tuned"}
        )
        return "; ".join(
            f"{k} {mine[k]}, not {theirs[k]}" for k in sorted(keys) if mine[k] != theirs[k]
        )


@dataclass
class Embeddings:
    """The vectors of a set of images.

    Attributes
    ----------
    file_names : list of str
        One per row: relative to the folder, or each path as it was given.
    vectors : ndarray of shape (n_images, n_features)
    skipped : dict
        The reason for each file that has no row.
    recipe : Recipe or None
        How the vectors were made, where fewlabel made them.
    digests : list of str or None
        One per row, where fewlabel read the files: the start of the file's SHA-256.
    """

    file_names: list[str]
    vectors: NDArray[Any]
    skipped: dict[str, str] = field(default_factory=dict)
    recipe: Recipe | None = None
    digests: list[str] | None = None

    def __repr__(self) -> str:
        n_images, width = self.vectors.shape
        return f"<Embeddings: {n_images} vectors of {width} numbers, {len(self.skipped)} skipped>"

    @property
    def is_fine(self) -> bool:
        """Whether each row holds an image's patches, which only a run's model can read."""
        return bool(self.recipe and self.recipe.grid)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the `.npz` file that the commands take in place of a folder."""
        arrays: dict[str, Any] = {"file_name": np.array(self.file_names), "vectors": self.vectors}
        if self.skipped:
            arrays["skipped"] = json.dumps(self.skipped)
        if self.digests:
            arrays["digests"] = np.array(self.digests, "S")
        if self.recipe:
            arrays["recipe"] = self.recipe.to_json()
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)


def read_vectors(path: Path) -> Embeddings:
    cure = "Give a folder of images, or an .npz file with the arrays file_name and vectors."
    if not zipfile.is_zipfile(path):
        raise FewLabelError(f"{path} is not a whole .npz file. {cure}")
    try:
        with np.load(path, allow_pickle=False) as stored:
            if not {"file_name", "vectors"} <= set(stored):
                raise FewLabelError(f"{path} holds the arrays {list(stored)[:5]}. {cure}")
            names, vectors = stored["file_name"].astype(str), stored["vectors"]
            skipped = dict(json.loads(str(stored.get("skipped", "{}"))))
            recipe = Recipe.from_json(str(stored["recipe"])) if "recipe" in stored else None
            digests = stored["digests"].astype(str).tolist() if "digests" in stored else None
    except FewLabelError:
        raise
    except (ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            raise FewLabelError(
                f"{path} holds Python objects, which are unsafe to load. Save the names as "
                "np.array(names, dtype=str) and the vectors as numbers."
            ) from None
        raise FewLabelError(f"{path} is damaged ({error}). Write it again.") from None

    if names.ndim != 1 or vectors.ndim != 2 or len(names) != len(vectors) or not vectors.size:
        raise FewLabelError(
            f"{path} has names of shape {names.shape} and vectors of shape {vectors.shape}. "
            "It needs one row of numbers per name."
        )
    if vectors.dtype.kind not in "biuf":
        raise FewLabelError(f"{path} has vectors of type {vectors.dtype}. Save them as numbers.")
    if (row := first_not_finite(vectors)) is not None:
        raise FewLabelError(f'{path}: the vector of "{names[row]}" holds NaN or infinity. Fix it.')
    [(commonest, count)] = Counter(names.tolist()).most_common(1)
    if count > 1:
        raise FewLabelError(f'{path} has {count} rows named "{commonest}". Make the names unique.')
    if digests is not None and len(digests) != len(names):  # rows were dropped by another program
        digests = None
    return Embeddings(names.tolist(), vectors, skipped, recipe, digests)


def is_vectors_file(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "vectors.npy" in archive.namelist()
