"""Threads that each look up, decode, run and commit a batch of images."""

import hashlib
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import FloatArray, Pixels, unit_rows
from fewlabel.embedding.backbones import recipe_for
from fewlabel.embedding.cache import Cache
from fewlabel.embedding.decoding import Decoder, decoder_for
from fewlabel.embedding.details import pack
from fewlabel.embedding.devices import choose_device
from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.embedding.runtimes import BATCH_SIZE, Runtime
from fewlabel.embedding.starting import start_network
from fewlabel.errors import FewLabelError
from fewlabel.files.images import AnyImage, content_digest, describe_failure
from fewlabel.files.vectors import DIGEST_LENGTH, Recipe
from fewlabel.progress import Progress
from fewlabel.threads import one_blas_thread, threaded_map, usable_cores

Find = Callable[[str], AnyImage]
"""From an image's name to the image, or to its file."""


class Embedded(NamedTuple):
    vector: FloatArray
    digest: str


Outcome = Embedded | str
"""An image's vector, or the reason why it has none."""


def digests_of(images: Sequence[AnyImage], cache: Cache) -> list[str | OSError]:
    of_files = iter(cache.digests([image for image in images if isinstance(image, Path)]))
    return [next(of_files) if isinstance(one, Path) else content_digest(one) for one in images]


def vector_key(recipe: str, digest: str) -> bytes:
    """In the cache, from the recipe's JSON. The number rises when decoding changes."""
    return hashlib.sha256(f"3 {recipe}{digest}".encode()).digest()


def as_stored(runtime: Runtime, pixels: Sequence[Pixels]) -> NDArray[Any]:
    """Rounded as the cache rounds them, so that a first run equals every later one."""
    frames, *tokens = runtime(np.stack(pixels))
    return pack(frames, *tokens) if tokens else unit_rows(frames).astype("<f2")


class Embedder:
    """Vectors of one recipe. The network is loaded when the first image needs it."""

    stage = "Embedding"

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
        self._described = self.recipe.to_json()
        self._started: tuple[Runtime, Decoder] | FewLabelError | None = None
        self._starting = threading.Lock()

    def outcomes(self, find: Find, names: Sequence[str]) -> Generator[tuple[int, Outcome]]:
        """Each name's position and outcome."""

        def work(start: int) -> list[Outcome]:
            return self._batch(
                list(map(find, names[start : start + BATCH_SIZE])), len(names) - start
            )

        done = 0
        # One thread more than cores, so that no core waits while a thread waits for the disk.
        batches = threaded_map(work, range(0, len(names), BATCH_SIZE), self._n_cores + 1)
        with closing(batches), one_blas_thread() if self.recipe.grid else nullcontext():
            for batch in batches:
                yield from enumerate(batch, done)
                done += len(batch)
                self._progress.advance(
                    "Looking closely" if self.recipe.grid else self.stage, done, len(names)
                )
        self._cache.commit()

    def _batch(self, images: list[AnyImage], n_left: int) -> list[Outcome]:
        digests, reasons = {}, {}
        for place, found in enumerate(digests_of(images, self._cache)):
            if isinstance(found, OSError):
                reasons[place] = describe_failure(found)
            else:
                digests[place] = found
        keys = {place: vector_key(self._described, digest) for place, digest in digests.items()}
        vectors = self._cache.vectors(list(keys.values()), self.recipe.dtype)
        new = {key: images[place] for place, key in keys.items() if key not in vectors}
        fresh, unreadable = self._compute(new, n_left) if new else ({}, {})
        self._cache.add(fresh)
        vectors |= fresh
        return [
            reasons.get(place)
            or unreadable.get(keys[place])
            or Embedded(vectors[keys[place]], digests[place][:DIGEST_LENGTH])
            for place in range(len(images))
        ]

    def _compute(
        self, images: dict[bytes, AnyImage], n_left: int
    ) -> tuple[dict[bytes, FloatArray], dict[bytes, str]]:
        runtime, decode = self._start(n_left)
        decoded = dict(zip(images, decode(list(images.values())), strict=True))
        reasons = {key: one for key, one in decoded.items() if isinstance(one, str)}
        pixels = {key: one for key, one in decoded.items() if not isinstance(one, str)}
        vectors = as_stored(runtime, list(pixels.values())) if pixels else ()
        return dict(zip(pixels, vectors, strict=True)), reasons

    def network_on(self, device: Device) -> Runtime:
        return start_network(
            self.recipe, self._options, device, self._cache, self._progress, self._n_cores
        )

    def _start(self, n_left: int) -> tuple[Runtime, Decoder]:
        with self._starting:
            if self._started is None:
                self._progress.advance("Preparing the network")
                options, progress, n_cores = self._options, self._progress, self._n_cores
                try:
                    device = choose_device(options.device, progress)
                    self._started = (
                        self.network_on(device),
                        decoder_for(self.recipe, n_left, n_cores, device != Device.CPU),
                    )
                except FewLabelError as error:  # kept, so that the other threads do not try too
                    self._started = error
            if isinstance(self._started, FewLabelError):
                raise self._started
            return self._started
