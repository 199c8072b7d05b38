"""Decoding batches of images, in processes where threads would queue for the GIL."""

from collections.abc import Callable
from functools import partial

from fewlabel.arrays import Pixels
from fewlabel.files.images import AnyImage, Rendering, UnreadableImage, read_resized
from fewlabel.files.vectors import Recipe

Decoder = Callable[[list[AnyImage]], list[Pixels | str]]
"""Gives each image's pixels, or the reason why it has none."""

# Python's own share of decoding is about a third of a millisecond, so threads level off near
# 3,000 images a second at best. The network on so many cores, or on a GPU, comes close to that.
_CORES_WORTH_PROCESSES = 24
_IMAGES_WORTH_PROCESSES = 1000  # they take half a second to start


def decode_all(
    rendering: Rendering, shape: tuple[int, int], images: list[AnyImage]
) -> list[Pixels | str]:
    decoded: list[Pixels | str] = []
    for image in images:
        try:
            decoded.append(read_resized(image, rendering, shape))
        except UnreadableImage as error:
            decoded.append(error.reason)
    return decoded


def decoder_for(recipe: Recipe, n_images: int, n_cores: int, on_gpu: bool) -> Decoder:
    decode = partial(decode_all, recipe.rendering, (recipe.size, recipe.size))
    is_worth_it = (on_gpu or n_cores >= _CORES_WORTH_PROCESSES) and n_cores > 1
    return (
        in_processes(decode, n_cores)
        if is_worth_it and n_images >= _IMAGES_WORTH_PROCESSES
        else decode
    )


def in_processes(decode: Decoder, n_processes: int) -> Decoder:
    """loky's processes do not import the user's script, so that needs no `__main__` guard."""
    from loky import get_reusable_executor

    executor = get_reusable_executor(n_processes, env={"OPENBLAS_NUM_THREADS": "1"})
    return lambda images: executor.submit(decode, images).result()
