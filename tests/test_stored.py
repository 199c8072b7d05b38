"""What users stored with a release opens whole in every later one.

The files under `stored/` are never made again. A new format adds a folder beside the old ones.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import read_rows

from fewlabel import export, label, load, predict
from fewlabel.files.given import GivenLabels
from fewlabel.review.answers import Answers

STORED = Path(__file__).with_name("stored") / "format-1"
KINDS = ["auto", "sthp", "raw-hp", "pipeline", "stream", "cospace"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_gives_the_answers_that_it_gave(kind):
    model, then = load(STORED / f"{kind}.safetensors"), np.load(STORED / "answers.npz")
    X = sorted(STORED.glob("images/*")) if kind == "cospace" else then["vectors"]
    rounding = 0.15 if kind == "cospace" else 0.005  # a network runs in bf16 on some machines
    assert_array_equal(model.predict(X).astype(str), then[f"{kind} labels"])
    assert_allclose(model.predict_proba(X), then[f"{kind} probabilities"], atol=rounding)
    if f"{kind} novelty" in then:
        assert_allclose(model.novelty(X), then[f"{kind} novelty"], atol=rounding, rtol=rounding)


def test_a_stream_goes_on():
    model, then = load(STORED / "stream.safetensors"), np.load(STORED / "answers.npz")
    model.partial_fit(then["vectors"], np.full(len(then["vectors"]), -1))
    assert_array_equal(model.n_prototypes_, then["stream prototypes"])


@pytest.mark.parametrize("source", ["images", "vectors.npz"])
def test_a_runs_model_labels_its_images_as_it_did(source):
    rows, result = read_rows(STORED / "run/labels.csv"), predict(STORED / "run", STORED / source)
    assert result.file_names == [row["file_name"] for row in rows]
    assert result.predicted.tolist() == [row["predicted"] for row in rows]
    assert_allclose(result.confidence, [float(row["confidence"]) for row in rows], atol=0.15)


def test_a_run_is_exported_and_given_back(stored):
    rows = read_rows(stored / "run/labels.csv")
    export(stored / "run", "folders", out := stored / "sorted", images=stored / "images")
    assert {p.name: p.parent.name for p in out.glob("*/*")} == {
        r["file_name"]: r["label"] for r in rows
    }
    label(stored / "vectors.npz", stored / "run/labels.csv", out=stored / "run")
    kept = ("file_name", "label", "source", "picked", "note")
    again = read_rows(stored / "run/labels.csv")
    assert [[row[k] for k in kept] for row in again] == [[row[k] for k in kept] for row in rows]


def test_the_pages_journal_replays(stored):
    answers = Answers(stored / "answers.jsonl", GivenLabels())
    assert answers.given.labels == {"000.png": "zero", "010.png": "zero", "001.png": "one"}
    assert answers.given.picked == {
        "000.png": "reviewed",
        "010.png": "reviewed",
        "001.png": "random",
    }
    assert answers.skipped == {"004.png"}
