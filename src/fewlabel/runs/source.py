"""What a command is pointed at: images or their vectors, known by name and by content."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.embedding.cache import Cache, with_cache
from fewlabel.embedding.embedder import Find, digests_of
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.pipeline import embed_named
from fewlabel.errors import FewLabelError
from fewlabel.files.addresses import address_of
from fewlabel.files.atomic import require_writable, stamp_of
from fewlabel.files.folders import NoImages, find_images
from fewlabel.files.images import AnyImage, Rendering, content_digest, why_unreadable
from fewlabel.files.in_memory import listed
from fewlabel.files.sheets import MAX_ROWS
from fewlabel.files.vectors import DIGEST_LENGTH, Embeddings, Recipe, read_vectors
from fewlabel.progress import SILENT, Progress
from fewlabel.runs.run_folder import require_parquet
from fewlabel.threads import threaded_map

if TYPE_CHECKING:
    from fewlabel.runs.large.source import ShardedSource
    from fewlabel.runs.open_run import OpenRun

PathLike = str | os.PathLike[str]
_OF_A_VECTOR = "v"
_OF_NOTHING = hashlib.sha256().hexdigest()
_FILES_WORTH_A_CACHE, _FILES_PER_TASK = 32, 64


class Picture(NamedTuple):
    name: str
    digest: str
    """Of its file, or of its vector where only that is known. Empty if it was never seen."""


def comparable(digest: str, other: str) -> bool:
    """Whether two digests that differ show two different pictures."""
    return bool(digest and other) and (digest[0] == _OF_A_VECTOR) == (other[0] == _OF_A_VECTOR)


@dataclass
class Source:
    """A folder of images as it was when it was opened, a list of images, or their vectors."""

    path: Path
    names: list[str]
    skipped: dict[str, str] = field(default_factory=dict)
    stored: Embeddings | None = None
    progress: Progress = SILENT
    known_digests: dict[str, str] = field(default_factory=dict)
    is_place: bool = True
    """False for what a program handed over, which a run cannot find again by `path`."""
    in_memory: Find | None = None
    _stamp: tuple[int, ...] = ()
    is_sharded: ClassVar[bool] = False
    """Whether `names` are only those rows of a pool in shards that are in memory."""

    @classmethod
    def open(cls, images: Any, progress: Progress = SILENT) -> "Source":
        if isinstance(images, Embeddings):
            return cls(Path(), images.file_names, images.skipped, images, progress, is_place=False)
        if not isinstance(images, str | os.PathLike):
            names, find, are_files = listed(images)
            if not names:
                raise FewLabelError("The list of images is empty.")
            in_memory = None if are_files else find
            distinct = list(dict.fromkeys(names))
            return cls(Path(), distinct, progress=progress, is_place=False, in_memory=in_memory)
        path = Path(images)
        is_parquet = path.suffix.lower() == ".parquet"
        if address_of(path) or (is_parquet and path.exists()):
            return sharded(path, progress, of_vectors=is_parquet or None)
        if not path.is_file():
            try:
                names, skipped = find_images(path, most=MAX_ROWS + 1)
            except NoImages:
                if not any(path.rglob("*.parquet")):
                    raise
                return sharded(path, progress, of_vectors=True)
            if len(names) > MAX_ROWS:  # a labels.csv of these could not be read back
                return sharded(path, progress, of_vectors=False)
            return cls(path, names, skipped, progress=progress)
        stamp, stored = stamp_of(path), read_vectors(path)
        return cls(path, stored.file_names, stored.skipped, stored, progress, _stamp=stamp)

    def __str__(self) -> str:
        return str(self.path) if self.is_place else "what was given"

    @property
    def n_images(self) -> int:
        return len(self.names)

    @property
    def holds_vectors(self) -> bool:
        return self.stored is not None

    @property
    def has_pictures(self) -> bool:
        return self.stored is None

    @property
    def set_aside(self) -> frozenset[str]:
        """Images that only an audit may ask for, so that they go on standing for the pool."""
        return frozenset()

    def kind_of_run(self) -> "type[OpenRun] | None":
        """Where the usual one does not serve."""
        return None

    def find(self, name: str) -> AnyImage:
        return self.in_memory(name) if self.in_memory else self.path / name

    def is_unchanged(self) -> bool:
        """Whether it can serve again. A folder is always listed anew, since a project grows."""
        return self.path.is_file() and self._stamp == stamp_of(self.path)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    def pictures(self, names: Iterable[str]) -> list[Picture]:
        """Files are read only when they are first asked for, so that a page can open at once."""
        names, known = list(names), self.known_digests
        if new := [
            name for name in dict.fromkeys(names) if name not in known and name in self.rows
        ]:
            known.update(zip(new, self._digests(new), strict=True))
        return [Picture(name, known.get(name, "")) for name in names]

    def holds(self, picture: Picture) -> bool:
        """Whether that name is here, and not known to be another picture now."""
        if picture.name not in self.rows:
            return False
        digest = self.known_digests.get(picture.name) or self.pictures([picture.name])[0].digest
        return digest == picture.digest or not comparable(digest, picture.digest)

    def copies(self, digest: str) -> list[Picture]:
        return [Picture(name, digest) for name in self._names_by_digest.get(digest, ()) if digest]

    @cached_property
    def _names_by_digest(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, digest in self.pictures(self.names):
            found[digest].append(name)
        return found

    def _digests(self, names: list[str]) -> list[str]:
        if (stored := self.stored) is not None:
            rows = map(self.rows.__getitem__, names)
            if stored.digests:
                return [stored.digests[row] for row in rows]
            return [_vector_digest(stored.vectors[row]) for row in rows]
        if len(names) <= _FILES_WORTH_A_CACHE:
            return [_image_digest(self.find(name)) for name in names]

        def through(cache: Cache) -> list[str]:
            def work(start: int) -> list[str]:
                part = names[start : start + _FILES_PER_TASK]
                return list(map(_short, digests_of(list(map(self.find, part)), cache)))

            digests: list[str] = []
            for part in threaded_map(work, range(0, len(names), _FILES_PER_TASK)):
                digests += part
                self.progress.advance("Recognising the images", len(digests), len(names))
            cache.commit()
            return digests

        return with_cache(through, self.progress)

    def embed(self, options: EmbeddingOptions, recipe: Recipe | None = None) -> Embeddings:
        """With `digests`, which a vectors file from another program does not hold."""
        if self.stored is not None:
            return self._with_digests(self.stored)
        embedded = embed_named(
            self.in_memory or self.path, self.names, self.skipped, options, self.progress, recipe
        )
        self.known_digests.update(zip(embedded.file_names, embedded.digests or (), strict=True))
        return self._with_some(embedded)

    def vectors_of(self, names: Sequence[str], options: EmbeddingOptions) -> Embeddings:
        """Of a few of the images. Those that cannot be read are left out."""
        if self.stored is None:
            local = replace(options, ray=None)
            return embed_named(self.in_memory or self.path, names, {}, local, self.progress)
        vectors = self.stored.vectors[[self.rows[name] for name in names]]
        return self._with_digests(Embeddings(list(names), vectors, {}, self.stored.recipe))

    def readable(self, options: EmbeddingOptions) -> Embeddings:
        """Which images can be read, with no vectors: for a method that makes its own."""
        rendering, skipped = Rendering(options.value_range, options.bands), dict(self.skipped)
        reasons = threaded_map(lambda name: why_unreadable(self.find(name), rendering), self.names)
        for done, (name, reason) in enumerate(zip(self.names, reasons, strict=True), 1):
            self.progress.advance("Checking", done, len(self.names))
            if reason:
                skipped[name] = reason
        names = [name for name in self.names if name not in skipped]
        listed = Embeddings(names, np.empty((len(names), 0)), skipped)
        return self._with_digests(self._with_some(listed))

    def _with_digests(self, embedded: Embeddings) -> Embeddings:
        digests = embedded.digests or [p.digest for p in self.pictures(embedded.file_names)]
        return replace(embedded, digests=digests)

    def _with_some(self, embedded: Embeddings) -> Embeddings:
        if not embedded.file_names:
            name, reason = next(iter(embedded.skipped.items()))
            raise FewLabelError(f"No image in {self} can be read. {name}: {reason}.")
        return embedded

    def require_outside(self, out: Path) -> None:
        if self.is_place:
            require_outside(self.path, out)

    def prepare_output_file(self, out: Path) -> None:
        self.require_outside(out)
        if out.is_dir():
            raise FewLabelError(f"{out} is a folder. Give --out the name of a file.")
        require_writable(out.parent)


def sharded(path: Path, progress: Progress, of_vectors: bool | None) -> "ShardedSource":
    require_parquet()
    from fewlabel.runs.large.source import ShardedSource

    return ShardedSource.at(path, progress, of_vectors)


def _vector_digest(vector: FloatArray) -> str:
    content = np.ascontiguousarray(vector, "<f4").data
    return _OF_A_VECTOR + hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def _image_digest(image: AnyImage) -> str:
    try:
        return _short(content_digest(image))
    except OSError:
        return ""


def _short(digest: str | OSError) -> str:
    """An empty file is no picture yet: its label waits for the copy that will replace it."""
    return "" if isinstance(digest, OSError) or digest == _OF_NOTHING else digest[:DIGEST_LENGTH]


def require_outside(images: Path, out: Path) -> None:
    """By identity, since a name in other letter case is the same folder on most laptops."""
    out = out.resolve()
    if images.exists() and any(p.exists() and p.samefile(images) for p in (out, *out.parents)):
        raise FewLabelError(f"{out} lies in {images}, which is only read. Move --out.")
