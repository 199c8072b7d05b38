import json
import os
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import datasets
import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.datasets import load_sample_images
from sklearn.pipeline import make_pipeline
from support import copy_into, read_rows, write_rows
from torchvision.datasets import ImageFolder

from fewlabel import (
    FewLabelClassifier,
    FewLabelError,
    HPClassifier,
    ManifoldAdapter,
    STHPClassifier,
    embed,
    export,
    label,
    load,
    save,
)
from fewlabel.calibration.wrapper import Calibrated
from fewlabel.cli.app import main
from fewlabel.exports.folders import folder_name, is_as_written

CLASSES = {0: "../up", 1: "<b>&"}


@pytest.fixture
def run(example, tmp_path):
    """Two sites whose files have the same names, one of them a GIF."""
    labels, images = {}, tmp_path / "images"
    for digit, name in CLASSES.items():
        paths = copy_into(
            images / f"site {digit}", np.array(example.paths)[example.codes == digit][:12]
        )
        for n, path in enumerate(paths):
            path.rename(path.with_name(f"{n}.png"))
        labels |= {f"site {digit}/{n}.png": name for n in range(4)}
    Image.open(example.paths[0]).save(images / "moving.gif")
    label(images, labels, out=tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.parametrize("link", [[], ["--link"]])
def test_folders_load_in_torchvision_and_hugging_face(run, tmp_path, link):
    rows = read_rows(run / "labels.csv")
    next(row for row in rows if row["source"] == "predicted")["label"] = "edited"
    write_rows(run / "labels.csv", rows)
    out = tmp_path / "sorted"
    assert main(["export", str(run), "--to", "folders", *link, "--out", str(out)]) == 0
    assert sorted(os.listdir(tmp_path)) == ["images", "run", "sorted"]
    expected = sorted(row["label"] for row in rows)
    loaded = ImageFolder(out)
    assert sorted(unquote(loaded.classes[target]) for _, target in loaded) == expected
    table = datasets.load_dataset("imagefolder", data_dir=out, cache_dir=tmp_path / "hf")["train"]
    assert sorted(row["label"] for row in table if row["image"].size) == expected
    assert is_as_written(out)
    with pytest.raises(FewLabelError, match="exists"):
        export(run, "folders", out)


def test_names_of_splits_hide_no_image_from_hugging_face(example, tmp_path):
    images, classes = tmp_path / "images", ["train", "eval", "a%test", "trainer"]
    names = ["test/a.png", "2val.png", "x/dev-1/b.png", "my_testing.png", "my_testin%67.png"]
    names += ["validation.gif", "evaluation 2/valid.png", "training.png", "contest.png"]
    for name, path in zip(names, example.paths, strict=False):
        (images / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(path).save(images / name)
    (images / "broken.png").write_text("no picture")
    labels = dict(zip(names, [*classes, "eval"], strict=False)) | {"broken.png": "train"}
    label(images, labels, out=tmp_path / "run", class_folders=False)
    [out] = export(tmp_path / "run", "folders", tmp_path / "test")
    [table] = datasets.load_dataset("imagefolder", data_dir=out, cache_dir=tmp_path / "hf").values()
    assert sorted(row["original"] for row in table if row["image"].size) == sorted(names)
    loaded = ImageFolder(out)
    assert len(list(loaded)) == len(names)
    assert sorted(map(unquote, loaded.classes)) == sorted(classes)
    assert (out / "trainer/my_testin%67_.png").exists()
    assert is_as_written(out)
    (out / "trainer/mine.txt").touch()
    assert not is_as_written(out)


def test_a_threshold_leaves_out_predictions_only(example, tmp_path):
    label(example.vectors, example.table, out=(run := tmp_path / "run"))
    rows = read_rows(run / "labels.csv")
    export(run, "folders", tmp_path / "out", min_confidence=0.9, images=example.images, link=True)
    kept = [row for row in rows if row["source"] == "given" or float(row["confidence"]) >= 0.9]
    assert len((tmp_path / "out/metadata.jsonl").read_text().splitlines()) == len(kept) < len(rows)


@given(*[st.text(st.sampled_from("./\\%2E: \0nulé"), min_size=1, max_size=300)] * 2)
def test_a_class_is_always_one_folder_of_its_own(a, b):
    name = folder_name(a)
    assert Path("out", name).resolve().parent == Path("out").resolve()
    assert len(name.encode()) < 255
    assert (name == folder_name(b)) == (a == b)


def test_label_studio_tasks_come_back_with_only_the_given_labels(run, tmp_path):
    tasks, config = export(run, "label-studio", tmp_path / "studio")
    view = ElementTree.parse(config)
    assert [choice.get("value") for choice in view.iter("Choice")] == sorted(CLASSES.values())
    [prediction] = json.loads(tasks.read_text())[0]["predictions"]
    assert prediction["result"][0]["from_name"] == view.find("Choices").get("name")
    given = {
        r["file_name"]: r["label"] for r in read_rows(run / "labels.csv") if r["source"] == "given"
    }
    assert label(tmp_path / "images", tasks).given.labels == given


def photographs(n, seed):
    """Crops of two photographs, which are as unlike digits as can be."""
    rng, pictures = np.random.default_rng(seed), load_sample_images().images
    corners = rng.integers(200, size=(n, 2))
    return [pictures[i % 2][y : y + 224, x : x + 224] for i, (y, x) in enumerate(corners)]


def test_onnx_agrees_with_predict_on_its_8_bit_vectors(example, tmp_path):
    label(example.vectors, example.table, out=tmp_path / "run")
    [path] = export(tmp_path / "run", "onnx", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(path)
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    size, model = metadata["preprocessing"]["size"], load(tmp_path / "run")
    digits = [Image.open(p).convert("RGB").resize((size, size)) for p in example.paths[:12]]
    pixels = np.stack([*digits, *photographs(2, 0)])
    probabilities, novelty, novel, unsure = session.run(None, {"pixels": pixels})
    expected = model.assess(pixels)
    assert metadata["classes"] == model.classes
    exact = model.assess(embed(pixels, exact=True))
    assert abs(probabilities - exact.probabilities).max() < 0.01
    assert novelty == pytest.approx(exact.novelty, abs=0.02)
    gaps = abs(probabilities - expected.probabilities).max(axis=1)
    # Digits differ so little to this network that rounding moves them far. With 7-bit weights these
    # four were measured at up to 0.04, 0.39, 0.16 and 0.86.
    drift = abs(novelty - expected.novelty) / np.maximum(expected.novelty, 0.5)
    assert gaps.mean() < 0.07
    assert gaps.max() < 0.5
    assert drift.mean() < 0.2
    assert drift.max() < 1
    assert novel[12:].all()
    clear = (expected.novelty < 0.6) | (expected.novelty > 3)
    assert_array_equal(novel[clear], (expected.flags == "novel")[clear])
    assert_array_equal(unsure, probabilities.max(axis=1) < 0.7)


def test_another_backbone_exports_through_torch(example, tmp_path):
    model = label(
        example.paths[:12], {"000.png": 0, "001.png": 1}, backbone="resnet18", exact=True
    ).model
    save(model, tmp_path / "model")
    [path] = export(tmp_path / "model", "onnx", tmp_path / "model.onnx")
    assert b"site-packages" not in path.read_bytes()
    pixels = np.stack(photographs(3, 1))
    _, novelty, *_ = onnxruntime.InferenceSession(path).run(None, {"pixels": pixels})
    assert novelty == pytest.approx(model.novelty(pixels), rel=0.01)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(ManifoldAdapter(), STHPClassifier()),
        Calibrated(STHPClassifier(), ManifoldAdapter()),
        Calibrated(HPClassifier()),
        FewLabelClassifier(),
    ],
    ids=["pipeline", "sthp", "raw hp", "auto"],
)
def test_a_model_of_ones_own_vectors_exports_from_vectors(estimator, digits, tmp_path):
    X, y = digits.X.astype(np.float32), np.where(digits.y == -1, -1, digits.y + 10)
    save(estimator.fit(X[:900], y[:900]), tmp_path / "model")
    [path] = export(tmp_path / "model", "onnx", tmp_path / "model.onnx")
    probabilities, *_ = onnxruntime.InferenceSession(path).run(None, {"vectors": X[900:]})
    assert abs(probabilities - estimator.predict_proba(X[900:])).max() < 0.01
