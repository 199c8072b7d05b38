"""What holds for each of the formats of other tools."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pyarrow import parquet
from support import read_rows

from fewlabel import FewLabelError, export, label, predict

STORED = Path(__file__).parents[1] / "stored"
OUTS = {"parquet": "out.parquet", "megadetector": "out.json", "camtrap-dp": "dp", "xmp": "xmp"}


@pytest.fixture(params=OUTS)
def names_exported(request, fill_in, tmp_path):
    """Exports a run, and gives the files that the export speaks of."""
    form, out = request.param, tmp_path / OUTS[request.param]

    def names(run, **options):
        facts = {"deploymentID": "a", "timestamp": "2026-05-01T10:00:00Z"}
        fill_in(run, {row["file_name"]: facts for row in read_rows(run / "labels.csv")})
        export(run, form, out, **options)
        with pytest.raises(FewLabelError, match="exists"):
            export(run, form, out, **options)
        if form == "parquet":
            return set(parquet.read_table(out)["file_name"].to_pylist())
        if form == "megadetector":
            return {image["file"] for image in json.loads(out.read_text())["images"]}
        if form == "camtrap-dp":
            return {row["filePath"] for row in read_rows(out / "media.csv")}
        return {path.relative_to(out).as_posix()[:-4] for path in out.rglob("*.xmp")}

    return names


def names_in(run):
    return {row["file_name"] for row in read_rows(run / "labels.csv")}


def test_unsure_and_cleared_predictions_are_left_out(names_exported, survey):
    rows, scores = read_rows(survey / "labels.csv"), dict(np.load(survey / "scores.npz"))
    limit = np.median([float(row["confidence"]) for row in rows if row["source"] != "given"])
    cleared = [row["source"] != "given" and "north" in row["file_name"] for row in rows]
    np.savez(survey / "scores.npz", **scores, cleared=cleared)
    assert names_exported(survey, min_confidence=limit, without_cleared=True) == {
        row["file_name"]
        for row, is_cleared in zip(rows, cleared, strict=True)
        if row["source"] == "given" or (float(row["confidence"]) >= limit and not is_cleared)
    }


def test_a_run_of_predict(names_exported, survey, photos, tmp_path):
    predict(survey, photos / "north", out=(run := tmp_path / "later"))
    assert names_exported(run) == names_in(run)


def test_a_run_with_one_class(names_exported, photos, tmp_path):
    label(photos / "south", {f"0{n}.jpg": "good" for n in (0, 2, 4)}, out=(run := tmp_path / "run"))
    assert names_exported(run) == names_in(run)


def test_a_run_of_format_1(names_exported, tmp_path):
    stored = shutil.copytree(STORED / "format-1", tmp_path / "stored")
    assert names_exported(stored / "run", images=stored / "images") == names_in(stored / "run")


def test_a_clip_is_one_row_with_a_twin_a_media_type_and_no_box(photos, fill_in, tmp_path):
    av = pytest.importorskip("av")
    images = shutil.copytree(photos / "north", tmp_path / "images")
    with av.open(images / "clip.mp4", "w") as clip:
        stream = clip.add_stream("mpeg4", rate=5, width=64, height=64)
        for _ in range(5):
            clip.mux(stream.encode(av.VideoFrame.from_image(Image.open(images / "17.jpg"))))
        clip.mux(stream.encode())
    label(
        images, {"01.jpg": "empty", "clip.mp4": "fox"}, out=(run := tmp_path / "run"), detail="fine"
    )
    [out] = export(run, "folders", tmp_path / "sorted")
    assert (out / "fox/clip.mp4").exists()
    assert Image.open(out / "fox/clip.mp4.jpg").size == (64, 64)
    [out] = export(run, "megadetector", tmp_path / "out.json")
    assert json.loads(out.read_text())["images"][-1]["detections"][0]["bbox"] == [0, 0, 1, 1]
    fill_in(run, {"clip.mp4": {"deploymentID": "a"}})
    [out] = export(run, "camtrap-dp", tmp_path / "untimed")
    assert len(read_rows(out / "media.csv")) == len(names_in(run)) - 1
    fill_in(run, {"clip.mp4": {"timestamp": "2026-05-01T10:00:00Z"}})
    [out] = export(run, "camtrap-dp", tmp_path / "timed")
    assert read_rows(out / "media.csv")[-1]["fileMediatype"] == "video/mp4"
