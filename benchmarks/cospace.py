"""Deep Co-Space on folders with a subfolder per class: the paper's Table II, Fig. 6 and Table I.

A fifth of the images is kept for testing. Files whose names are alike up to a "_" are one sequence,
which is never split. The autoencoder runs on the first folder, with as many images of the last
folder mixed in, unlabelled, as the pool has unlabelled ones.
"""

import argparse
from collections import Counter
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import class_images, keep_labels, print_table
from joblib import Parallel, delayed
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedGroupKFold

from fewlabel import DeepCoSpace, label
from fewlabel.methods.cospace import mining, rounds
from fewlabel.methods.cospace.worth import worth

# Each network gets 360 steps: 60 on the labels, and 60 in each of five rounds.
LABELS_ONLY = {"max_rounds": 0, "guard": False, "n_steps": 360}
METHODS = {
    "auto-frame": {"detail": "frame"},
    "auto-fine": {"detail": "fine"},
    "labels-only": LABELS_ONLY,
    "yarowsky": {"criterion": "confidence", "guard": False},
    "published": {"criterion": "published"},
    "cospace": {},
    "labels-only-all": LABELS_ONLY | {"trained_share": 1},
    "cospace-all": {"trained_share": 1},
}
# Under the literal reading rows are ranked by R alone, on a graph of this many neighbours.
READINGS = {
    f"{name}, {matrix}": {"criterion": criterion, "guard": False, "literal": k}
    for name, k in (("Ours", None), ("R alone, k = 300", 300))
    for matrix, criterion in (("with M", "published"), ("without", "identity"))
}
SMALL = {"backbone": "small_vgg", "weights": None, "n_steps": 1600, "max_rounds": 0, "guard": False}
AUTOENCODERS = {
    "Labels only": SMALL,
    "SWWAE": SMALL | {"autoencoder": True},
    "SWWAE with mining": SMALL
    | {"autoencoder": True, "n_steps": 400, "max_rounds": 3, "guard": True},
}


def tested(paths, truth, seed):
    sequences = [path.name.partition("_")[0] for path in paths]
    folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(paths, truth, sequences)
    return np.isin(np.arange(len(paths)), next(folds)[1])


def by_reliability_alone(found, limit, capped):
    """The pool is shuffled, so exact ties fall at random."""
    best = np.argsort(-found.reliability, kind="stable")[:limit]
    return np.isin(np.arange(len(found.rows)), best)


def run(folder, budget, seed, settings, weights, strangers=None):
    paths, truth = class_images(folder)
    test = tested(paths, truth, seed)
    pool, pool_truth = paths[~test], truth[~test]
    sizes = np.bincount(pool_truth)
    per_class = np.minimum(budget if budget >= 1 else budget * sizes, sizes).astype(int)
    y = keep_labels(pool_truth, per_class, seed)

    def scores(answers):
        recall = recall_score(truth[test], answers, labels=np.unique(truth[test]), average="macro")
        return {"accuracy": 100 * np.mean(answers == truth[test]), "recall": 100 * recall}

    if strangers:
        extra = class_images(strangers)[0][: np.sum(y == -1)]
        pool, y, pool_truth = (
            np.r_[pool, extra],
            *(np.r_[c, [-1] * len(extra)] for c in (y, pool_truth)),
        )
    if "detail" in settings:
        given = {str(path): str(code) for path, code in zip(pool, y, strict=True) if code != -1}
        default = label(list(map(str, pool)), given, weights=weights, **settings).model
        return scores(default.predict(list(paths[test])).astype(int))

    settings = {"weights": weights, "random_state": seed} | settings
    if not settings.get("guard", True):  # or it would use up the pool, and stop, in two rounds
        settings["max_per_round"] = int(np.sum(y == -1)) // 6
    with ExitStack() as patches:
        if n_neighbours := settings.pop("literal", None):
            patches.enter_context(patch.object(mining, "N_NEIGHBOURS", n_neighbours))
            patches.enter_context(patch.object(rounds, "select", by_reliability_alone))
        model = DeepCoSpace(**settings).fit(pool, y)
    right = model.mined_labels_ == pool_truth
    by_round = [right[model.mined_rounds_ == number] for number in range(1, 6)]
    return scores(model.predict(paths[test])) | {
        "kept": model.kept_round_,
        "precision": [100 * mined.mean() if len(mined) else np.nan for mined in by_round],
        "verdict": (worth(model.leave_one_out_) or {}).get("verdict"),
    }


def cells(runs):
    """Means over the seeds, and a count of the summary's verdicts."""
    figures = [np.mean([one.get(key, np.nan) for one in runs]) for key in ("accuracy", "recall")]
    if "kept" not in runs[0]:
        return [*figures, *[""] * 7]
    verdicts = Counter(one["verdict"] for one in runs if one["verdict"])
    return [
        *figures,
        np.mean([one["kept"] for one in runs]),
        *np.mean([one["precision"] for one in runs], axis=0),
        ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()),
    ]


def main():
    tables = {"accuracy": METHODS, "precision": READINGS, "autoencoder": AUTOENCODERS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--labelled", nargs="+", type=float, help="per class, or a share")
    parser.add_argument("--methods", nargs="+", choices=METHODS)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--weights")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()

    methods, folders, strangers = tables[options.table], options.folders, None
    if options.table == "autoencoder":
        folders, strangers = folders[:1], folders[-1]
    budgets = options.labelled or ([10, 0.4] if options.table == "accuracy" else [0.4])
    cases = list(product(folders, budgets, options.methods or methods))
    seeds = range(100, 100 + options.seeds)
    results = Parallel(options.jobs, return_as="generator")(
        delayed(run)(folder, budget, seed, methods[name], options.weights, strangers)
        for folder, budget, name in cases
        for seed in seeds
    )
    header = ["Set", "Labelled", "Method", "Accuracy", "Mean recall", "Kept round"]
    print_table(
        [*header, "Precision in round 1", 2, 3, 4, 5, "Verdicts"],
        (
            [folder.name, f"{budget:g}", name, *cells([next(results) for _ in seeds])]
            for folder, budget, name in cases
        ),
    )


if __name__ == "__main__":
    main()
