"""What users stored with a release opens whole in every later one.

The files under `stored/` are never made again. A new format adds a folder beside the old ones.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import read_rows, write_rows

from fewlabel import Run, export, label, load, predict
from fewlabel.files.vectors import Embeddings
from fewlabel.runs.open_run import open_run

STORED = Path(__file__).with_name("stored") / "format-1"
FORMAT_2 = STORED.with_name("format-2")
KINDS = ["auto", "sthp", "raw-hp", "pipeline", "stream", "cospace"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_gives_the_answers_that_it_gave(kind):
    model, then = load(STORED / f"{kind}.safetensors"), np.load(STORED / "answers.npz")
    X = sorted(STORED.glob("images/*")) if kind == "cospace" else then["vectors"]
    assert_array_equal(model.predict(X).astype(str), then[f"{kind} labels"])
    assert_allclose(model.predict_proba(X), then[f"{kind} probabilities"], atol=0.005)
    if f"{kind} novelty" in then:
        assert_allclose(model.novelty(X), then[f"{kind} novelty"], atol=0.005, rtol=0.005)


def test_a_stream_goes_on():
    model, then = load(STORED / "stream.safetensors"), np.load(STORED / "answers.npz")
    model.partial_fit(then["vectors"], np.full(len(then["vectors"]), -1))
    assert_array_equal(model.n_prototypes_, then["stream prototypes"])


@pytest.mark.parametrize("source", ["images", "vectors.npz"])
def test_a_runs_model_labels_its_images_as_it_did(source):
    rows, result = read_rows(STORED / "run/labels.csv"), predict(STORED / "run", STORED / source)
    assert result.file_names == [row["file_name"] for row in rows]
    assert result.predicted.tolist() == [row["predicted"] for row in rows]
    if source == "images":  # each kind of processor rounds its 8-bit products in its own way
        cosines = (result.vectors * np.load(STORED / "vectors.npz")["vectors"]).sum(axis=1)
        assert cosines.min() > 0.97  # 7-bit weights give 0.979
    else:
        assert_allclose(result.confidence, [float(row["confidence"]) for row in rows], atol=0.001)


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


def given_after_a_fit(stored, *tables):
    return label(stored / "images", list(tables), out=stored / "run").given


def test_the_pages_journal_replays(stored):
    (run := stored / "sitting").mkdir()
    shutil.copy(stored / "answers.jsonl", run)
    with open_run(run, stored / "images", {}) as opened:
        given, skipped = opened.holdings.given(), opened.holdings.ledger.skipped
    assert given.labels == {"000.png": "zero", "010.png": "zero", "001.png": "one"}
    assert given.picked == {"000.png": "reviewed", "010.png": "reviewed", "001.png": "random"}
    assert skipped.keys() == {"004.png"}
    # That sitting began from a table, which its command gives again.
    (first := stored / "first.csv").write_text("001.png,four\n020.png,nought\n")
    assert label(stored / "images", first, out=run).given.labels == given.labels | {
        "020.png": "zero"
    }


def test_hand_edits_and_unfinished_answers_come_along(stored):
    rows = read_rows(table := stored / "run/labels.csv")
    before = {row["file_name"]: row["label"] for row in rows if row["source"] == "given"}
    (first := stored / "first.csv").write_text("".join(f"{n},{c}\n" for n, c in before.items()))
    rows[2]["label"], rows[3]["label"], rows[12]["label"] = "one", "", "seven"
    rows[13]["source"] = "given"
    write_rows(table, rows)
    (stored / "run/answers.jsonl").write_text(
        '{"label": "x", "names": ["070.png"], "picked": null}\n'
    )
    expected = before | {"004.png": "one", "042.png": "seven", "047.png": "one", "070.png": "x"}
    del expected["010.png"]
    assert Run(stored / "run", stored / "images").labels == expected
    given = given_after_a_fit(stored, first)
    assert given.labels == expected
    assert given.picked["047.png"] == "reviewed"


def test_a_class_renamed_by_hand_promotes_nothing(stored):
    rows = read_rows(table := stored / "run/labels.csv")
    write_rows(table, rows := [row | {"label": row["label"].replace("one", "1")} for row in rows])
    export(stored / "run", "folders", out := stored / "sorted", images=stored / "images")
    assert len(list(out.glob("1/*"))) == 7
    expected = {row["file_name"]: row["label"] for row in rows if row["source"] == "given"}
    assert given_after_a_fit(stored).labels == expected


@pytest.mark.parametrize(
    ("kind", "method", "adapt"), [("sthp", "sthp", True), ("raw-hp", "hp", False)]
)
def test_a_run_keeps_its_method(stored, kind, method, adapt):
    shutil.copy(stored / f"{kind}.safetensors", stored / "run/model.safetensors")
    summary = stored / "run/summary.json"
    summary.write_text(summary.read_text().replace('"auto"', f'"{method}"'))
    settings = Run(stored / "run", stored / "images").settings
    assert (settings.method, settings.adapt) == (method, adapt)


@pytest.mark.parametrize("kind", ["auto", "one-class", "fine", "run/model"])
def test_a_model_of_format_2_gives_the_answers_that_it_gave(kind):
    model, then = load(FORMAT_2 / f"{kind}.safetensors"), np.load(FORMAT_2 / "answers.npz")
    vectors, probabilities, novelty = (
        then[f"{kind.replace('/', '-')} {part}"] for part in ("vectors", "probabilities", "novelty")
    )
    now = model.assess(Embeddings(["a", "b", "c"], vectors, recipe=model.recipe))
    assert_allclose(now.probabilities, probabilities, atol=0.005)
    assert_allclose(now.novelty, novelty, atol=0.005, rtol=0.005)


def test_a_run_of_format_2_holds_all_that_it_was_told(tmp_path):
    """A table, a renaming, a correction, an undone answer, a move and a deletion."""
    project = shutil.copytree(FORMAT_2, tmp_path / "project")
    expected = dict.fromkeys(["000.png", "moved.png", "020.png"], "zero") | {"001.png": "seven"}
    expected |= dict.fromkeys(["011.png", "021.png"], "one")
    expected |= dict.fromkeys(["004.png", "014.png", "024.png"], "four")
    tables = [project / "first.csv", project / "earlier.csv"]
    result = label(project / "images", tables, out=project / "run")
    assert result.given.labels == expected
    assert (result.summary["method"], "seven" in result.classes) == ("sthp", True)
    assert read_rows(project / "run/labels.csv")[0]["note"] == "é"


@pytest.mark.parametrize("name", ["audited", "tagged", "worded", "sharded"])
def test_a_run_of_format_2_keeps_its_settings_labels_answers_and_counts(name, tmp_path):
    """With an audit and clearing; with tags; with words; and on a pool in shards."""
    folder = shutil.copytree(FORMAT_2 / "kinds", tmp_path / "kinds")
    then, run = json.loads((folder / "answers.json").read_text())[name], Run(folder / name)
    assert run.labels == then["labels"]
    assert {key: getattr(run.settings, key) for key in then["settings"]} == then["settings"]
    probabilities = load(folder / name).predict_proba(np.array(then["vectors"]))
    assert_allclose(probabilities, then["probabilities"], atol=0.005)
    counts = run.counts()["all"]
    assert_allclose([[c.value, c.low, c.high] for c in counts.values()], then["counts"], atol=0.5)
    assert {count.measured for count in counts.values()} == {then["measured"]}
