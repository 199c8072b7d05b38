"""From files to their vectors, on this machine or on a cluster."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.embedding.cache import Cache, DamagedCache, discard_cache
from fewlabel.embedding.embedder import Embedder
from fewlabel.embedding.gathering import Gathering
from fewlabel.embedding.options import DEFAULT_BACKBONE, EmbeddingOptions
from fewlabel.files.folders import find_images
from fewlabel.files.images import UnreadableImage
from fewlabel.files.vectors import Embeddings, Recipe
from fewlabel.progress import SILENT, Progress

Result = TypeVar("Result")


def embed(
    folder_or_paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    backbone: str = DEFAULT_BACKBONE,
    *,
    progress: Progress = SILENT,
    **options: Any,
) -> Embeddings:
    """A unit-length vector for each image in a folder, or in a list of files.

    Vectors are cached by the files' content, so a second call takes only a moment. Files that
    cannot be read are listed in `skipped`. `options` are those of `EmbeddingOptions`.
    """
    chosen = EmbeddingOptions(backbone, **options)
    if not isinstance(folder_or_paths, str | os.PathLike):
        names = [os.fspath(path) for path in folder_or_paths]
        return embed_files(Path(), names, {}, chosen, progress)
    folder = Path(folder_or_paths)
    return embed_files(folder, *find_images(folder), chosen, progress)


def embed_files(
    folder: Path,
    names: Sequence[str],
    skipped: dict[str, str],
    options: EmbeddingOptions,
    progress: Progress,
    recipe: Recipe | None = None,
) -> Embeddings:
    """Embed `names` in `folder`: as `recipe` says where there is one, else as `options` do."""

    def collect(cache: Cache) -> Embeddings:
        embedder = Embedder(cache, options, progress, recipe)
        if options.ray and names:
            from fewlabel.embedding.cluster import outcomes_on_cluster

            outcomes = outcomes_on_cluster(folder, names, options, embedder.recipe, progress)
        else:
            outcomes = embedder.outcomes(folder, names)
        gathering = Gathering(names, skipped, embedder.recipe, cache.folder)
        with closing(outcomes):
            for row, outcome in outcomes:
                gathering.add(row, outcome)
        return gathering.so_far()[1]

    return with_cache(collect, progress)


def as_image_paths(X: Any) -> list[Path] | None:
    """`X` as paths if it is one file name or a sequence of them, else None."""
    if isinstance(X, str | os.PathLike):
        return [Path(X)]
    if np.ndim(X) == 1 and len(X) and all(isinstance(item, str | os.PathLike) for item in X):
        return [Path(item) for item in X]
    return None


def vectors_of(
    paths: Sequence[Path], recipe: Recipe, options: EmbeddingOptions, progress: Progress = SILENT
) -> FloatArray:
    """One row per path. Here a file that cannot be read is an error."""
    embedded = embed_files(Path(), [str(path) for path in paths], {}, options, progress, recipe)
    for name, reason in embedded.skipped.items():
        raise UnreadableImage(Path(name), reason)
    return embedded.vectors


def with_cache(work: Callable[[Cache], Result], progress: Progress) -> Result:
    """Do `work`, and do it again on a fresh cache if the old one turns out damaged."""
    try:
        with Cache() as cache:
            return work(cache)
    except DamagedCache:
        progress.note("The cache of vectors was damaged, and is being rebuilt.")
        discard_cache()
    with Cache() as cache:
        return work(cache)
