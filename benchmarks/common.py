"""What the benchmarks share. Each takes files `NAME.npz` with vectors `X` and true classes `y`."""

import argparse
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize


def vector_sets(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", nargs="+", type=Path, metavar="NAME.npz")
    for path in parser.parse_args().files:
        with np.load(path) as stored:
            order = np.random.default_rng(0).permutation(len(stored["y"]))
            yield path.stem, normalize(stored["X"][order].astype(np.float32)), stored["y"][order]


def keep_labels(truth, per_class, seed):
    rng, y = np.random.default_rng(seed), np.full(len(truth), -1)
    for label, count in enumerate(np.broadcast_to(per_class, truth.max() + 1)):
        y[rng.choice(np.flatnonzero(truth == label), count, replace=False)] = label
    return y


def linear_probe(X, y):
    return LogisticRegression(alpha=0.01, max_iter=300).fit(X[y != -1], y[y != -1]).predict(X)


def print_table(header, rows):
    """As Markdown. Floats get one decimal."""
    for row in chain([header, ["---"] * len(header)], rows):
        cells = [f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row]
        print("| " + " | ".join(cells) + " |", flush=True)
    print()


def class_images(folder):
    """Shuffled paths and classes, from a subfolder per class."""
    paths = np.random.default_rng(0).permutation(np.array(sorted(folder.glob("*/*.jpg"))))
    return paths, np.unique([path.parent.name for path in paths], return_inverse=True)[1]


def blended(X, truth, n, rng):
    """`n` new vectors, each between two real ones of one class, and their classes."""
    by_class, sizes = np.argsort(truth, kind="stable"), np.bincount(truth)
    labels = rng.choice(truth, n)
    first, second = by_class[
        (np.cumsum(sizes) - sizes)[labels] + rng.integers(sizes[labels], size=(2, n))
    ]
    share = rng.random((n, 1), np.float32)
    return normalize(share * X[first] + (1 - share) * X[second]), labels


def measured(*arguments):
    """The seconds and the peak memory of one command."""
    # A process's peak starts from that of its parent, so a small one goes between.
    code = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command, start = [Path(sys.executable).with_name("fewlabel"), *arguments], time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-S", "-c", code, *command]))
    return f"{time.perf_counter() - start:.1f} s, {kilobytes / 1e6:.1f} GB"


def write_shards(folder, X, n_files):
    """Each row is named by its number."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(X)), n_files)):
        vectors = pa.FixedSizeListArray.from_arrays(X[rows].ravel(), X.shape[1])
        table = pa.table({"file_name": rows.astype(str), "vector": vectors})
        pq.write_table(table, folder / f"{number:04}.parquet", use_dictionary=False)
