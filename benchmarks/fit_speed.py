"""Seconds to fit 100,000 rows and a million, beside scikit-learn's label spreading."""

import time

import numpy as np
from common import blended, keep_labels, print_table, vector_sets
from sklearn.semi_supervised import LabelSpreading

from fewlabel import FewLabelClassifier, STHPClassifier

RUNS = [
    (LabelSpreading(kernel="knn"), 100_000),
    (STHPClassifier(), 100_000),
    (FewLabelClassifier(), 100_000),
    (FewLabelClassifier(), 1_000_000),
]

for _, real, classes in vector_sets(__doc__):
    rows = []
    for model, n in RUNS:
        model.fit(real, keep_labels(classes, 4, 0))  # compiles
        rng = np.random.default_rng(0)
        parts = [blended(real, classes, 10_000, rng) for _ in range(n // 10_000)]
        X, truth = map(np.concatenate, zip(*parts, strict=True))
        y, start = keep_labels(truth, 4, 0), time.perf_counter()
        right = model.fit(X, y).transduction_ == truth
        seconds = time.perf_counter() - start
        rows.append([f"`{type(model).__name__}`", f"{n:,}", seconds, 100 * right.mean()])
    print_table(["Method", "Rows", "Seconds", "Accuracy"], rows)
