"""Seconds and peak memory of each command on a vectors file, at 100,000 rows and at a million."""

import os
import tempfile
from pathlib import Path

import numpy as np
from common import blended, keep_labels, measured, print_table, vector_sets

for _, X, truth in vector_sets(__doc__):
    table, rng = [], np.random.default_rng(0)
    for n in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            vectors = np.lib.format.open_memmap("all.npy", "w+", np.float16, (n, X.shape[1]))
            classes = np.empty(n, int)
            for start in range(0, n, 10_000):
                vectors[start : start + 10_000], classes[start : start + 10_000] = blended(
                    X, truth, 10_000, rng
                )
            np.savez(
                "pool.npz",
                file_name=[f"{i // 1000}/{i % 1000}.jpg" for i in range(n)],
                vectors=vectors,
            )
            del vectors
            given = np.flatnonzero(keep_labels(classes, 6, 0) != -1)
            Path("given.csv").write_text(
                "".join(f"{i // 1000}/{i % 1000}.jpg,c{classes[i]}\n" for i in given)
            )
            row = [f"{n:,}", measured("label", "pool.npz", "--labels", "given.csv", "-o", "run")]
            row.append(measured("suggest", "pool.npz", "--labels", "run", "-o", "next.csv"))
            row.append(measured("predict", "run", "pool.npz", "-o", "new"))
            right = np.load("run/scores.npz")["probabilities"].argmax(axis=1) == classes
            table.append([*row, 100 * right.mean()])
            os.chdir("..")
    print_table(["Rows", "`label`", "`suggest`", "`predict`", "Accuracy"], table)
