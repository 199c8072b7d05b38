import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import copy_into, read_rows, run_command

from fewlabel import embed, label, load
from fewlabel.cli.app import main


def fewlabel(*arguments):
    return main([str(argument) for argument in arguments])


def test_label_then_predict(example, tmp_path, capsys):
    run = tmp_path / "run"
    assert fewlabel("label", example.images, "--labels", example.table, "--out", run) == 0
    assert "60 labelled, in 10 classes, and 540 not" in capsys.readouterr().out
    rows = read_rows(run / "labels.csv")
    assert [row["file_name"] for row in rows] == sorted(example.truth)
    given = {row["file_name"]: row["label"] for row in rows if row["source"] == "given"}
    assert given == {row["file_name"]: row["label"] for row in read_rows(example.table)}
    assert np.mean([row["label"] == example.truth[row["file_name"]] for row in rows]) > 0.65
    assert json.loads((run / "summary.json").read_text())["images"] == str(example.images)
    with np.load(run / "scores.npz") as scores:
        best = scores["classes"][scores["probabilities"].argmax(axis=1)]
    assert best.tolist() == [row["predicted"] for row in rows]

    model = run / "model.safetensors"
    assert example.images.name.encode() not in model.read_bytes()
    assert fewlabel("predict", model, example.images, "--out", tmp_path / "new") == 0
    again = [row["label"] for row in read_rows(tmp_path / "new/labels.csv")]
    assert np.mean(best == again) > 0.9
    assert load(model).predict(example.paths[:20]).tolist() == again[:20]


def test_a_vectors_file_stands_for_the_folder(example, tmp_path):
    assert fewlabel("embed", example.images, "--out", tmp_path / "v.npz") == 0
    for name, images in (("a", example.images), ("b", tmp_path / "v.npz")):
        assert fewlabel("label", images, "--labels", example.table, "--out", tmp_path / name) == 0
    assert read_rows(tmp_path / "a/labels.csv") == read_rows(tmp_path / "b/labels.csv")


def test_predict_refuses_vectors_made_another_way(example, tmp_path, capsys):
    fewlabel("label", example.vectors, "--labels", example.table, "--out", tmp_path / "run")
    embed(example.paths[:2], value_range=(0, 4095)).save(tmp_path / "other.npz")
    assert fewlabel("predict", tmp_path / "run", tmp_path / "other.npz", "-o", tmp_path / "x") == 2
    assert "value_range (0.0, 4095.0), not None" in capsys.readouterr().err


def test_class_folders_give_labels_and_a_broken_file_is_listed(example, tmp_path, capsys):
    images = tmp_path / "images"
    for name, digit in (("zero", 0), ("one", 1)):
        paths = np.array(example.paths)[example.codes == digit]
        copy_into(images / name, paths[:4])
        copy_into(images / "unlabelled", paths[4:20])
    (images / "one/broken.png").touch()
    assert fewlabel("label", images, "--out", tmp_path / "run") == 0
    assert "Cannot read 1 labelled image (one/broken.png)" in capsys.readouterr().err
    assert read_rows(tmp_path / "run/skipped.csv") == [
        {"file_name": "one/broken.png", "reason": "the file is empty"}
    ]
    labels = {row["file_name"]: row["label"] for row in read_rows(tmp_path / "run/labels.csv")}
    assert labels.pop("one/broken.png") == "one"
    right = [example.truth[n[-7:]] == {"zero": "0", "one": "1"}[c] for n, c in labels.items()]
    assert len(right) == 40
    assert sum(right) >= 38


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("label nowhere --out run", "nowhere does not exist"),
        ("label . --out run", "holds no images"),
        ("label {images} --out run", "No image has a label"),
        ("label {images} --labels none.csv --out run", "none.csv does not exist"),
        ("label {images} --labels {table} --out {images}/run", "only read"),
        ("label {images} --labels {table} --out {table}", "is a file, not a folder"),
        ("label {images} --labels {table}", "required: -o/--out"),
        ("label {images} --labels {table} --out run --method best", "invalid choice"),
        ("label {images} --labels {table} --out run --backbone resnet5", "Did you mean"),
        ("label {images} --labels {table} --out run --weights none", "does not exist"),
        ("label {images} --labels {table} --out run --range 9 1", "LOW below HIGH"),
        ("label {table} --out run", "not a whole .npz"),
        ("predict {table} {images} --out run", "is no model"),
        ("embed {images} --out .", "is a folder"),
        ("label {vectors} --labels {table} --out run --ray auto", "already holds vectors"),
        ("export run --to onnx --link --out a.onnx", "--link goes with"),
        ("export run --to onnx --min-confidence 0.9 --out a.onnx", "does not apply"),
        ("lable", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line(example, tmp_path, monkeypatch, capsys, command, cause):
    monkeypatch.chdir(tmp_path)
    assert main([word.format(**vars(example)) for word in command.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_demo_runs(example, tmp_path):
    done = run_command("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(read_rows(tmp_path / "fewlabel-demo/run/labels.csv")) == 600


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from fewlabel.cli.app import main; main([])", "numpy"),
        ("fewlabel.STHPClassifier().fit([[0, 1], [1, 0]], [0, 1])", "torch"),
        ("fewlabel.label(*sys.argv[1:]); assert 'sklearn' not in sys.modules", "torch"),
    ],
)
def test_quick_paths_import_nothing_heavy(example, code, absent):
    script = f"import sys, fewlabel; {code}; assert {absent!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", script, example.images, example.table], check=True)


def test_help_leaves_seldom_needed_options_to_help_all(capsys):
    for option, shows_all in (("--help", False), ("--help-all", True)):
        with pytest.raises(SystemExit):
            main(["label", option])
        shown = capsys.readouterr().out
        assert "--labels" in shown
        assert ("--trained-share" in shown) == shows_all


def test_predicting_imports_no_fitting_code(example, tmp_path):
    label(example.vectors, example.table, out=tmp_path, method="sthp")
    old_run = Path(__file__).parents[1] / "stored/format-1/run"
    script = """import sys, fewlabel
for run in sys.argv[2:]:
    fewlabel.load(run).answer(sys.argv[1])
assert not {"scipy", "numba"} & set(sys.modules)
fewlabel.predict(run, sys.argv[1:2])
heavy = "sklearn", "jinja2", "torch", "fewlabel.methods."
print([name for name in sys.modules if name.startswith(heavy)])"""
    command = [sys.executable, "-c", script, example.paths[0], tmp_path, old_run]
    assert subprocess.check_output(command, text=True).strip() == "['fewlabel.methods.names']"
