"""Decoding batches of images, in processes where threads would queue for the GIL."""

import shutil
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from loky import get_reusable_executor

from fewlabel.arrays import Pixels
from fewlabel.files.images import AnyImage, Rendering, UnreadableImage, read_resized
from fewlabel.files.vectors import Recipe

Decoder = Callable[[list[AnyImage]], list[Pixels | str]]
"""Gives each image's pixels, or the reason why it has none."""

# Sixteen decoding threads levelled off at 900 images a second, which a GPU far outruns, and which
# the network on a CPU nears with this many cores.
_CORES_WORTH_PROCESSES = 12
_IMAGES_WORTH_PROCESSES = 1000  # they take about a second to start

Shape = tuple[int, int]


def decode_all(rendering: Rendering, shape: Shape, images: list[AnyImage]) -> list[Pixels | str]:
    decoded: list[Pixels | str] = []
    for image in images:
        try:
            decoded.append(read_resized(image, rendering, shape))
        except UnreadableImage as error:
            decoded.append(error.reason)
    return decoded


def decoder_for(recipe: Recipe, n_images: int, n_cores: int, on_gpu: bool) -> Decoder:
    how = recipe.rendering, recipe.shape
    is_held_up = (on_gpu or n_cores >= _CORES_WORTH_PROCESSES) and n_cores > 1
    if is_held_up and n_images >= _IMAGES_WORTH_PROCESSES:
        return InProcesses(*how, n_cores)
    return partial(decode_all, *how)


class InProcesses:
    """loky's processes do not import the user's script, so that needs no `__main__` guard.

    Pixels come back through a mapped file for each calling thread, and stay valid until its next
    call. Through the pipe, which one thread reads, they would level off at 2,400 images a second.
    """

    def __init__(self, rendering: Rendering, shape: Shape, n_processes: int) -> None:
        self._how, self._local = (rendering, shape), threading.local()
        self._executor = get_reusable_executor(n_processes, env={"OPENBLAS_NUM_THREADS": "1"})
        self._folder = tempfile.mkdtemp(prefix="fewlabel-")
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def __call__(self, images: list[AnyImage]) -> list[Pixels | str]:
        if len(getattr(self._local, "slots", ())) < len(images):
            path = Path(self._folder, f"{uuid.uuid4().hex}.npy")
            np.save(path, np.zeros((len(images), *self._how[1], 3), np.uint8))
            self._local.path, self._local.slots = path, np.load(path, mmap_mode="r")
        reasons = self._executor.submit(_decode_into, self._local.path, *self._how, images).result()
        return [reason or slot for reason, slot in zip(reasons, self._local.slots, strict=False)]


_slots = lru_cache(maxsize=256)(partial(np.load, mmap_mode="r+"))


def _decode_into(
    path: Path, rendering: Rendering, shape: Shape, images: list[AnyImage]
) -> list[str]:
    decoded = decode_all(rendering, shape, images)
    for slot, pixels in zip(_slots(path), decoded, strict=False):
        if not isinstance(pixels, str):
            slot[:] = pixels
    return [one if isinstance(one, str) else "" for one in decoded]
