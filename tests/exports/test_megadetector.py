import json

import numpy as np
import pytest
from PIL import Image
from support import read_rows

from fewlabel import FewLabelError, export, label
from fewlabel.cli.app import main
from fewlabel.exports.boxes import box_around_peak
from fewlabel.runs.open_run import open_run


def exported(run, out, **options):
    """The results, and their detections by file."""
    results = json.loads(export(run, "megadetector", out, **options)[0].read_text())
    return results, {image["file"]: image["detections"] for image in results["images"]}


def test_each_subject_is_one_detection_and_only_given_labels_are_certain(survey, tmp_path):
    results, found = exported(survey, tmp_path / "md.json")
    rows, scores = read_rows(survey / "labels.csv"), np.load(survey / "scores.npz")
    of_empty = scores["probabilities"][:, scores["classes"].tolist().index("empty")]
    assert list(found) == [row["file_name"] for row in rows]
    for row, chance in zip(rows, of_empty, strict=True):
        assert len(found[row["file_name"]]) == (row["label"] != "empty")
        for one in found[row["file_name"]]:
            [(number, confidence)] = one["classifications"]
            assert results["classification_categories"][number] == row["label"]
            category = results["detection_categories"][one["category"]]
            assert category == ("person" if row["label"] == "person" else "animal")
            if row["source"] == "given":
                assert one["conf"] == confidence == 1
            else:
                assert max(one["conf"], confidence) < 1
                assert confidence == pytest.approx(float(row["confidence"]), abs=0.0011)
                assert one["conf"] == pytest.approx(1 - chance, abs=0.0011)


def test_the_empty_class_is_told_and_can_be_chosen(survey, tmp_path, capsys):
    with open_run(survey, None, {}) as opened:
        opened.holdings.ledger.rename("empty", "leer")
    assert main(["export", str(survey), "--to", "megadetector", "-o", f"{tmp_path}/a.json"]) == 0
    assert "--empty" in "".join(capsys.readouterr())
    assert all(one["detections"] for one in json.loads((tmp_path / "a.json").read_text())["images"])
    assert exported(survey, tmp_path / "b.json", empty="Leer")[1]["south/00.jpg"] == []
    with pytest.raises(FewLabelError, match="no class"):
        export(survey, "megadetector", tmp_path / "c.json", empty="empty")


def test_the_class_that_is_cleared_is_empty_unless_it_is_a_species(photos, fill_in, tmp_path):
    labels = {f"{digit}{n}.jpg": "ab"[digit] for digit in (0, 1) for n in range(3)}
    label(photos, labels, out=(run := tmp_path / "run"), clear="a")
    assert exported(run, tmp_path / "1.json")[1]["south/00.jpg"] == []
    assert exported(run, tmp_path / "2.json", empty="")[1]["south/00.jpg"]
    fill_in(run, {"south/00.jpg": {"scientific name": "Bos taurus"}})
    assert exported(run, tmp_path / "3.json")[1]["south/00.jpg"]


def test_a_box_holds_the_hottest_region_alone():
    heat = np.zeros((10, 20))
    heat[2:5, 10:18], heat[3, 11], heat[8:, :2] = 0.8, 1, 0.9
    assert box_around_peak(heat) == (0.5, 0.2, 0.4, 0.3)
    assert box_around_peak(np.ones((3, 3))) == (0, 0, 1, 1)


def test_with_one_class_the_odd_image_has_a_box_on_what_is_odd(tmp_path):
    rng, images = np.random.default_rng(0), tmp_path / "images"
    images.mkdir()
    for n in range(9):
        pixels = rng.integers(110, 140, (224, 336, 3), np.uint8)
        if n == 8:
            pixels[28:84, 224:294] = 255, 0, 0
        Image.fromarray(pixels).save(images / f"{n}.png")
    label(images, {f"{n}.png": "good" for n in range(6)}, out=tmp_path / "run", detail="fine")
    found = exported(tmp_path / "run", tmp_path / "md.json")[1]
    assert found["0.png"] == []
    [one] = found["8.png"]
    left, top, width, height = one["bbox"]
    assert 224 < (left + width / 2) * 336 < 294
    assert 28 < (top + height / 2) * 224 < 84
    assert width * height < 0.3
    assert 0.5 < one["conf"] < 1


def test_megadetectors_own_validator_finds_nothing(in_readers, survey, photos, tmp_path):
    export(survey, "megadetector", tmp_path / "md.json")
    code = f"""
from megadetector.postprocessing import validate_batch_results as v
options = v.ValidateBatchResultsOptions()
options.check_image_existence, options.relative_path_base = True, {str(photos)!r}
found = v.validate_batch_results("md.json", options)["validation_results"]
print(found["errors"], found["warnings"])
"""
    assert in_readers(code, tmp_path) == "[] []"
