import os
import shutil
import sqlite3
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from pages import chromium
from sklearn.datasets import load_digits
from support import keep_labels

from fewlabel import embed
from fewlabel.embedding.libraries import import_hub
from fewlabel.runs.demo import write_example

# Before any test imports a library that reads them.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    AWS_EC2_METADATA_DISABLED="true",
    HF_DATASETS_OFFLINE="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
)
import_hub()  # as the product does before timm downloads anything

# These send signals, set resource limits and make pipes, links or names that Windows has not.
if os.name == "nt":
    collect_ignore = ["cli/test_faults.py", "embedding/test_cluster.py", "files/test_folders.py"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory, worker_id):
    """One for all of pytest-xdist's workers, whose own folders share a parent."""
    root = tmp_path_factory.getbasetemp()
    own = (root if worker_id == "master" else root.parent) / "cache"
    (folder := Path(os.environ.get("FEWLABEL_TEST_CACHE", own))).mkdir(exist_ok=True)
    os.environ["FEWLABEL_CACHE"] = str(folder)
    return folder


@pytest.fixture(scope="session")
def use_new_cache(shared_cache, example):
    return partial(_use_new_cache, shared_cache)


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch, use_new_cache):
    return use_new_cache(tmp_path / "cache", monkeypatch)


def _use_new_cache(shared_cache, folder, monkeypatch):
    """A cache with no vectors. It borrows the converted network, which takes seconds to make."""
    folder.mkdir()
    shutil.copytree(shared_cache / "networks", folder / "networks", copy_function=os.link)
    with sqlite3.connect(folder / "vectors-1.sqlite") as db:
        db.execute("ATTACH ? AS shared", [str(shared_cache / "vectors-1.sqlite")])
        db.execute("CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT)")
        db.execute("INSERT INTO facts SELECT * FROM shared.facts")
    db.close()
    monkeypatch.setenv("FEWLABEL_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def digits():
    X, truth = load_digits(return_X_y=True)
    return SimpleNamespace(X=X, truth=truth, y=keep_labels(truth, 5))


@pytest.fixture(scope="session")
def example(tmp_path_factory, shared_cache):
    """The demo's folder of images and table of labels, already embedded."""
    root = tmp_path_factory.mktemp("example")
    truth = write_example(root / "images", root / "given.csv")
    with FileLock(shared_cache / "example.lock"):  # the second worker then finds it cached
        embedded = embed(root / "images")
    embedded.save(root / "vectors.npz")
    return SimpleNamespace(
        images=root / "images",
        table=root / "given.csv",
        vectors=root / "vectors.npz",
        paths=[root / "images" / name for name in embedded.file_names],
        embedded=embedded,
        truth=truth,
        codes=np.array([int(truth[name]) for name in embedded.file_names]),
    )


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A laptop's window. A script error fails the test."""
    context, errors = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.on("weberror", lambda error: errors.append(error.error))
    yield context.new_page()
    context.close()
    assert not errors
