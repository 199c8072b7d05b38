"""Deep Co-Space on folders with a subfolder per class: the paper's Table II, Fig. 6 and Table I.

A fifth of the images is kept for testing. The autoencoder runs on the CPU, on the first folder,
with as many images of the last folder mixed in, unlabelled, as the pool has unlabelled ones.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from common import class_images, keep_labels, print_table
from joblib import Parallel, delayed

from fewlabel import DeepCoSpace, FewLabelClassifier, embed

SEEDS, BUDGETS = (100, 101), (10, 0.4, 0.45, 0.5)
METHODS = {
    "Labels only": {"max_rounds": 0, "guard": False},
    "Yarowsky": {"criterion": "confidence", "guard": False},
    "Published criterion": {"criterion": "published"},
    "`cospace`": {},
    "`auto`": None,
}
SMALL = {"backbone": "small_vgg", "device": "cpu", "weights": None, "n_steps": 400}
AUTOENCODERS = {
    "Labels only": SMALL | {"max_rounds": 0, "guard": False},
    "Labels only, four times the steps": SMALL | {"max_rounds": 0, "guard": False, "n_steps": 1600},
    "SWWAE": SMALL | {"max_rounds": 0, "guard": False, "autoencoder": True},
    "SWWAE with mining, 3 rounds": SMALL | {"max_rounds": 3, "autoencoder": True},
}


def run(folder, budget, seed, settings, weights, strangers=None):
    """Test accuracy, seconds, and the precision of each of five rounds."""
    paths, truth = class_images(folder)
    test = np.arange(len(paths)) % 5 == seed % 5
    pool, pool_truth = paths[~test], truth[~test]
    per_class = budget if budget > 1 else (budget * np.bincount(pool_truth)).astype(int)
    y, start = keep_labels(pool_truth, per_class, seed), time.perf_counter()
    if strangers:
        extra = class_images(strangers)[0][: np.sum(y == -1)]
        pool, y, pool_truth = (
            np.r_[pool, extra],
            *(np.r_[c, [-1] * len(extra)] for c in (y, pool_truth)),
        )
    if settings is None:
        X = embed(paths, weights=weights).vectors
        return [100 * FewLabelClassifier().fit(X[~test], y).score(X[test], truth[test])]
    model = DeepCoSpace(**{"weights": weights, "random_state": seed} | settings).fit(pool, y)
    seconds, right = time.perf_counter() - start, model.mined_labels_ == pool_truth
    rounds = [right[model.mined_rounds_ == number] for number in range(1, 6)]
    precisions = [100 * mined.mean() if len(mined) else np.nan for mined in rounds]
    return [100 * model.score(paths[test], truth[test]), seconds, *precisions]


def means(cases):
    runs = (
        delayed(run)(f, b, seed, s, options.weights, *more)
        for f, b, s, *more in cases
        for seed in SEEDS
    )
    results = Parallel(options.jobs)(runs)
    return [
        np.mean(results[i : i + len(SEEDS)], axis=0) for i in range(0, len(results), len(SEEDS))
    ]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", choices=["accuracy", "precision", "autoencoder"])
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--weights")
parser.add_argument("--jobs", type=int, default=1)
options = parser.parse_args()

if options.table == "accuracy":
    rows = [(folder, budget) for folder in options.folders for budget in BUDGETS]
    found = iter(means([(*row, settings) for row in rows for settings in METHODS.values()]))
    names = [[f.name, f"{b} per class" if b > 1 else f"{b:.0%}"] for f, b in rows]
    print_table(
        ["Set", "Labelled", *METHODS], [n + [next(found)[0] for _ in METHODS] for n in names]
    )
elif options.table == "precision":
    rows = [
        (f, b, c) for f in options.folders for b in (10, 0.4) for c in ("published", "identity")
    ]
    found = means(
        [(f, b, {"criterion": c, "guard": False, "max_per_round": 300}) for f, b, c in rows]
    )
    table = [[f.name, str(b), c, *r[2:]] for (f, b, c), r in zip(rows, found, strict=True)]
    print_table(["Set", "Labelled", "Criterion", "Round 1", 2, 3, 4, 5], table)
else:
    found = means(
        [(options.folders[0], 0.4, s, options.folders[-1]) for s in AUTOENCODERS.values()]
    )
    table = [[name, *r[:5]] for name, r in zip(AUTOENCODERS, found, strict=True)]
    print_table(["Network", "Accuracy", "Seconds", "Precision in round 1", 2, 3], table)
