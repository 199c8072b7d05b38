"""A pool in shards, as a `Source` of those few of its rows that are in memory."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from fewlabel.embedding.backbones import recipe_for
from fewlabel.embedding.cache import with_cache
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.files.folders import find_images
from fewlabel.files.images import AnyImage, UnreadableImage
from fewlabel.files.vectors import Recipe
from fewlabel.progress import Progress
from fewlabel.runs.source import Source
from fewlabel.shards.imaging import Update, image_in, images_in, update_shards
from fewlabel.shards.places import Place
from fewlabel.shards.store import NAME, SHARD, Store
from fewlabel.shards.survey import Role, share_set_aside
from fewlabel.shards.workers import Workers
from fewlabel.shards.working_set import WorkingSet, cache_folder_for

if TYPE_CHECKING:
    from fewlabel.runs.open_run import OpenRun

_VECTORS_IN_RUN = "vectors"


class Sampling(NamedTuple):
    """How the rows in memory stand for the pool. Shards go by their keys."""

    shard_sizes: list[tuple[int, int]]
    shard_of: dict[str, int]
    set_aside: frozenset[str] = frozenset()
    share_set_aside: float = 0
    """0 where the whole pool is in memory."""


@dataclass
class ShardedSource(Source):
    """It has no rows until `connected` and `holding` give it some."""

    of_vectors: bool = True
    pictures_at: Place | None = None
    working_set: WorkingSet | None = None
    sampling: Sampling = field(default_factory=lambda: Sampling([], {}))
    n_skipped: int = 0
    is_sharded = True

    @classmethod
    def at(cls, path: Path, progress: Progress, of_vectors: bool | None) -> "ShardedSource":
        """Where `of_vectors` is None, it does unless it holds an image."""
        place = Place.of(path)
        if of_vectors is None:
            of_vectors = not any(images_in(place, {}))
            if of_vectors and not place.entries():
                raise FewLabelError(f"{place} does not exist, or is empty. Check the address.")
        pictures_at = None if of_vectors else place
        return cls(path, [], progress=progress, of_vectors=of_vectors, pictures_at=pictures_at)

    @property
    def place(self) -> Place:
        return Place.of(self.path)

    @property
    def store(self) -> Store:
        assert self.working_set is not None
        return self.working_set.store

    def __str__(self) -> str:
        return str(self.place if self.place.is_remote else self.path)

    @property
    def n_images(self) -> int:
        return self.store.n_rows

    @property
    def holds_vectors(self) -> bool:
        return self.of_vectors

    @property
    def has_pictures(self) -> bool:
        return self.pictures_at is not None

    @property
    def set_aside(self) -> frozenset[str]:
        return self.sampling.set_aside

    def kind_of_run(self) -> "type[OpenRun]":
        from fewlabel.runs.large.open_run import ShardedRun

        return ShardedRun

    def find(self, name: str) -> AnyImage:
        assert self.pictures_at is not None
        if PurePosixPath(name).is_absolute() or ".." in name.replace("\\", "/").split("/"):
            raise UnreadableImage(name, f"it lies outside {self.pictures_at}")
        return image_in(self.pictures_at, name)

    def with_pictures(self, folder: Path) -> "ShardedSource":
        if not ((place := Place.of(folder)).is_remote or folder.is_dir()):
            raise FewLabelError(f"{folder} is no folder. Give --images the folder of images.")
        return replace(self, pictures_at=place)

    def connected(
        self, options: EmbeddingOptions, recipe: Recipe | None, run: Path | None
    ) -> "ShardedSource":
        """With its images embedded, if it holds images, and its pool surveyed."""
        vectors, update = self.place, Update()
        if not self.of_vectors:
            recipe = recipe or self._recipe_for(options)
            vectors = self._home_of_vectors(recipe, run, options.ray)
            update = update_shards(self.place, vectors, recipe, options, self.progress)
        working_set = WorkingSet(Store.open(vectors, Workers(options.ray, self.progress)))
        return replace(
            self, working_set=working_set, skipped=update.skipped, n_skipped=update.n_skipped
        )

    def embed_into(self, out: Path, options: EmbeddingOptions) -> tuple[Place, Update]:
        images, vectors = self.place, Place.of(out)
        if not images.is_remote:
            find_images(self.path, most=1)
        if not vectors.is_remote:
            self.require_outside(out)
        elif f"{vectors}/".startswith(f"{images}/"):
            raise FewLabelError(f"{vectors} lies in {images}, which is only read. Move --out.")
        recipe = self._recipe_for(options)
        return vectors, update_shards(
            images, vectors, recipe, options, self.progress, may_replace_all=False
        )

    def _recipe_for(self, options: EmbeddingOptions) -> Recipe:
        return with_cache(partial(recipe_for, options, progress=self.progress), self.progress)

    def _home_of_vectors(self, recipe: Recipe, run: Path | None, ray: str | None) -> Place:
        """In the cache, where any run finds them. Ray's workers share only the run's folder."""
        kind = hashlib.sha256(recipe.to_json().encode()).hexdigest()[:12]
        if run and (ray or (run / _VECTORS_IN_RUN / kind).exists()):
            return Place.of(run / _VECTORS_IN_RUN / kind)
        return Place.of(cache_folder_for(self.place) / kind)

    def holding(self, rows: pa.Table) -> "ShardedSource":
        assert self.working_set is not None
        stored = replace(self.store.as_embeddings(rows), skipped=self.skipped)
        keys, names = self.working_set.survey.shard_keys, rows[NAME].to_pylist()
        sampling = Sampling(
            shard_sizes=[(keys[shard.number], shard.n_rows) for shard in self.store.shards],
            shard_of={
                name: keys[n] for name, n in zip(names, rows[SHARD].to_pylist(), strict=True)
            },
            set_aside=frozenset(self.working_set.names_of(Role.SET_ASIDE)),
            share_set_aside=share_set_aside(self.store.n_rows),
        )
        return replace(self, names=names, stored=stored, sampling=sampling, known_digests={})
