"""A class's prototypes as the pyramid of Gu's Fig. 7, each shown by its nearest real image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.methods.prototypes.forest import Forest
from fewlabel.methods.prototypes.kernels import NONE


class Branch(NamedTuple):
    row: int
    support: int
    children: list["Branch"]


def pyramid(
    forest: Forest,
    owner: int,
    rows: IntArray,
    positions: FloatArray,
    widths: Sequence[int],
    parent: int = NONE,
) -> list[Branch]:
    """The best supported branches below `parent`, at most `widths[h]` per parent in layer `h`.

    `rows`, which lie at `positions`, are the images that may stand for a prototype.
    """
    if not widths:
        return []
    nodes, used = forest.nodes, slice(forest.size)
    family = np.flatnonzero((nodes.parent[used] == parent) & (nodes.owner[used] == owner))
    return [
        Branch(
            int(rows[(positions @ nodes.centre[node]).argmax()]),
            int(nodes.support[node]),
            pyramid(forest, owner, rows, positions, widths[1:], node),
        )
        for node in family[np.argsort(-nodes.support[family], kind="stable")[: widths[0]]]
    ]
