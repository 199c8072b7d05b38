"""Deep Co-Space on folders with a subfolder per class: the paper's Table II, Fig. 6 and Table I.

A fifth of the images is kept for testing. Files whose names are alike up to a "_" are one sequence,
which is never split. The autoencoder runs on the CPU, on the first folder, with as many images of
the last folder mixed in, unlabelled, as the pool has unlabelled ones.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from common import class_images, keep_labels, print_table
from joblib import Parallel, delayed
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedGroupKFold

from fewlabel import DeepCoSpace, label

# Each network gets 360 steps at most: 60 on the labels, and 60 in each of five rounds.
METHODS = {
    "auto": None,
    "labels-only": {"max_rounds": 0, "guard": False, "n_steps": 360},
    "yarowsky": {"criterion": "confidence", "guard": False},
    "published": {"criterion": "published"},
    "cospace": {},
    "cospace-all-layers": {"trained_share": 1},
}
SMALL = {"backbone": "small_vgg", "device": "cpu", "weights": None, "n_steps": 400}
AUTOENCODERS = {
    "Labels only": SMALL | {"max_rounds": 0, "guard": False},
    "Labels only, four times the steps": SMALL | {"max_rounds": 0, "guard": False, "n_steps": 1600},
    "SWWAE": SMALL | {"max_rounds": 0, "guard": False, "autoencoder": True},
    "SWWAE with mining, 3 rounds": SMALL | {"max_rounds": 3, "autoencoder": True},
}


def tested(paths, truth, seed):
    sequences = [path.name.partition("_")[0] for path in paths]
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(paths, truth, sequences)
    return np.isin(np.arange(len(paths)), next(folds)[1])


def run(folder, budget, seed, settings, weights, strangers=None):
    """Test accuracy and mean recall, the kept round, and the precision of each of five rounds."""
    paths, truth = class_images(folder)
    test = tested(paths, truth, seed)
    pool, pool_truth = paths[~test], truth[~test]
    sizes = np.bincount(pool_truth)
    per_class = np.minimum(budget if budget >= 1 else budget * sizes, sizes).astype(int)
    y = keep_labels(pool_truth, per_class, seed)

    def scores(answers):
        recall = recall_score(truth[test], answers, labels=np.unique(truth[test]), average="macro")
        return 100 * np.mean(answers == truth[test]), 100 * recall

    if strangers:
        extra = class_images(strangers)[0][: np.sum(y == -1)]
        pool, y, pool_truth = (
            np.r_[pool, extra],
            *(np.r_[c, [-1] * len(extra)] for c in (y, pool_truth)),
        )
    if settings is None:
        given = {str(path): str(code) for path, code in zip(pool, y, strict=True) if code != -1}
        default = label(list(map(str, pool)), given, weights=weights).model
        return scores(default.predict(list(paths[test])).astype(int))
    model = DeepCoSpace(**{"weights": weights, "random_state": seed} | settings).fit(pool, y)
    right = model.mined_labels_ == pool_truth
    rounds = [right[model.mined_rounds_ == number] for number in range(1, 6)]
    precisions = [100 * mined.mean() if len(mined) else np.nan for mined in rounds]
    return [*scores(model.predict(paths[test])), model.kept_round_, *precisions]


def means(cases):
    """Per case, the mean over the seeds, as soon as it is known."""
    seeds = range(100, 100 + options.seeds)
    runs = (
        delayed(run)(f, b, seed, s, options.weights, *more)
        for f, b, s, *more in cases
        for seed in seeds
    )
    results = Parallel(options.jobs, return_as="generator")(runs)
    return (np.mean([next(results) for _ in seeds], axis=0) for _ in cases)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", choices=["accuracy", "precision", "autoencoder"])
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--labelled", nargs="+", type=float, default=[10, 0.4], help="per class")
parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
parser.add_argument("--seeds", type=int, default=1)
parser.add_argument("--weights")
parser.add_argument("--jobs", type=int, default=1)
options = parser.parse_args()

if options.table == "accuracy":
    rows = list(product(options.folders, options.labelled, options.methods))
    found = means([(folder, budget, METHODS[name]) for folder, budget, name in rows])
    print_table(
        ["Set", "Labelled", "Method", "Accuracy", "Mean recall", "Kept round"],
        ([f.name, f"{b:g}", name, *r[:3]] for (f, b, name), r in zip(rows, found, strict=True)),
    )
elif options.table == "precision":
    rows = list(product(options.folders, options.labelled, ("published", "identity")))
    found = means(
        [(f, b, {"criterion": c, "guard": False, "max_per_round": 300}) for f, b, c in rows]
    )
    table = [[f.name, str(b), c, *r[3:]] for (f, b, c), r in zip(rows, found, strict=True)]
    print_table(["Set", "Labelled", "Criterion", "Round 1", 2, 3, 4, 5], table)
else:
    found = means(
        [(options.folders[0], 0.4, s, options.folders[-1]) for s in AUTOENCODERS.values()]
    )
    table = [[name, r[0], *r[3:6]] for name, r in zip(AUTOENCODERS, found, strict=True)]
    print_table(["Network", "Accuracy", "Precision in round 1", 2, 3], table)
