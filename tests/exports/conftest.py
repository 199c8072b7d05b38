import os
import subprocess

import numpy as np
import pytest
from PIL import ExifTags, Image
from support import read_rows, write_rows

from fewlabel import label

CLASSES = {0: "empty", 1: 'Füchs <&>, "a/b|c"', 2: "person"}


@pytest.fixture(scope="session")
def photos(example, tmp_path_factory):
    """Two cameras, each with four JPEG files per class. Only the north's clock names its zone."""
    images = tmp_path_factory.mktemp("survey") / "photos"
    for digit in CLASSES:
        for n, path in enumerate(np.array(example.paths)[example.codes == digit][:8]):
            camera, exif = "north" if n % 2 else "south", Image.Exif()
            tags = exif.get_ifd(ExifTags.IFD.Exif)
            tags[ExifTags.Base.DateTimeOriginal] = f"2026:0{digit + 5}:0{n + 1} 21:30:00"
            if camera == "north":
                tags[ExifTags.Base.OffsetTimeOriginal] = "-03:00"
            (images / camera).mkdir(parents=True, exist_ok=True)
            Image.open(path).save(images / camera / f"{digit}{n}.jpg", exif=exif)
    return images


@pytest.fixture
def survey(photos, tmp_path):
    """A run in which each class has three labels."""
    labels = {f"{d}{n}.jpg": name for d, name in CLASSES.items() for n in range(3)}
    label(photos, labels, out=tmp_path / "run", class_folders=False)
    return tmp_path / "run"


@pytest.fixture
def fill_in():
    """Types cells into a run's labels.csv, by file name and title."""

    def edit(run, cells):
        rows = read_rows(run / "labels.csv")
        blank = {title: "" for own in cells.values() for title in own}
        write_rows(run / "labels.csv", [blank | r | cells.get(r["file_name"], {}) for r in rows])

    return edit


@pytest.fixture
def in_readers():
    """Runs code where other tools' own readers are installed, which are too large for `dev`."""
    if not (python := os.environ.get("FEWLABEL_TEST_READERS")):
        pytest.skip("FEWLABEL_TEST_READERS names no Python with the readers: see docs/exports.md")

    def run(code, folder):
        env = os.environ | {"FIFTYONE_DO_NOT_TRACK": "true"}
        done = subprocess.run([python, "-c", code], cwd=folder, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().splitlines()[-1]

    return run
