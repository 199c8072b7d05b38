"""Tags beside a logistic probe per tag, and how often their ranges hold the truth.

A file has vectors `X`, and tags `Y`, or classes `y` whose commonest dozen serve as rare tags.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import print_table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.preprocessing import normalize

from fewlabel import Run, TagClassifier

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path, metavar="NAME.npz")
parser.add_argument("--seeds", type=int, default=4)
options = parser.parse_args()


def tag_set(path):
    with np.load(path) as stored:
        X, rows = stored["X"], np.random.default_rng(0).permutation(len(stored["X"]))[:2500]
        if "Y" in stored:
            return normalize(X[rows].astype(np.float32)), stored["Y"][rows].astype(int)
        y = np.unique(stored["y"], return_inverse=True)[1]
        tags = np.argsort(-np.bincount(y))[1:13]  # the commonest is the background
        return normalize(X[rows].astype(np.float32)), (y[rows, None] == tags).astype(int)


def first_tagged(Y, n, seed):
    """At random, and one more for each tag."""
    rng, is_known = np.random.default_rng(seed), np.zeros(len(Y), bool)
    is_known[rng.choice(len(Y), n, replace=False)] = True
    is_known[[rng.choice(np.flatnonzero(column)) for column in Y.T]] = True
    return is_known


def five_of_each(Y, seed):
    """As a person would pick them, with ten that have no tag."""
    rng, is_known = np.random.default_rng(seed), np.zeros(len(Y), bool)
    for column, n in (*((tag, 5) for tag in Y.T), (~Y.any(axis=1), 10)):
        is_known[rng.permutation(np.flatnonzero(column))[: min(n, column.sum() // 2)]] = True
    return is_known


def beside_probe(X, Y, known):
    model = TagClassifier().fit(X, np.where(known[:, None], Y, -1))
    probes = [LogisticRegression(alpha=0.01, max_iter=200).fit(X[known], tag[known]) for tag in Y.T]
    probe = np.column_stack([one.predict_proba(X[~known])[:, 1] for one in probes])
    truth = Y[~known]
    scores = [
        average_precision_score(truth, model.label_distributions_[~known]),
        average_precision_score(truth, probe),
        f1_score(truth, model.transduction_[~known], average="macro"),
        f1_score(truth, probe > 0.5, average="macro"),
    ]
    return 100 * np.array(scores)


def coverage(result, Y):
    def holds(estimates, truths):
        pairs = zip(estimates, truths, strict=True)
        return 100 * np.mean([one.low - 1e-6 <= true <= one.high + 1e-6 for one, true in pairs])

    has, accuracy = result.membership, result.accuracy
    right, found = Y[has & ~result.is_given[:, None]].mean(), (has * Y).sum(axis=0)
    return [
        holds([accuracy], [right]),
        100 * (accuracy.high - accuracy.low),
        100 * (accuracy.value - right),
        holds(result.counts.values(), Y.sum(axis=0)),
        holds(result.recall.values(), found / Y.sum(axis=0)),
        holds(result.precision.values(), found / has.sum(axis=0)),
    ]


def before_and_after_an_audit(X, Y, known):
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(
            pool := Path(scratch, "pool.npz"), file_name=np.arange(len(X)).astype(str), vectors=X
        )
        run = Run(Path(scratch, "run"), pool, tags=True)
        figures = []
        for is_audit in (False, True):
            rows = map(int, run.ask(150, "measure")) if is_audit else np.flatnonzero(known)
            run.give({str(row): [f"tag {t:02}" for t in np.flatnonzero(Y[row])] for row in rows})
            figures.append(coverage(run.fit(), Y))
    return figures


sets, seeds = {path.stem: tag_set(path) for path in options.files}, range(200, 200 + options.seeds)
print_table(
    ["Set", "Tagged", "mAP", "The probe's", "F1", "The probe's"],
    (
        [name, n, *np.mean([beside_probe(X, Y, first_tagged(Y, n, s)) for s in seeds], axis=0)]
        for name, (X, Y) in sets.items()
        for n in (30, 100)
    ),
)
starts = {"40 at random": lambda Y, seed: first_tagged(Y, 40, seed), "5 per tag": five_of_each}
rows = []
for start, tagged in starts.items():
    runs = [before_and_after_an_audit(X, Y, tagged(Y, s)) for X, Y in sets.values() for s in seeds]
    before, after = np.mean(runs, axis=0)
    rows += [[start, *before], ["And an audit of 150", *after]]
print_table(
    ["Tagged", "Accuracy", "Its width", "Too high by", "Counts", "Recall", "Precision"], rows
)
