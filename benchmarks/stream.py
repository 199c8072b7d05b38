"""STHP on a stream of a million rows in chunks of 100: its rate, its memory and its accuracy."""

import resource
import time

import numpy as np
from common import blended, keep_labels, print_table, vector_sets

from fewlabel import STHPClassifier

for name, X, truth in vector_sets(__doc__):
    y, rng, rows = keep_labels(truth, 6, seed=100), np.random.default_rng(0), []
    model, seconds = STHPClassifier(max_prototypes=2000).fit(X[y != -1], y[y != -1]), 0.0
    for done in range(10_000, 1_000_001, 10_000):
        chunks = np.split(blended(X, truth, 10_000, rng)[0], 100)
        start = time.perf_counter()
        for chunk in chunks:
            model.partial_fit(chunk, np.full(100, -1))
        seconds += time.perf_counter() - start
        if done in (10_000, 100_000, 1_000_000):
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
            rows.append(
                [name, f"{done:,}", round(done / seconds), megabytes, 100 * model.score(X, truth)]
            )
    print_table(["Set", "Rows", "Rows per second", "Peak MB", "Accuracy on the real rows"], rows)
