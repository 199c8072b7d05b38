import io
import pickle

import datasets
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import read_rows

from fewlabel import FewLabelClassifier, FewLabelError, embed, export, label, load, predict, save
from fewlabel.methods.manifold import geometry


@pytest.fixture(scope="module")
def result(example):
    return label(example.vectors, example.table)


def forms_of(path):
    picture = Image.open(path)
    turned, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90).save(turned, "PNG", exif=exif)
    pixels = np.asarray(picture)
    others = (
        Image.open(turned),
        np.asarray(picture.convert("RGB")),
        np.asarray(picture.convert("RGBA")),
    )
    return [str(path), path.read_bytes(), picture, pixels, turned.getvalue(), *others]


@pytest.mark.parametrize("n_forms", [7, 8], ids=["at once", "through the cache"])
def test_every_form_of_an_image_gets_the_answer_of_its_row(result, example, n_forms):
    chances = result.model.predict_proba(forms_of(example.paths[50])[:n_forms])
    assert_allclose(chances, np.tile(result.probabilities[50], (n_forms, 1)), atol=2e-3)


def test_one_frame_gets_label_confidence_and_flag(result, example):
    row = int(np.flatnonzero(result.flags == "unsure")[0])
    frame = np.asarray(Image.open(example.paths[row]))
    answer = result.model.answer(frame)
    assert (answer.label, answer.flag) == (result.predicted[row], "unsure")
    assert answer.confidence == pytest.approx(result.confidence[row], abs=2e-3)
    assert pickle.loads(pickle.dumps(result.model)).predict(frame).tolist() == [answer.label]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([np.zeros((3, 50, 50), np.uint8)], "channels last"),
        ([b"text"], "not an image"),
        (np.zeros((2, 5)), "rows of 768 numbers"),
        (np.full((2, 768), np.nan), "Row 0"),
    ],
)
def test_what_is_no_image_is_named(result, X, message):
    with pytest.raises(FewLabelError, match=message):
        result.model.predict(X)


def test_label_takes_paths_vectors_and_a_dataset(result, example, tmp_path):
    given = {row["file_name"]: row["label"] for row in read_rows(example.table)}
    codes = [int(given.get(path.name, -1)) for path in example.paths]
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=list("0123456789"))}
    columns = {"image": [{"bytes": path.read_bytes()} for path in example.paths], "label": codes}
    dataset = datasets.Dataset.from_dict(columns, datasets.Features(features))
    for images, labels in ((example.paths, given), (example.embedded, given), (dataset, None)):
        table = label(images, labels).to_pandas()
        assert table["label"].tolist() == result.labels.tolist()
        assert (table["source"] == "given").sum() == 60
    part = dataset.select(range(599, 0, -7))
    assert_array_equal(embed(part).vectors, example.embedded.vectors[599:0:-7])
    label(part, {0: "a", 1: "b"}, out=tmp_path)
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text()
    with pytest.raises(FewLabelError, match="lie in no folder"):
        export(tmp_path, "folders", tmp_path / "sorted")


def test_retuning_changes_no_saved_model(digits, tmp_path, monkeypatch):
    save(model := FewLabelClassifier().fit(digits.X, digits.y), tmp_path / "model")
    before = model.predict_proba(digits.X)
    monkeypatch.setattr(geometry, "REACH_PER_ROUND", (0.3, 0.3))
    assert (
        abs(FewLabelClassifier().fit(digits.X, digits.y).predict_proba(digits.X) - before).max()
        > 0.1
    )
    assert_array_equal(load(tmp_path / "model").predict_proba(digits.X), before)


def test_predict_takes_another_librarys_pipeline(example):
    vectors = example.embedded.vectors
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(
        vectors[:99], example.codes[:99]
    )
    assert_array_equal(
        predict(pipeline, example.vectors).predicted, pipeline.predict(vectors).astype(str)
    )
