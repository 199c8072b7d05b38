"""Pools that are nearly all one class: labelling the rare classes, and finding them at all."""

import numpy as np
from common import keep_labels, linear_probe, print_table, vector_sets

from fewlabel import FewLabelClassifier, suggest

N_RARE, ROWS_PER_RARE, SEEDS = 2, 5, range(100, 105)


def skewed_pool(truth, share, seed):
    """Rows and their classes. Class 0 is as many true classes together as it takes to fill it."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(truth.max() + 1)
    n_common = round(N_RARE * ROWS_PER_RARE * share / (1 - share))
    members = [rng.permutation(np.flatnonzero(truth == label)) for label in classes]
    parts = [np.concatenate(members[N_RARE:])[:n_common]]
    parts += [rows[:ROWS_PER_RARE] for rows in members[:N_RARE]]
    return np.concatenate(parts), np.repeat(range(len(parts)), [len(part) for part in parts])


def tally(predicted, y, truth):
    """Among unlabelled rows: rare and right, rare, called rare, right, all."""
    predicted, truth = predicted[y == -1], truth[y == -1]
    right = predicted == truth
    return [
        right[truth > 0].sum(),
        (truth > 0).sum(),
        (predicted > 0).sum(),
        right.sum(),
        len(truth),
    ]


def found_by_suggestions(X, truth, seed):
    y = np.full(len(truth), -1)
    for _ in range(3):
        rows = suggest(X, y, 10, random_state=seed)
        y[rows] = truth[rows]
    return len(np.unique(y[y > 0])) / N_RARE


sets, labelling, finding = list(vector_sets(__doc__)), [], []
for share in (0.95, 0.99):
    counts, found, by_chance = {"fewlabel": [], "Linear probe": []}, [], []
    for _, all_X, all_truth in sets:
        for seed in SEEDS:
            rows, truth = skewed_pool(all_truth, share, seed)
            X, y = all_X[rows], keep_labels(truth, [26] + [2] * N_RARE, seed)
            counts["fewlabel"].append(tally(FewLabelClassifier().fit(X, y).transduction_, y, truth))
            counts["Linear probe"].append(tally(linear_probe(X, y), y, truth))
            found.append(found_by_suggestions(X, truth, seed))
            by_chance.append(1 - np.prod(1 - ROWS_PER_RARE / (len(truth) - np.arange(30))))
    for method, runs in counts.items():
        hits, rare, called, right, n = np.sum(runs, axis=0)
        labelling.append(
            [f"{share:.0%}", method, *(100 * np.r_[hits / rare, hits / called, right / n])]
        )
    finding.append([f"{share:.0%}", 100 * np.mean(found), 100 * np.mean(by_chance)])
print_table(["Common class", "Method", "Rare recall", "Rare precision", "Accuracy"], labelling)
print_table(["Common class", "Rare classes met in 30 suggestions", "In 30 random rows"], finding)
