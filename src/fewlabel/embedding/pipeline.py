"""From files to their vectors, on this machine or on a cluster."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fewlabel.arrays import FloatArray
from fewlabel.embedding.cache import Cache, with_cache
from fewlabel.embedding.devices import choose_device
from fewlabel.embedding.embedder import Embedder, Find, as_stored
from fewlabel.embedding.gathering import Gathering
from fewlabel.embedding.options import DEFAULT_BACKBONE, EmbeddingOptions
from fewlabel.embedding.runtimes import Runtime
from fewlabel.embedding.starting import start_network
from fewlabel.errors import FewLabelError
from fewlabel.files.folders import find_images
from fewlabel.files.images import AnyImage, UnreadableImage, read_resized
from fewlabel.files.in_memory import listed
from fewlabel.files.vectors import PATCH, Embeddings, Recipe
from fewlabel.progress import SILENT, Progress
from fewlabel.threads import usable_cores

_IMAGES_WORTH_THE_CACHE = 8  # for fewer, waiting for the disk takes longer than the network


def embed(
    folder_or_paths: Any,
    backbone: str = DEFAULT_BACKBONE,
    *,
    progress: Progress = SILENT,
    **options: Any,
) -> Embeddings:
    """A unit-length vector for each image of a folder, a list or a Hugging Face dataset.

    A list may hold paths, files' bytes, PIL images and arrays. Vectors are cached by content, so a
    second call takes only a moment. Images that cannot be read are listed in `skipped`. `options`
    are those of `EmbeddingOptions`.
    """
    chosen = EmbeddingOptions(backbone, **options)
    if isinstance(folder_or_paths, Embeddings):
        return folder_or_paths
    if isinstance(folder_or_paths, str | os.PathLike):
        folder = Path(folder_or_paths)
        return embed_named(folder, *find_images(folder), chosen, progress)
    names, find, are_files = listed(folder_or_paths)
    return embed_named(Path() if are_files else find, names, {}, chosen, progress)


def embed_named(
    where: Path | Find,
    names: Sequence[str],
    skipped: dict[str, str],
    options: EmbeddingOptions,
    progress: Progress,
    recipe: Recipe | None = None,
) -> Embeddings:
    """As `recipe` says where there is one, else as `options` do. `where` may be their folder."""

    def collect(cache: Cache) -> Embeddings:
        embedder = Embedder(cache, options, progress, recipe)
        if not (options.ray and names):
            outcomes = embedder.outcomes(
                where.joinpath if isinstance(where, Path) else where, names
            )
        elif isinstance(where, Path):
            from fewlabel.embedding.cluster import outcomes_on_cluster

            outcomes = outcomes_on_cluster(where, names, options, embedder.recipe, progress)
        else:
            raise FewLabelError("Ray's workers read files. Give paths, or leave `ray` out.")
        gathering = Gathering(names, skipped, embedder.recipe, cache.folder)
        with closing(outcomes):
            for row, outcome in outcomes:
                gathering.add(row, outcome)
        return gathering.so_far()[1]

    return with_cache(collect, progress)


@dataclass
class ImageEmbedder:
    """A row for each image, for a fitted model. Here one that cannot be read is an error."""

    recipe: Recipe
    options: EmbeddingOptions

    def vectors(self, images: Sequence[AnyImage], progress: Progress = SILENT) -> FloatArray:
        if len(images) < _IMAGES_WORTH_THE_CACHE:
            pixels = [read_resized(one, self.recipe.rendering, self.recipe.shape) for one in images]
            return as_stored(self._at_once, pixels)
        names = [str(place) for place in range(len(images))]
        embedded = embed_named(
            lambda name: images[int(name)], names, {}, self.options, progress, self.recipe
        )
        for name, reason in embedded.skipped.items():
            image = images[int(name)]
            raise UnreadableImage(image if isinstance(image, Path) else f"Image {name}", reason)
        return embedded.vectors

    def patch_tokens(self, image: AnyImage) -> FloatArray:
        """Of the default backbone's last block, shape (rows, columns, width)."""
        recipe = self._with_patches.recipe
        pixels = read_resized(image, recipe.rendering, recipe.shape)
        _, last, _ = self._with_patches._at_once(pixels[None])
        return last.reshape(*(side // PATCH for side in recipe.shape), -1)

    @cached_property
    def _with_patches(self) -> "ImageEmbedder":
        side = self.recipe.size // PATCH
        return replace(self, recipe=replace(self.recipe, grid=self.recipe.grid or (side, side)))

    @cached_property
    def _at_once(self) -> Runtime:
        """With all cores on one image, for a camera's loop."""
        device = choose_device(self.options.device)
        return with_cache(
            lambda cache: start_network(
                self.recipe, self.options, device, cache, SILENT, usable_cores(), together=True
            ),
            SILENT,
        )
