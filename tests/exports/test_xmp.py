import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pyexiv2
import pytest
from support import read_rows

from fewlabel import FewLabelError, export, label
from fewlabel.cli.app import main

DOCS = Path(__file__).parents[2] / "docs/exports.md"


def read_by_exiv2(path):
    """The library with which digiKam reads metadata."""
    with pyexiv2.ImageData(path.read_bytes()) as sidecar:
        return sidecar.read_xmp()


def test_exiv2_reads_each_label_under_its_source(survey, tmp_path):
    [out] = export(survey, "xmp", tmp_path / "sidecars")
    for row in read_rows(survey / "labels.csv"):
        xmp = read_by_exiv2(out / f"{row['file_name']}.xmp")
        assert xmp["Xmp.dc.subject"] == [row["label"], f"fewlabel {row['source']}"]
        for key, separator in {"lr.hierarchicalSubject": "|", "digiKam.TagsList": "/"}.items():
            parent, leaf = xmp[f"Xmp.{key}"][0].split(separator)
            assert (parent, leaf[:5]) == (f"fewlabel {row['source']}", row["label"][:5])


def test_sidecars_never_go_among_the_images(survey, photos):
    with pytest.raises(FewLabelError, match="only read"):
        export(survey, "xmp", photos / "north")


def test_a_raw_file_gets_lightrooms_name_too_and_ones_own_sidecars_are_told(
    photos, tmp_path, capsys
):
    images = shutil.copytree(photos / "south", tmp_path / "images")
    (images / "26.jpg").rename(images / "26.NEF")
    (images / "26.xmp").write_text("mine")
    label(images, {"00.jpg": "a", "26.NEF": "b", "20.jpg": "b"}, out=tmp_path / "run")
    assert main(["export", str(tmp_path / "run"), "--to", "xmp", "-o", str(tmp_path / "out")]) == 0
    assert sorted(p.name for p in tmp_path.glob("out/26*")) == ["26.NEF.xmp", "26.xmp"]
    assert "26.xmp" in "".join(capsys.readouterr())
    assert (images / "26.xmp").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")
def test_the_documented_exiftool_commands_add_to_ones_own_keywords(survey, photos, tmp_path):
    def exiftool(line):
        return subprocess.check_output(["exiftool", *shlex.split(line)], cwd=tmp_path)

    shutil.copytree(photos, tmp_path / "photos")
    exiftool("-xmp:subject=mine photos/south/20.jpg")
    exiftool("-xmp:subject=mine -xmp:rating=4 photos/north/01.jpg.xmp")
    export(survey, "xmp", tmp_path / "sidecars")
    assert exiftool("-validate -s3 sidecars/south/10.jpg.xmp").strip() == b"OK"
    for line in re.findall(r"^exiftool (.*)$", DOCS.read_text("utf-8"), re.M):
        subprocess.run(["exiftool", *shlex.split(line)], cwd=tmp_path / "photos", check=True)
    jpeg, sidecar = json.loads(exiftool("-j photos/south/20.jpg photos/north/01.jpg.xmp"))
    assert jpeg["Subject"] == ["mine", "person", "fewlabel given"]
    assert jpeg["HierarchicalSubject"] == "fewlabel given|person"
    assert (sidecar["Subject"], sidecar["Rating"]) == (["mine", "empty", "fewlabel given"], 4)
