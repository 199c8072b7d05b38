"""Tables 4 to 6 of Gu (2020). Give it VGG-16 fc6 vectors."""

import warnings
from collections import defaultdict

import numpy as np
from common import print_table, vector_sets
from sklearn.base import clone

from fewlabel import HPClassifier, STHPClassifier
from fewlabel.evaluation.protocol import compare
from fewlabel.methods.protocol import Lesson

N_SPLITS = 25


def sweep(X, truth, models, per_class):
    """Per model: "accuracy (prototypes per class in the bottom layer)" at each number of labels."""
    for model in models:
        sizes = defaultdict(list)

        def run(trial, model=model, sizes=sizes):
            fitted = clone(model).fit(X, trial.codes)
            sizes[np.sum(trial.codes != -1)].append(fitted.n_prototypes_[:, -1].mean())
            return fitted.transduction_

        means = compare({"": run}, Lesson(X, truth), per_class, N_SPLITS).accuracy[0].mean(axis=1)
        counts = [np.mean(sizes[n_labels]) for n_labels in sorted(sizes)]
        yield [f"{100 * mean:.1f} ({count:.0f})" for mean, count in zip(means, counts, strict=True)]


warnings.simplefilter("ignore")
for name, X, truth in vector_sets(__doc__):
    print(f"{name}, Table 4\n")
    gammas, rows = (1.05, 1.2, 1.35), []
    for depth in (1, 2, 3, 4, 5):
        models = [*(STHPClassifier(depth, gamma=gamma) for gamma in gammas), HPClassifier(depth)]
        rows.append([depth, *(cells[0] for cells in sweep(X, truth, models, [6]))])
    print_table(["Layers", *(f"gamma {gamma}" for gamma in gammas), "HP"], rows)

    print(f"{name}, Tables 5 and 6\n")
    models = {f"theta pi/{n}": STHPClassifier(2, np.pi / n) for n in (2, 4, 8, 16)}
    models |= {f"Condition {c} only": STHPClassifier(2, conditions=[c]) for c in (2, 3)}
    models["HP"] = HPClassifier(2)
    found = sweep(X, truth, models.values(), [6, 12])
    print_table(
        ["Two layers", "6 labels", "12 labels"],
        [[k, *c] for k, c in zip(models, found, strict=True)],
    )
