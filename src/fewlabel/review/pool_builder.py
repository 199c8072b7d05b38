"""Embedding in the background, so that labelling can begin before it ends."""

import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.embedding.cache import Cache
from fewlabel.embedding.embedder import Embedder
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.pipeline import room_for_vectors, with_cache
from fewlabel.files.vectors import Embeddings
from fewlabel.progress import SILENT
from fewlabel.workflow.inputs import Source

_FIRST_POOL, _GROWTH, _LEAST_SECONDS = 64, 2, 2.0


def embed_gradually(
    source: Source,
    order: IntArray,
    options: EmbeddingOptions,
    on_image: Callable[[int, str | None], None],
    on_pool: Callable[[IntArray, Embeddings], None],
) -> None:
    """Embed the images in `order`. Each is reported, with the reason if it cannot be read, and
    all so far whenever their number has doubled, and at the end."""

    def work(cache: Cache) -> None:
        embedder, skipped = Embedder(cache, options, SILENT, None), dict(source.skipped)
        done = np.zeros(len(order), bool)
        vectors: FloatArray = np.empty((len(order), 0), np.float32)

        def hand_over() -> None:
            rows = np.flatnonzero(done)
            names = [source.names[row] for row in rows]
            kept = vectors if done.all() else vectors[rows]
            on_pool(rows, Embeddings(names, kept, dict(skipped), embedder.recipe))

        next_count, not_before = _FIRST_POOL, time.monotonic() + _LEAST_SECONDS
        with closing(
            embedder.outcomes(source.path, [source.names[row] for row in order])
        ) as outcomes:
            for place, outcome in outcomes:
                row, count = int(order[place]), place + 1
                if isinstance(outcome, str):
                    skipped[source.names[row]] = outcome
                else:
                    if not vectors.size:
                        vectors = room_for_vectors(len(order), len(outcome), cache.folder)
                    vectors[row], done[row] = outcome, True
                on_image(row, outcome if isinstance(outcome, str) else None)
                # Cached vectors come quicker than a pool could be made of them.
                if (
                    next_count <= count < len(order)
                    and done.any()
                    and time.monotonic() > not_before
                ):
                    hand_over()
                    next_count, not_before = _GROWTH * count, time.monotonic() + _LEAST_SECONDS
        hand_over()

    with_cache(work, SILENT)
