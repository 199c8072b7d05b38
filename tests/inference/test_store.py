import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sklearn.linear_model import LogisticRegression

import fewlabel
from fewlabel import FewLabelError, STHPClassifier, load, save
from fewlabel.inference.store import _checksum


@pytest.fixture
def saved(digits, tmp_path):
    save(STHPClassifier().fit(digits.X, digits.y), path := tmp_path / "model.safetensors")
    return path


def rewrite(path, change):
    with safe_open(path, "numpy") as stored:
        header = json.loads(stored.metadata()["fewlabel"])
    tensors = load_file(path)
    header |= change(header)
    header["checksum"] = _checksum(header["model"], tensors)
    save_file(tensors, path, {"fewlabel": json.dumps(header)})


@pytest.mark.parametrize("kind", ["HPClassifier", "STHPClassifier", "FewLabelClassifier"])
def test_a_loaded_estimator_gives_the_same_answers(digits, tmp_path, kind):
    X = pd.DataFrame(np.asfortranarray(digits.X)).add_prefix("pixel ")
    model = getattr(fewlabel, kind)().fit(X, [None if c == -1 else f"é{c}" for c in digits.y])
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_loaded_model_goes_on_learning(digits, saved):
    models = load(saved), STHPClassifier().fit(digits.X, digits.y)
    scores = [
        m.partial_fit(digits.X[:99], digits.truth[:99]).class_scores(digits.X) for m in models
    ]
    assert_array_equal(*scores)


def test_a_foreign_estimator_is_refused(digits, tmp_path):
    with pytest.raises(FewLabelError, match="Cannot save a LogisticRegression"):
        save(LogisticRegression().fit([[0], [1]], [0, 1]), tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:],
        lambda data: pickle.dumps({"a": 1}),
    ],
)
def test_a_damaged_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(FewLabelError, match="damaged"):
        load(saved)


def test_another_programs_safetensors_are_refused(saved):
    save_file({"weight": np.ones(3)}, saved)
    with pytest.raises(FewLabelError, match="no fewlabel model"):
        load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, lambda header: {"version": 99})
    with pytest.raises(FewLabelError, match=r"version 99.*Upgrade"):
        load(saved)


@pytest.mark.parametrize(("old", "new"), [("STHPClassifier", "Popen"), ("undecided_", "predict")])
def test_a_file_names_only_known_types_and_attributes(saved, old, new):
    rewrite(saved, lambda header: {"model": header["model"].replace(old, new)})
    with pytest.raises(FewLabelError, match=new):
        load(saved)
