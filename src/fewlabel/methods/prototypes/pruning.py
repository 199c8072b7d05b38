"""Keeping a forest within a budget of prototypes."""

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.methods.prototypes.forest import Forest
from fewlabel.methods.prototypes.kernels import NONE, Nodes, link_families

# Pruning a little below the budget spares the next chunks from pruning again.
_KEPT_SHARE = 0.9


def prune(forest: Forest, budget: int) -> IntArray:
    """Drop the least useful branches. Returns each old prototype's new number, or `NONE`.

    Classes take turns to keep a leaf, so that a common class cannot crowd out a rare one. Within
    a class, leaves with given labels come first, then the best supported, then the newest.
    """
    nodes, n_layers = forest.nodes, len(forest.radii)
    leaves = forest.in_layer(n_layers - 1)
    keys = -leaves, -nodes.support[leaves], nodes.n_given[leaves] == 0, nodes.owner[leaves]
    leaves = leaves[np.lexsort(keys)]
    owners = nodes.owner[leaves]
    paths = [
        leaves[np.argsort(np.arange(len(leaves)) - np.searchsorted(owners, owners), kind="stable")]
    ]
    while len(paths) < n_layers:
        paths.insert(0, nodes.parent[paths[0]])

    # Each leaf costs the prototypes on its path that no earlier leaf has paid for.
    in_order = np.column_stack(paths).ravel()
    needed, first_use = np.unique(in_order, return_index=True)
    costs = np.cumsum(np.bincount(first_use // n_layers))
    n_leaves = max(
        int(np.searchsorted(costs, _KEPT_SHARE * budget, "right")), len(np.unique(owners))
    )
    kept = needed[first_use // n_layers < n_leaves]

    numbers = np.full(forest.size + 1, NONE)  # the extra entry takes NONE to itself
    numbers[kept] = np.arange(len(kept))
    forest.nodes, forest.size = Nodes._make(column[kept] for column in nodes), len(kept)
    forest.nodes.parent[:] = numbers[forest.nodes.parent]
    link_families(forest.nodes, forest.newest_apex)
    return numbers
