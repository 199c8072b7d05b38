"""What each stage of the default method's head earns: points over a linear probe without it.

The figures are means over the given sets, with 2 and 6 labels per class. "Overlaid" pools lay each
set's rows faintly over 25 backgrounds at random, and leave three in ten empty, so that neighbours
share a background and never a class.
"""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from common import keep_labels, linear_probe, print_table, vector_sets
from sklearn.metrics import recall_score
from sklearn.preprocessing import normalize

from fewlabel.inference.scorers import linear_scores
from fewlabel.methods.manifold import fits, shares
from fewlabel.methods.manifold.head import fit_head
from fewlabel.methods.manifold.pool import Pool

SEEDS = range(100, 105)


def fixed_reliance(value):
    return patch.object(fits, "reliance", lambda *_, **__: value)


ABLATIONS = {
    "Nothing": nullcontext(),
    "Smoothed fit": fixed_reliance(0.0),
    "Shrunk fit": fixed_reliance(1.0),
    "Shared clusters": patch.object(fits, "cluster_sharing", lambda e: np.eye(len(e.counts))),
    "A class's own evidence": patch.object(fits, "_OWN_EVIDENCE", 0),
    "All evidence": patch.multiple(fits, _OWN_EVIDENCE=0, _JOINT_EVIDENCE=0),
    "Self-training": patch.object(shares, "self_training", lambda weights, *_, **__: weights),
    "Test of evenness": patch.object(shares, "evenness", lambda *_, **__: 1.0),
    "Prior shift": patch.object(shares, "prior_shift", lambda *_, **__: 0.0),
}


def whole(X, truth, _):
    return X, truth


def long_tailed(X, truth, seed):
    """The same pools as in peers.py."""
    rng, n_classes = np.random.default_rng(seed), truth.max() + 1
    members = [rng.permutation(np.flatnonzero(truth == c)) for c in rng.permutation(n_classes)]
    kept = np.geomspace(1, 1 / 20, n_classes)
    rows = np.concatenate(
        [m[: max(10, int(len(m) * s))] for m, s in zip(members, kept, strict=True)]
    )
    return X[rows], truth[rows]


def overlaid(X, truth, seed):
    """The six largest classes. Backgrounds are rows too, with their columns shuffled."""
    rng = np.random.default_rng(seed)
    rows = np.flatnonzero(np.isin(truth, np.argsort(-np.bincount(truth))[:6]))[:1200]
    is_shown = rng.random(len(rows)) > 0.3
    scenery = X[:, rng.permutation(X.shape[1])]
    scenes = rng.choice(rng.choice(len(X), 25), len(rows))
    backgrounds = scenery[scenes] + 0.3 * scenery[rng.choice(len(X), len(rows))]
    subjects = 0.6 * is_shown[:, None] * (X[rows] - X.mean(axis=0))
    classes = np.unique(np.where(is_shown, truth[rows], -1), return_inverse=True)[1]
    return normalize(backgrounds + subjects).astype(np.float32), classes


def gains(X, truth, y):
    """Per ablation, points of accuracy and of mean recall over the probe."""

    def score(answers):
        pair = truth[y == -1], answers[y == -1]
        recall = recall_score(*pair, average="macro", zero_division=0)
        return 100 * np.array([np.mean(pair[0] == pair[1]), recall])

    pool, known, scores = Pool.of(X, y), np.flatnonzero(y != -1), []
    views, bursts = pool.views_of(slice(None)), pool.bursts_among(known)
    for ablation in ABLATIONS.values():
        with ablation:
            head = fit_head(
                views[known],
                codes=y[known],
                bursts=bursts,
                sample=pool.sampled,
            )
        scores.append(score(linear_scores(views, head.weights).argmax(axis=1)))
    return np.array(scores) - score(linear_probe(X, y))


runs = {whole: [], long_tailed: [], overlaid: []}
for _, all_X, all_truth in vector_sets(__doc__):
    for kind, results in runs.items():
        for seed in SEEDS:
            X, truth = kind(all_X, all_truth, seed)
            results += [gains(X, truth, keep_labels(truth, n, seed)) for n in (2, 6)]
means = {kind: np.mean(results, axis=0) for kind, results in runs.items()}
columns = [mean[:, 0] for mean in means.values()] + [means[long_tailed][:, 1]]
print_table(
    ["Without", "Whole", "Long-tailed", "Overlaid", "Long-tailed, mean recall"],
    zip(ABLATIONS, *columns, strict=True),
)
