"""Threads that each look up, decode, run and commit a batch of files."""

import hashlib
import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray, Pixels, unit_rows
from fewlabel.embedding.backbones import recipe_for
from fewlabel.embedding.cache import Cache
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.runtimes import BATCH_SIZE, Runtime, choose_device, start_runtime
from fewlabel.errors import FewLabelError
from fewlabel.files.images import UnreadableImage, describe_failure, read_square, require_regular
from fewlabel.files.vectors import DIGEST_LENGTH, Recipe
from fewlabel.progress import Progress
from fewlabel.threads import threaded_map, usable_cores

if TYPE_CHECKING:
    from fewlabel.embedding.network import Network


class Embedded(NamedTuple):
    vector: FloatArray
    digest: str


Outcome = Embedded | str
"""A file's vector, or the reason why it has none."""


class Embedder:
    """Vectors of one recipe. The network is loaded when the first image needs it."""

    def __init__(
        self,
        cache: Cache,
        options: EmbeddingOptions,
        progress: Progress,
        recipe: Recipe | None = None,
        n_cores: int | None = None,
    ) -> None:
        self.recipe = recipe or recipe_for(options, cache, progress)
        self._cache, self._options, self._progress = cache, options, progress
        self._n_cores = n_cores or usable_cores()
        self._key_prefix = self.recipe.to_json()
        self._runtime: Runtime | FewLabelError | None = None
        self._starting = threading.Lock()

    def _network(self) -> "Network":
        from fewlabel.embedding.network import load_network

        return load_network(self.recipe, self._options, self._cache, self._progress)

    def outcomes(
        self, folder: Path, names: Sequence[str]
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Each name's position and outcome."""

        def work(start: int) -> list[Outcome]:
            return self._batch([folder / name for name in names[start : start + BATCH_SIZE]])

        done = 0
        # One thread more than cores, so that no core waits while a thread waits for the disk.
        batches = threaded_map(work, range(0, len(names), BATCH_SIZE), self._n_cores + 1)
        with closing(batches):
            for batch in batches:
                yield from enumerate(batch, done)
                done += len(batch)
                self._progress.advance("Embedding", done, len(names))
        self._cache.commit()

    def _batch(self, paths: list[Path]) -> list[Outcome]:
        digests, reasons = {}, {}
        for path in paths:
            try:
                require_regular(path)
                digests[path] = self._cache.digest(path)
            except (OSError, FewLabelError) as error:
                reasons[path] = describe_failure(path, error)
        keys = {
            path: hashlib.sha256((self._key_prefix + digest).encode()).digest()
            for path, digest in digests.items()
        }
        vectors = self._cache.vectors(list(keys.values()))
        pictures: dict[bytes, Pixels] = {}
        for path, key in keys.items():
            if key not in vectors and key not in pictures:
                try:
                    pictures[key] = read_square(path, self.recipe.rendering, self.recipe.size)
                except UnreadableImage as error:
                    reasons[path] = error.reason
        fresh: dict[bytes, FloatArray] = {}
        if pictures:
            made = unit_rows(self._started()(np.stack(list(pictures.values()))))
            # Rounded as the cache rounds them, so that the first run equals every later one.
            fresh = dict(zip(pictures, made.astype(np.float16), strict=True))
        self._cache.add(fresh)
        vectors |= fresh
        return [
            reasons.get(path) or Embedded(vectors[keys[path]], digests[path][:DIGEST_LENGTH])
            for path in paths
        ]

    def _started(self) -> Runtime:
        with self._starting:
            if self._runtime is None:
                self._progress.advance("Preparing the network")
                try:
                    device = choose_device(self._options.device)
                    folder = self._cache.folder / "networks"
                    self._runtime = start_runtime(
                        self.recipe, self._network, device, folder, self._n_cores
                    )
                except FewLabelError as error:  # kept, so that the other threads do not try too
                    self._runtime = error
            if isinstance(self._runtime, FewLabelError):
                raise self._runtime
            return self._runtime
