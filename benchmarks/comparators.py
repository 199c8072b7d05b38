"""Tables 7 and 9 of Gu (2020). Give it VGG-16 fc6 vectors."""

import warnings

from common import print_table, vector_sets

from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.evaluation.contenders import contenders
from fewlabel.evaluation.protocol import compare
from fewlabel.methods.protocol import Lesson

# What a group has prepared is freed before the next begins.
GROUPS = (
    ("sthp-raw", "hp-raw"),
    ("ssdrb", "drb"),
    ("svm", "1-nn", "lgc"),
    ("agr", "agrl", "lgc-raw", "ggmc"),
    ("lapsvm1", "lapsvm2", "lapsvm3"),
)


def measure(X, truth, group):
    is_caltech = truth.max() >= 100
    per_class, n_splits = ([1, 2, 3, 4, 5, 6], 2) if is_caltech else ([2, 4, 6, 8, 10, 12], 5)
    methods = contenders(X, EmbeddingOptions())
    with warnings.catch_warnings(action="ignore"):
        return compare({key: methods[key] for key in group}, Lesson(X, truth), per_class, n_splits)


def report(name, evaluation):
    print(f"{name}, {evaluation.accuracy.shape[2]} splits\n")
    print_table(evaluation.table()[0], evaluation.table()[1:])
    if "hp-raw" in evaluation.methods:
        statistic, _ = evaluation.fisher_test("sthp-raw", "hp-raw", 6)
        print(f"Eq. 16, STHP over HP with 6 labels: {statistic:.0f}\n")


if __name__ == "__main__":
    for name, X, truth in vector_sets(__doc__):
        for group in GROUPS:
            report(name, measure(X, truth, group))
