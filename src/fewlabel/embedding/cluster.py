"""Embedding on a Ray cluster, whose workers run the same code as a single machine does."""

import logging
import math
import socket
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.embedding.cache import Cache
from fewlabel.embedding.embedder import Embedded, Embedder, Outcome
from fewlabel.embedding.libraries import import_ray
from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.embedding.runtimes import BATCH_SIZE
from fewlabel.errors import FewLabelError
from fewlabel.files.vectors import Recipe
from fewlabel.progress import SILENT, Progress

_ROWS_PER_TASK = 4 * BATCH_SIZE
_CORES_PER_GPU = 8


class _Worker:
    def __init__(
        self, folder: Path, options: EmbeddingOptions, recipe: Recipe, n_cores: int
    ) -> None:
        self._folder, self._embedder = folder, Embedder(Cache(), options, SILENT, recipe, n_cores)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Vectors travel as bytes, since a row has a vector and a digest, or only a reason."""
        outcomes: list[Outcome] = [""] * len(batch["row"])
        problem = ""
        try:
            if not self._folder.is_dir():
                raise FewLabelError(
                    f"A worker cannot see {self._folder}. Mount it on every machine."
                )
            outcomes = [
                o for _, o in self._embedder.outcomes(self._folder.joinpath, batch["name"].tolist())
            ]
        except FewLabelError as error:  # raised on the driver, in one line
            problem = str(error)
        vectors = [b"" if isinstance(o, str) else o.vector.tobytes() for o in outcomes]
        return {
            "row": batch["row"],
            "vector": np.array(vectors, object),
            "text": np.array([o if isinstance(o, str) else o.digest for o in outcomes], object),
            "problem": np.array([problem] * len(outcomes), object),
        }


def outcomes_on_cluster(
    folder: Path,
    names: Sequence[str],
    options: EmbeddingOptions,
    recipe: Recipe,
    progress: Progress,
) -> Generator[tuple[int, Outcome], None, None]:
    """Each name's position and outcome, in the order in which they are finished."""
    ray, resources = import_ray(), _connect(str(options.ray), progress)
    n_gpus = int(resources.get("GPU", 0)) if options.device != Device.CPU else 0
    n_cores = int(resources.get("CPU", 1))
    cores_each = max(1, min(_CORES_PER_GPU, n_cores // n_gpus)) if n_gpus else 1
    n_workers = min(n_gpus or n_cores, math.ceil(len(names) / BATCH_SIZE))
    step = int(np.clip(len(names) // (4 * n_workers), BATCH_SIZE, _ROWS_PER_TASK))
    weights = options.weights and Path(options.weights).absolute()
    own = replace(options, ray=None, weights=weights, device=Device.AUTO if n_gpus else Device.CPU)

    import pyarrow

    table = pyarrow.table(
        {"row": np.arange(len(names)), "name": pyarrow.array(names, pyarrow.large_string())}
    )
    n_blocks = min(math.ceil(len(names) / step), 10_000)
    # With more tasks in flight, the first worker to be ready would take those of the others.
    workers = ray.data.ActorPoolStrategy(
        min_size=1, initial_size=n_workers, max_size=n_workers, max_tasks_in_flight_per_actor=1
    )
    embedded = ray.data.from_arrow(table, override_num_blocks=n_blocks).map_batches(
        _Worker,
        fn_constructor_args=(folder.absolute(), own, recipe, cores_each),
        batch_size=step,
        compute=workers,
        num_cpus=cores_each,
        num_gpus=1 if n_gpus else 0,
    )
    done = 0
    for batch in embedded.iter_batches(batch_size=None):
        if batch["problem"][0]:
            raise FewLabelError(batch["problem"][0])
        done += len(batch["row"])
        progress.advance("Embedding", done, len(names))
        for row, vector, text in zip(batch["row"], batch["vector"], batch["text"], strict=True):
            yield int(row), Embedded(np.frombuffer(vector, recipe.dtype), text) if vector else text


def _connect(address: str, progress: Progress) -> dict[str, float]:
    ray = import_ray()
    progress.advance("Connecting to Ray")
    if not ray.is_initialized():
        _require_listening(address)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise FewLabelError(
                f"Cannot join the Ray cluster at {address} ({type(error).__name__}). Run this on "
                "one of its machines, with the same Ray and Python, and its RAY_AUTH_TOKEN."
            ) from None
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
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
