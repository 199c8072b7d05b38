"""Small facts about pictures, such as their capture times, kept in the cache by content."""

from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np

from fewlabel.embedding.cache import Cache, with_cache
from fewlabel.progress import Progress
from fewlabel.threads import threaded_map

_KEYS_AT_ONCE = 500


def memoised(
    keys: Sequence[str], work: Callable[[int], str | None], stage: str, progress: Progress
) -> list[str | None]:
    """`work` of each key's position, on all cores, unless the cache has it. None is not kept."""

    def through(cache: Cache) -> list[str | None]:
        facts: list[str | None] = []
        for part in batched(enumerate(map(str.encode, keys)), _KEYS_AT_ONCE, strict=False):
            progress.advance(stage, len(facts), len(keys))
            stored = cache.vectors([key for _, key in part], "u1")
            known: dict[bytes, str | None] = {k: v.tobytes().decode() for k, v in stored.items()}
            lacking = {key: position for position, key in part if key not in known}
            new = dict(zip(lacking, threaded_map(work, lacking.values()), strict=True))
            cache.add({k: np.frombuffer(v.encode(), "u1") for k, v in new.items() if v is not None})
            known |= new
            facts += [known[key] for _, key in part]
        cache.commit()
        return facts

    return with_cache(through, progress)
