"""An image in fine detail: its frame vector, and a few patches that stand for all the others.

All of an image's patch tokens would take 1 MB. Most show the same background, so each image keeps
those that lie furthest apart, among which a small subject is one, and notes where each belongs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import FloatArray, unit_rows

Records = NDArray[np.uint8]
"""A row per image: the frame vector in half precision, the patches in 8 bits, and their places."""

N_PATCHES = 48  # 56 were no better on three field sets, and would pass 25 kB per image
WIDTH = 384
_FRAME_BYTES = 2 * 2 * WIDTH
_PLACES_FROM = _FRAME_BYTES + N_PATCHES * WIDTH


class Details(NamedTuple):
    frames: Rows
    patches: Rows
    """Unit vectors, shape (n, N_PATCHES, WIDTH)."""


def representatives(last: Rows, middle: Rows, xp: Arithmetic = NUMPY) -> tuple[Rows, Rows]:
    """From tokens, shape (n, n_tokens, WIDTH): the patches, and which tokens each stands for.

    A middle layer's tokens show a defect's texture best, and the last layer's an animal.
    """
    tokens = xp.unit_last(xp.unit_last(last) + xp.unit_last(middle))
    across = tokens.transpose(0, 2, 1)
    # Farthest-point sampling, from the most ordinary token.
    likenesses = [xp.pick(tokens, xp.mean_of_rows(tokens) @ across) @ across]
    closest = likenesses[0]
    for _ in range(N_PATCHES - 1):
        likenesses.append(xp.pick(tokens, 0 - closest) @ across)
        closest = xp.clip(closest, likenesses[-1])
    members = xp.as_numbers(xp.side_by_side(likenesses) > closest - 1e-6)
    return xp.unit_last(members @ tokens), members


def pack(frames: FloatArray, last: FloatArray, middle: FloatArray) -> Records:
    records = []
    for row, frame in enumerate(unit_rows(frames).astype("<f2")):  # one image fits a core's cache
        [patches], [members] = representatives(last[row : row + 1], middle[row : row + 1])
        levels = np.round(127 * patches / abs(patches).max(axis=1, keepdims=True)).astype(np.int8)
        places = members.argmax(axis=0).astype(np.uint8)
        records.append(np.r_[frame.view(np.uint8), levels.view(np.uint8).ravel(), places])
    return np.array(records)


def frames_in(records: Records) -> FloatArray:
    return np.ascontiguousarray(records[:, :_FRAME_BYTES]).view("<f2").astype(np.float32)


def unpack(records: Records) -> Details:
    levels = np.ascontiguousarray(records[:, _FRAME_BYTES:_PLACES_FROM]).view(np.int8)
    patches = unit_rows(levels.reshape(-1, WIDTH)).reshape(-1, N_PATCHES, WIDTH)
    return Details(frames_in(records), patches)


def places_in(record: Records, grid: tuple[int, int]) -> NDArray[np.uint8]:
    """For each cell of the frame, the patch that stands for it."""
    return record[_PLACES_FROM:].reshape(grid)
