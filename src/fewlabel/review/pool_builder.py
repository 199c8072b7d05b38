"""Embedding in the background, so that labelling can begin before it ends."""

import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.embedding.cache import Cache, with_cache
from fewlabel.embedding.embedder import Embedder
from fewlabel.embedding.gathering import Gathering
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.files.vectors import Embeddings
from fewlabel.progress import SILENT
from fewlabel.runs.source import Source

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

    if source.stored:
        for row in range(len(source.names)):
            on_image(row, None)
        on_pool(np.arange(len(source.names)), source.embed(options))
        return

    def work(cache: Cache) -> None:
        embedder = Embedder(cache, options, SILENT)
        gathering = Gathering(source.names, source.skipped, embedder.recipe, cache.folder)
        next_count, not_before = _FIRST_POOL, time.monotonic() + _LEAST_SECONDS
        names, any_read = [source.names[row] for row in order], False
        with closing(embedder.outcomes(source.find, names)) as outcomes:
            for place, outcome in outcomes:
                row, reason = int(order[place]), outcome if isinstance(outcome, str) else None
                gathering.add(row, outcome)
                on_image(row, reason)
                any_read |= reason is None
                # Cached vectors come quicker than a pool could be made of them.
                if (
                    any_read
                    and next_count <= place < len(order) - 1
                    and time.monotonic() > not_before
                ):
                    on_pool(*gathering.so_far())
                    next_count, not_before = _GROWTH * place, time.monotonic() + _LEAST_SECONDS
        on_pool(*gathering.so_far())

    with_cache(work, SILENT)
