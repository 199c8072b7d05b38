"""From files to vectors: threads that each look up, decode, run and commit a batch."""

import hashlib
import os
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fewlabel.arrays import FloatArray, Pixels, unit_rows
from fewlabel.embedding.backbones import UNTRAINED, recipe_for, weights_file
from fewlabel.embedding.cache import Cache, DamagedCache, discard_cache
from fewlabel.embedding.options import DEFAULT_BACKBONE, EmbeddingOptions
from fewlabel.embedding.runtimes import BATCH_SIZE, Runtime, choose_device, start_runtime
from fewlabel.errors import FewLabelError
from fewlabel.files.folders import find_images
from fewlabel.files.images import UnreadableImage, describe_failure, read_square
from fewlabel.files.vectors import Embeddings, Recipe
from fewlabel.progress import SILENT, Progress
from fewlabel.threads import threaded_map, usable_cores

if TYPE_CHECKING:
    from fewlabel.embedding.network import Network

Result = TypeVar("Result")
Outcome = FloatArray | str
"""A file's vector, or the reason why it has none."""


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
        kept: list[str] = []
        reasons, vectors = dict(skipped), np.empty((0, 0), np.float32)
        with closing(embedder.outcomes(folder, names)) as outcomes:
            for name, outcome in zip(names, outcomes, strict=True):
                if isinstance(outcome, str):
                    reasons[name] = outcome
                    continue
                if not kept:
                    vectors = np.empty((len(names), len(outcome)), np.float32)
                vectors[len(kept)] = outcome
                kept.append(name)
        return Embeddings(kept, vectors[: len(kept)], reasons, embedder.recipe)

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


class Embedder:
    """Vectors of one recipe. The network is loaded when the first image needs it."""

    def __init__(
        self, cache: Cache, options: EmbeddingOptions, progress: Progress, recipe: Recipe | None
    ) -> None:
        self.recipe = recipe or recipe_for(options, cache, progress)
        self._cache, self._options, self._progress = cache, options, progress
        self._key_prefix = self.recipe.to_json()
        self._runtime: Runtime | FewLabelError | None = None
        self._starting = threading.Lock()

    def network(self) -> "Network":
        from fewlabel.embedding.network import Network

        if self.recipe.weights == UNTRAINED:
            return Network(self.recipe, None)
        given = Path(self._options.weights) if self._options.weights else None
        return Network(self.recipe, weights_file(self.recipe, given, self._cache, self._progress))

    def outcomes(self, folder: Path, names: Sequence[str]) -> Generator[Outcome, None, None]:
        def work(start: int) -> list[Outcome]:
            return self._batch([folder / name for name in names[start : start + BATCH_SIZE]])

        done = 0
        # One thread more than cores, so that no core waits while a thread waits for the disk.
        batches = threaded_map(work, range(0, len(names), BATCH_SIZE), usable_cores() + 1)
        with closing(batches):
            for batch in batches:
                done += len(batch)
                self._progress.advance("Embedding", done, len(names))
                yield from batch

    def _batch(self, paths: list[Path]) -> list[Outcome]:
        keys = [self._key(path) for path in paths]
        outcomes: dict[bytes | str, Outcome] = {key: key for key in keys if isinstance(key, str)}
        outcomes.update(self._cache.vectors([k for k in keys if isinstance(k, bytes)]).items())
        pictures: dict[bytes, Pixels] = {}
        for key, path in zip(keys, paths, strict=True):
            if isinstance(key, bytes) and key not in outcomes and key not in pictures:
                try:
                    pictures[key] = read_square(path, self.recipe.rendering, self.recipe.size)
                except UnreadableImage as error:
                    outcomes[key] = error.reason
        fresh: dict[bytes, FloatArray] = {}
        if pictures:
            vectors = unit_rows(self._started()(np.stack(list(pictures.values()))))
            # Rounded as the cache rounds them, so that the first run equals every later one.
            fresh = dict(zip(pictures, vectors.astype(np.float16), strict=True))
        self._cache.commit(fresh)
        outcomes.update(fresh.items())
        return [outcomes[key] for key in keys]

    def _key(self, path: Path) -> bytes | str:
        """The cache's key for a file, or the reason why the file cannot be opened."""
        try:
            if path.exists() and not path.is_file():
                return "not a regular file"
            return hashlib.sha256((self._key_prefix + self._cache.digest(path)).encode()).digest()
        except OSError as error:
            return describe_failure(path, error)

    def _started(self) -> Runtime:
        with self._starting:
            if self._runtime is None:
                self._progress.advance("Preparing the network")
                try:
                    device = choose_device(self._options.device)
                    folder = self._cache.folder / "networks"
                    self._runtime = start_runtime(self.recipe, self.network, device, folder)
                except FewLabelError as error:  # kept, so that the other threads do not try too
                    self._runtime = error
            if isinstance(self._runtime, FewLabelError):
                raise self._runtime
            return self._runtime
