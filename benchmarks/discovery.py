"""How often a class with no label gets a group, and what is left alone when no class is new.

A quarter of the classes is withheld, and the rest have 6 labels. A class is found if one group
holds a quarter of it, and is 80% pure. Where some classes have under 20 rows, only those with
100 or more are used.
"""

import numpy as np
from common import keep_labels, print_table, vector_sets

from fewlabel import FewLabelClassifier, STHPClassifier

SEEDS = range(100, 105)


def groups(X, y):
    """The default method's, and STHP's on adapted vectors."""
    default = FewLabelClassifier().fit(X, y)
    sthp = STHPClassifier(1, discover=True).fit(default.pool_.adapted(), y)
    return default.new_groups(), sthp.new_groups_


def share_found(group, truth, withheld):
    counts = np.zeros((group.max() + 2, truth.max() + 1))
    np.add.at(counts, (group + 1, truth), 1)
    is_found = (counts >= 0.8 * counts.sum(axis=1, keepdims=True)) & (counts >= counts.sum(0) / 4)
    return is_found[1:].any(axis=0)[withheld].mean()


def measure(X, truth, seed):
    y, classes = keep_labels(truth, 6, seed), np.unique(truth)
    withheld = np.random.default_rng(seed).permutation(classes)[: max(1, len(classes) // 4)]
    with_new = groups(X, np.where(np.isin(truth, withheld), -1, y))
    found = [share_found(group, truth, withheld) for group in with_new]
    return [*found, *(np.mean(group == -1) for group in groups(X, y))]


def rows():
    for name, X, truth in vector_sets(__doc__):
        if (sizes := np.bincount(truth)).min() < 20:
            large = sizes[truth] >= 100
            X, truth = X[large], np.unique(truth[large], return_inverse=True)[1]
        means = 100 * np.mean([measure(X, truth, seed) for seed in SEEDS], axis=0)
        yield [name, *(f"{mean:.0f}" for mean in means)]


print_table(["Set", "Found, default", "STHP", "Left alone, default", "STHP"], rows())
