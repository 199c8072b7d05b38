"""Work on a Ray cluster, whose workers run the same code as a single machine does."""

import logging
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.embedding.cache import Cache
from fewlabel.embedding.embedder import Embedder, Outcome
from fewlabel.embedding.libraries import import_ray
from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.embedding.runtimes import BATCH_SIZE
from fewlabel.errors import FewLabelError
from fewlabel.files.vectors import Recipe
from fewlabel.progress import SILENT, Progress
from fewlabel.threads import one_blas_thread

_ROWS_PER_TASK = 4 * BATCH_SIZE
_CORES_PER_GPU = 8
# Results come in order, so that sums round alike anywhere. The others go on while one is slow.
_TASKS_AHEAD_PER_WORKER = 4


@dataclass(frozen=True)
class Cluster:
    n_workers: int
    cores_each: int = 1
    gpus_each: int = 0

    @classmethod
    def join(cls, address: str, progress: Progress, device: str = Device.CPU) -> "Cluster":
        """With a worker per GPU where `device` allows, and else per core."""
        resources = _connect(address, progress)
        n_cores, n_gpus = int(resources.get("CPU", 1)), int(resources.get("GPU", 0))
        if not n_gpus or device == Device.CPU:
            return cls(n_cores)
        return cls(n_gpus, max(1, min(_CORES_PER_GPU, n_cores // n_gpus)), gpus_each=1)

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[Result]:
        """As `threaded_map`. Ray repeats the item of a worker that dies."""
        ray, running = import_ray(), deque[Any]()
        # By default a worker with a GPU ends after each task, and the network would go with it.
        task = ray.remote(num_cpus=self.cores_each, num_gpus=self.gpus_each, max_calls=0)(
            fewlabel_task
        )
        sent_once = ray.put(work)
        try:
            for item in items:
                running.append(task.remote(sent_once, item))
                if len(running) > _TASKS_AHEAD_PER_WORKER * self.n_workers:
                    yield _outcome(running.popleft())
            while running:
                yield _outcome(running.popleft())
        finally:
            for unwanted in running:
                ray.cancel(unwanted)

    def options_for_workers(self, options: EmbeddingOptions) -> EmbeddingOptions:
        weights = options.weights and Path(options.weights).absolute()
        device = Device.AUTO if self.gpus_each else Device.CPU
        return replace(options, ray=None, weights=weights, device=device)


def fewlabel_task[Item, Result](work: Callable[[Item], Result], item: Item) -> Result:
    """Ray shows this name in its lists of tasks and processes."""
    with one_blas_thread():
        return work(item)


def _outcome(task: Any) -> Any:
    ray = import_ray()
    try:
        return ray.get(task)
    except ray.exceptions.RayTaskError as error:
        if isinstance(cause := error.cause, FileNotFoundError):
            raise FewLabelError(
                f"A worker cannot see {cause.filename}. Mount it on every machine."
            ) from None
        if isinstance(cause, FewLabelError | OSError):
            raise cause from None
        raise
    except ray.exceptions.RayError as error:
        raise FewLabelError(
            f"The Ray cluster gave up on a task ({type(error).__name__}). See its logs. The same "
            "command goes on from here."
        ) from None


@lru_cache(maxsize=1)
def lasting_embedder(
    options: EmbeddingOptions, recipe: Recipe, n_cores: int, grows_cache: bool
) -> Embedder:
    """A worker's network outlives its tasks."""
    return Embedder(Cache(grows_cache), options, SILENT, recipe, n_cores)


def _embed_some(
    folder: Path, options: EmbeddingOptions, recipe: Recipe, n_cores: int, names: Sequence[str]
) -> list[Outcome]:
    folder.stat()  # or every image would count as unreadable
    embedder = lasting_embedder(options, recipe, n_cores, True)
    return [outcome for _, outcome in embedder.outcomes(folder.joinpath, names)]


def outcomes_on_cluster(
    folder: Path,
    names: Sequence[str],
    options: EmbeddingOptions,
    recipe: Recipe,
    progress: Progress,
) -> Generator[tuple[int, Outcome]]:
    """Each name's position and outcome."""
    cluster = Cluster.join(str(options.ray), progress, options.device)
    step = int(np.clip(len(names) // (4 * cluster.n_workers), BATCH_SIZE, _ROWS_PER_TASK))
    own = cluster.options_for_workers(options)
    work = partial(_embed_some, folder.absolute(), own, recipe, cluster.cores_each)
    parts = (names[start : start + step] for start in range(0, len(names), step))
    with closing(cluster.map(work, parts)) as outcomes:
        for row, outcome in enumerate(chain.from_iterable(outcomes)):
            if row % step == 0:
                progress.advance("Embedding", row, len(names))
            yield row, outcome


def _connect(address: str, progress: Progress) -> dict[str, float]:
    ray = import_ray()
    if not ray.is_initialized():
        progress.advance("Connecting to Ray")
        _require_listening(address)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise FewLabelError(
                f"Cannot join the Ray cluster at {address} ({type(error).__name__}). Run this on "
                "one of its machines, with the same Ray and Python, and its RAY_AUTH_TOKEN."
            ) from None
    return dict(ray.cluster_resources())


def _require_listening(address: str) -> None:
    """Ray itself would retry for minutes."""
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or "://" in address:
        return
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise FewLabelError(
            f"No Ray cluster answers at {address} ({type(error).__name__}). Start one with "
            "`ray start --head`, and give the address that it prints."
        ) from None
