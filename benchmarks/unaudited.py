"""How often the ranges that are stated without an audit hold the truth, and how wide they are."""

import numpy as np
from common import keep_labels, print_table, vector_sets

from fewlabel import FewLabelClassifier, HPClassifier, ManifoldAdapter, STHPClassifier, suggest
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.estimates.figures import figures_from
from fewlabel.estimates.unaudited import unaudited_mistakes

SEEDS, MAX_ROWS = (30, 31), 3000


def per_class(n):
    def labels(X, truth, rng):
        return X, truth, keep_labels(truth, np.minimum(np.bincount(truth), n), rng), None

    return labels


def suggested(*batches):
    def labels(X, truth, rng):
        y = np.full(len(truth), -1)
        for n in batches:
            rows = suggest(X, y, n, random_state=0)
            y[rows] = truth[rows]
        return X, truth, y, None

    return labels


def at_random(X, truth, rng):
    return X, truth, np.where(rng.permutation(len(truth)) < 100, truth, -1), None


def some_wrong(X, truth, rng):
    y, n_classes = per_class(6)(X, truth, rng)[2], truth.max() + 1
    rows = rng.permutation(np.flatnonzero(y >= 0))[: round(np.sum(y >= 0) / 10)]
    y[rows] = (y[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
    return X, truth, y, None


def long_tailed(X, truth, rng):
    shares = rng.permutation(np.geomspace(1, 0.05, truth.max() + 1))
    kept = (rng.random(len(truth)) < shares[truth]) | (per_class(6)(X, truth, rng)[2] >= 0)
    return per_class(4)(X[kept], truth[kept], rng)


def mostly_one_class(X, truth, rng):
    """Up to three rare classes are a tenth of the pool, and all the others count as one."""
    rare = rng.permutation(np.argsort(np.bincount(truth))[:-1])[:3]
    merged = sum((n + 1) * (truth == label) for n, label in enumerate(rare))
    common = np.flatnonzero(merged == 0)
    each = len(common) // (9 * len(rare))
    rows = np.concatenate([common, *(np.flatnonzero(truth == label)[:each] for label in rare)])
    return suggested(35, 35)(X[rows], merged[rows], rng)


def unnamed(truth, rng):
    """The rows of a quarter of the classes, or of none if there are only two."""
    n_classes = truth.max() + 1
    return np.isin(truth, rng.permutation(n_classes)[: (n_classes + 1) // 4])


def classes_left_out(X, truth, rng):
    return X, truth, np.where(unnamed(truth, rng), -1, per_class(6)(X, truth, rng)[2]), None


def new_images(X, truth, rng):
    new = rng.random(len(truth)) < 0.3
    return *per_class(6)(X[~new], truth[~new], rng)[:3], (X[new], truth[new])


def new_classes(X, truth, rng):
    new = rng.random(len(truth)) < 0.3
    old = ~new & ~unnamed(truth, rng)
    return *per_class(6)(X[old], truth[old], rng)[:3], (X[new], truth[new])


def rich_batch(X, truth, rng):
    """Many of the largest class and 3 each of three others, then all the rest of those classes."""
    by_size = np.argsort(np.bincount(truth))
    common, rare = np.flatnonzero(truth == by_size[-1]), rng.permutation(by_size[:-1])[:3]
    firsts = (np.flatnonzero(truth == label)[:3] for label in rare)
    rows = np.concatenate([common[: min(200, len(common) // 2)], *firsts])
    new = np.setdiff1d(np.flatnonzero(np.isin(truth, truth[rows])), rows)
    return X[rows], truth[rows], truth[rows], (X[new], truth[new])


DEFAULT = FewLabelClassifier()
CASES = {
    "1 per class": (per_class(1), DEFAULT),
    "2 per class": (per_class(2), DEFAULT),
    "6 per class": (per_class(6), DEFAULT),
    "12 suggested": (suggested(12), DEFAULT),
    "60 suggested": (suggested(30, 30), DEFAULT),
    "100 at random": (at_random, DEFAULT),
    "6 per class, a tenth wrong": (some_wrong, DEFAULT),
    "4 per class, long-tailed": (long_tailed, DEFAULT),
    "70 suggested, 90% one class": (mostly_one_class, DEFAULT),
    "6 per class, a quarter of the classes left out": (classes_left_out, DEFAULT),
    "`predict`, like the pool": (new_images, DEFAULT),
    "`predict`, with new classes": (new_classes, DEFAULT),
    "`predict`, rich in rare classes": (rich_batch, DEFAULT),
    "`sthp`, 6 per class": (per_class(6), Calibrated(STHPClassifier(), ManifoldAdapter())),
    "`sthp`, 30 suggested": (suggested(30), Calibrated(STHPClassifier(), ManifoldAdapter())),
    "`hp`, not adapted, 6 per class": (per_class(6), Calibrated(HPClassifier())),
}


def covered_and_width(bounds, true):
    value, low, high = (part[0] for part in bounds)
    stated = np.isfinite(value) & np.isfinite(true)
    inside = (low - 1e-9 <= true) & (true <= high + 1e-9)
    return inside[stated].mean(), (high - low)[stated].mean()


def measure(model, X, truth, y, new):
    if len(np.unique(y[y >= 0])) < 2:
        return np.full(9, np.nan)
    classes = model.fit(X, y).classes_
    chances, novelty, asked = model.label_distributions_[y < 0], model.novelty_[y < 0], truth[y < 0]
    given = (y[:, None] == classes).sum(axis=0)
    if new:
        (chances, novelty, _), asked, given = model.assess(new[0]), new[1], 0 * given
    named, members = classes[chances.argmax(axis=1), None] == classes, asked[:, None] == classes
    predicted, found = named.sum(axis=0), given + (named & members).sum(axis=0)
    mistakes = unaudited_mistakes(
        chances, novelty, model.calibration_, groups=np.zeros(len(asked), int), n_groups=1
    )
    said = figures_from(mistakes, given=given[None], predicted=predicted[None])
    accuracy, counts = (named & members).sum() / len(asked), given + members.sum(axis=0)
    with np.errstate(invalid="ignore"):
        return [
            *covered_and_width(said.accuracy, accuracy),
            abs(said.accuracy.value[0] - accuracy),
            said.accuracy.value[0] - accuracy > 0.1,
            *covered_and_width(said.recall, found / counts),
            *covered_and_width(said.precision, found / (given + predicted)),
            covered_and_width(said.counts, counts)[0],
        ]


runs = {name: [] for name in CASES}
for _, vectors, classes in vector_sets(__doc__):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(classes))[: min(MAX_ROWS, len(classes) * 9 // 10)]
        for name, (case, model) in CASES.items():
            runs[name].append(measure(model, *case(vectors[rows], classes[rows], rng)))
runs["All"] = [run for of_case in runs.values() for run in of_case]

print_table(
    [
        *("Labels", "Accuracy covered", "Width", "Points off", "Over 10 too high"),
        *("Recall covered", "Width", "Precision covered", "Width", "Count covered"),
    ],
    [
        [name, *(round(figure) for figure in 100 * np.nanmean(of_case, axis=0))]
        for name, of_case in runs.items()
    ],
)
