"""What several test files need."""

import csv
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewlabel.runs.open_run import open_run
from fewlabel.runs.source import Source

FEWLABEL = str(Path(sys.executable).with_name("fewlabel"))


def keep_labels(truth, per_class, seed=0):
    rng, y = np.random.default_rng(seed), np.full(len(truth), -1)
    for label in np.unique(truth):
        y[rng.choice(np.flatnonzero(truth == label), per_class, replace=False)] = label
    return y


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def copy_into(folder, paths):
    folder.mkdir(parents=True, exist_ok=True)
    return [Path(shutil.copy(path, folder)) for path in paths]


def run_command(*arguments, **options):
    command = [FEWLABEL, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def cached_vectors(cache):
    with closing(sqlite3.connect(cache / "vectors-1.sqlite", timeout=30)) as db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'vectors'").fetchone():
            return 0
        return db.execute("SELECT count(*) FROM vectors").fetchone()[0]


def estimator_checks(*estimators):
    failing = {"check_classifiers_classes": "-1 marks an unlabelled row, and is no class"}
    return parametrize_with_checks(list(estimators), expected_failed_checks=lambda _: failing)


def clusters(sizes, noise=1.0, seed=0, width=96):
    """Rows around a centre per class, on a shared offset as real vectors are, and their classes."""
    rng, truth = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    centres = 1 + rng.normal(size=(len(sizes), width))
    return centres[truth] + noise * rng.normal(size=(len(truth), width)), truth


def probe_answers(X, y):
    X = normalize(X)
    return LogisticRegression(alpha=0.01, max_iter=500).fit(X[y != -1], y[y != -1]).predict(X)


def imported(table, names, folder="photos", **options):
    """What a new run of these names holds after it was given the table."""
    digests = {name: f"{number:016x}" for number, name in enumerate(names)}
    with open_run(None, Source(Path(folder), names, known_digests=digests), {}) as run:
        [done] = run.give(table, **options)
    found = run.holdings.given()
    return SimpleNamespace(**vars(found), notes=done.warnings(), holdings=run.holdings)


def tagged(n, shares, noise=1.0, seed=0, width=96):
    """Rows to which each of their tags adds a direction, and those tags."""
    rng = np.random.default_rng(seed)
    Y = (rng.random((n, len(shares))) < shares).astype(int)
    return 1 + Y @ rng.normal(size=(len(shares), width)) + noise * rng.normal(size=(n, width)), Y
