"""Pools in Parquet files, whose names end in their true class."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from support import clusters


def write_pool(folder, sizes, n_files=4, noise=1.0, width=16):
    """Returns the names, vectors and classes, in the order of the files."""
    X, truth = clusters(sizes, noise, width=width)
    order = np.random.default_rng(0).permutation(len(X))
    X, truth = X[order].astype(np.float32), truth[order]
    names = np.array([f"site{n % 3}/{n:06}-{kind}" for n, kind in enumerate(truth)])
    for number, rows in enumerate(np.array_split(np.arange(len(X)), n_files)):
        write_shard(folder / f"{number:02}.parquet", names[rows], X[rows], camera=rows % 2)
    return names, X, truth


def write_shard(path, names, X, **others):
    path.parent.mkdir(parents=True, exist_ok=True)
    vectors = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])
    pq.write_table(pa.table({"file_name": list(names), "vector": vectors} | others), path)


def true_labels(names):
    return {str(name): f"kind {name[-1]}" for name in names}


def first_of_each_class(names, truth, n):
    return true_labels(name for kind in np.unique(truth) for name in names[truth == kind][:n])


def sample_few(monkeypatch, fitted=500, rare=50, set_aside=1000):
    monkeypatch.setattr("fewlabel.shards.survey.N_FITTED", fitted)
    monkeypatch.setattr("fewlabel.shards.survey.N_RARE", rare)
    monkeypatch.setattr("fewlabel.shards.survey.N_SET_ASIDE", set_aside)
