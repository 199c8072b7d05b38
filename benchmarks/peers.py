"""Accuracy of the default method beside its peers, on whole and on long-tailed pools.

Needs `pip install graphlearning`. Each graph method gets the best of three graphs per row of the
table, chosen by the true labels, which favours the peers.
"""

import warnings

import graphlearning
import numpy as np
from common import keep_labels, linear_probe, print_table, vector_sets
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from fewlabel import FewLabelClassifier

SEEDS = range(100, 103)


def long_tail(truth, seed):
    """Classes keep from all of their rows down to a twentieth, and ten at least."""
    rng, n_classes = np.random.default_rng(seed), truth.max() + 1
    members = [rng.permutation(np.flatnonzero(truth == c)) for c in rng.permutation(n_classes)]
    shares = np.geomspace(1, 1 / 20, n_classes)
    return np.concatenate(
        [m[: max(10, int(len(m) * s))] for m, s in zip(members, shares, strict=True)]
    )


def graphs(X):
    distances, rows = NearestNeighbors(n_neighbors=21).fit(X).kneighbors(X)
    return [
        graphlearning.weightmatrix.knn(None, k, knn_data=(rows, distances)) for k in (5, 10, 20)
    ]


def spreading(W, X, y):
    return (
        LabelSpreading(kernel=lambda *_: W.copy(), alpha=0.9, max_iter=60).fit(X, y).transduction_
    )


def poisson(W, y):
    known = np.flatnonzero(y != -1)
    return graphlearning.ssl.poisson(W, solver="gradient_descent").fit_predict(known, y[known])


def self_training(X, y):
    probe = LogisticRegression(alpha=0.01, max_iter=100)
    return SelfTrainingClassifier(probe, threshold=0.8, max_iter=5).fit(X, y).predict(X)


def accuracies(X, truth, Ws, y):
    answers = [
        linear_probe(X, y),
        self_training(X, y),
        FewLabelClassifier().fit(X, y).transduction_,
    ]
    answers += [spreading(W, X[:, :1], y) for W in Ws] + [poisson(W, y) for W in Ws]
    return [100 * np.mean((answer == truth)[y == -1]) for answer in answers]


warnings.simplefilter("ignore")
table = []
for name, all_X, all_truth in vector_sets(__doc__):
    for pool in ("whole", "long-tailed"):
        runs = []
        for seed in SEEDS:
            rows = long_tail(all_truth, seed) if pool != "whole" else slice(None)
            X, truth = all_X[rows], all_truth[rows]
            Ws = graphs(normalize(X - X.mean(axis=0)))
            runs.append([accuracies(X, truth, Ws, keep_labels(truth, n, seed)) for n in (2, 6)])
        for n, (probe, trained, ours, *rest) in zip((2, 6), np.mean(runs, axis=0), strict=True):
            table.append([name, pool, n, probe, trained, max(rest[:3]), max(rest[3:]), ours])
for pool in ("whole", "long-tailed"):
    means = np.mean([row[3:] for row in table if row[1] == pool and row[2]], axis=0)
    table.append(["Mean", pool, "", *means])
titles = ["Linear probe", "Self-training", "Label spreading", "Poisson", "fewlabel"]
print_table(["Set", "Pool", "Labels per class", *titles], table)
