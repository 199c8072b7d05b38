"""The compiled loops. They share a file because numba's cache misses edits to other files."""

from typing import NamedTuple

import numpy as np
from numba import njit

from fewlabel.arrays import FloatArray, IntArray

NONE = -1
_STRIDE = 128


class Nodes(NamedTuple):
    """The prototypes of all classes and layers, one per row of each array."""

    centre: FloatArray
    support: IntArray
    n_given: IntArray
    """How many of its rows had a given label."""
    owner: IntArray
    """The class."""
    layer: IntArray
    """0 for an apex."""
    parent: IntArray
    newest_child: IntArray
    older_sibling: IntArray


@njit(cache=True, nogil=True, fastmath=True)
def _distance_up_to(a: FloatArray, b: FloatArray, bound: float) -> float:
    """The squared distance, or some number above `bound` as soon as it is sure to exceed it."""
    total = np.float32(0)
    for start in range(0, len(a), _STRIDE):
        part_a, part_b = a[start : start + _STRIDE], b[start : start + _STRIDE]
        for i in range(len(part_a)):
            total += (part_a[i] - part_b[i]) * (part_a[i] - part_b[i])
        if total > bound:
            break
    return float(total)


@njit(cache=True, nogil=True)
def _nearest_sibling(nodes: Nodes, newest: int, row: FloatArray, radius: float) -> int:
    """The nearest prototype of a family (eq. 6), or `NONE` where Condition 1 holds (eq. 7)."""
    nearest, node = NONE, newest
    while node != NONE:
        distance = _distance_up_to(row, nodes.centre[node], radius)
        if distance <= radius:  # so the oldest wins a tie
            nearest, radius = node, distance
        node = nodes.older_sibling[node]
    return nearest


@njit(cache=True, nogil=True, fastmath=True)
def _absorb(nodes: Nodes, node: int, row: FloatArray) -> None:
    """Move a prototype to the normalised mean of its rows (eq. 11)."""
    centre, support = nodes.centre[node], np.float32(nodes.support[node])
    length = np.float32(0)
    for i in range(len(row)):
        centre[i] = support * centre[i] + row[i]
        length += centre[i] * centre[i]
    if length > 0:
        centre *= np.float32(1) / np.sqrt(length)
    else:  # two opposite rows have no mean direction
        centre[:] = row
    nodes.support[node] += 1


@njit(cache=True, nogil=True)
def learn_rows(
    nodes: Nodes,
    size: int,
    newest_apex: IntArray,
    radii: FloatArray,
    X: FloatArray,
    rows: IntArray,
    owners: IntArray,
    paths: IntArray,
) -> int:
    """Algorithm 1 for `X[rows]` in order. Fills `paths` with the prototype that took each row in
    each layer, and returns the new number of prototypes. `nodes` must have room for them."""
    for i in range(len(rows)):
        row, owner, parent = X[rows[i]], owners[i], NONE
        for layer in range(len(radii)):
            heads, family = (newest_apex, owner) if layer == 0 else (nodes.newest_child, parent)
            node = _nearest_sibling(nodes, heads[family], row, radii[layer])
            if node == NONE:
                # Having no children, it makes the layers below open a branch too (eq. 8 to 10).
                node, size = size, size + 1
                nodes.centre[node], nodes.support[node] = row, 1
                nodes.owner[node], nodes.layer[node], nodes.parent[node] = owner, layer, parent
                nodes.newest_child[node], nodes.older_sibling[node] = NONE, heads[family]
                heads[family] = node
            else:
                _absorb(nodes, node, row)
            paths[i, layer] = parent = node
    return size


@njit(cache=True, nogil=True)
def link_families(nodes: Nodes, newest_apex: IntArray) -> None:
    """Rebuild the links between siblings from each prototype's parent."""
    newest_apex[:], nodes.newest_child[:] = NONE, NONE
    for node, parent in enumerate(nodes.parent):
        heads, family = (
            (newest_apex, nodes.owner[node]) if parent == NONE else (nodes.newest_child, parent)
        )
        nodes.older_sibling[node], heads[family] = heads[family], node


@njit(cache=True, nogil=True)
def keep_best_per_class(
    similarities: FloatArray, nodes: IntArray, owners: IntArray, best: FloatArray, winner: IntArray
) -> None:
    """Update, per row and class, the highest similarity and the prototype that has it."""
    for row in range(similarities.shape[0]):
        for column in range(similarities.shape[1]):
            owner = owners[column]
            if similarities[row, column] > best[row, owner]:
                best[row, owner], winner[row, owner] = similarities[row, column], nodes[column]
