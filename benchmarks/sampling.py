"""What fitting on a sample of a pool in shards costs, and whether its audits still hold.

The sets are far smaller than the real sample, so all its sizes are scaled down together.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from common import keep_labels, print_table, vector_sets, write_shards

from fewlabel import Run
from fewlabel.shards import survey

SHARES, N_SPLITS, N_AUDITS, N_ANSWERS = (1, 1 / 2, 1 / 4, 1 / 10), 3, 10, 200


def sample_a_share(share, n_rows):
    survey.N_FITTED = int(share * n_rows)
    survey.N_RARE, survey.N_SET_ASIDE = survey.N_FITTED // 20, n_rows // 3


def run_with_labels(folder, truth, seed):
    run = Run(folder / f"run-{survey.N_FITTED}-{seed}", folder / "pool")
    answer(run, truth, np.flatnonzero(keep_labels(truth, 6, seed) != -1))
    return run


def answer(run, truth, names):
    run.give({str(name): f"c{truth[int(name)]}" for name in names})


def percent_right(result, truth):
    return 100 * np.mean((result.labels == np.char.add("c", truth.astype(str)))[~result.is_given])


table = []
for name, X, truth in vector_sets(__doc__):
    with tempfile.TemporaryDirectory() as scratch:
        folder, row = Path(scratch), [f"{name} ({len(X):,})"]
        os.environ["FEWLABEL_CACHE"] = str(folder / "cache")
        write_shards(folder / "pool", X, 4)
        for share in SHARES:
            sample_a_share(share, len(X))
            runs = (run_with_labels(folder, truth, seed) for seed in range(N_SPLITS))
            row.append(float(np.mean([percent_right(run.fit(), truth) for run in runs])))
        errors, n_held = [], 0
        for seed in range(N_SPLITS, N_SPLITS + N_AUDITS):
            run = run_with_labels(folder, truth, seed)
            answer(run, truth, run.ask(N_ANSWERS, "measure"))
            right, said = percent_right(result := run.fit(), truth), result.accuracy
            errors.append(100 * said.value - right)
            n_held += said.low <= right / 100 <= said.high
        table.append([*row, f"{n_held} of {N_AUDITS}", float(np.mean(errors))])
print_table(
    ["Set", "All", "Half", "A quarter", "A tenth", "Audits that held", "Their mean error"], table
)
