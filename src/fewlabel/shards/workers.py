"""One map over a pool's shards, on this machine's threads or on Ray."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Protocol

from fewlabel.embedding.cluster import Cluster
from fewlabel.progress import SILENT, Progress
from fewlabel.threads import one_blas_thread, threaded_map, usable_cores


class Piece(Protocol):
    @property
    def n_rows(self) -> int: ...


@dataclass(frozen=True)
class Workers:
    ray: str | None = None
    progress: Progress = SILENT

    def map[Item: Piece, Result](
        self, stage: str, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """In order. `work` must be safe to repeat, and should return little."""
        done, total = 0, sum(item.n_rows for item in items)
        with ExitStack() as stack:
            if self.ray:
                results = Cluster.join(self.ray, self.progress).map(work, items)
            elif len(items) < usable_cores():  # the cores then share each item's blocks
                results = (work(item) for item in items)
            else:
                stack.enter_context(one_blas_thread())
                results = threaded_map(work, items)
            self.progress.advance(stage, done, total)
            for item, result in zip(items, stack.enter_context(closing(results)), strict=True):
                done += item.n_rows
                self.progress.advance(stage, done, total)
                yield result
