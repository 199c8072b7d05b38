"""What learning the pool's shape from a sample costs: the same real rows with fewer anchors."""

import numpy as np
from common import keep_labels, print_table, vector_sets

from fewlabel import FewLabelClassifier
from fewlabel.methods.manifold import pool

SHARES, table = (1, 1 / 2, 1 / 4, 1 / 10), []
for name, X, truth in vector_sets(__doc__):
    ys, row = [keep_labels(truth, 6, seed) for seed in range(100, 103)], [name, f"{len(X):,}"]
    for share in SHARES:
        pool.MAX_ANCHORS = int(share * len(X))
        answers = [(FewLabelClassifier().fit(X, y).transduction_ == truth)[y == -1] for y in ys]
        row.append(100 * np.mean(answers))
    table.append(row)
print_table(["Set", "Rows", *(f"{share:.0%} as anchors" for share in SHARES)], table)
