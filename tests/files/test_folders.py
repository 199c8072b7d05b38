import os
import unicodedata

import pytest

from fewlabel.files.folders import find_images, labels_from_folders


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_litter_is_neither_class_nor_image_nor_error(tmp_path):
    litter = [
        ".ipynb_checkpoints/a.jpg",
        "__MACOSX/cat/a.jpg",
        "cat/._a.jpg",
        "Thumbs.db",
        "notes.txt",
    ]
    touch(tmp_path, "cat/a.jpg", *litter)
    assert find_images(tmp_path) == (["cat/a.jpg"], {})


def test_odd_names_and_links_are_found_once(tmp_path):
    names = ["A.JPG", 'a, "b".jpg', unicodedata.normalize("NFD", "é.jpg"), "é.png", "real/x.jpg"]
    touch(tmp_path / "images", *names)
    touch(tmp_path / "elsewhere", "y.jpg")
    for link, target in {
        "alias": "real",
        "real/loop": "..",
        "far": "../elsewhere",
        "o": "o",
    }.items():
        (tmp_path / "images" / link).symlink_to(target)
    assert find_images(tmp_path / "images") == (sorted([*names, "far/y.jpg"]), {})


def test_a_name_that_is_no_text_is_listed(tmp_path):
    touch(tmp_path, "a.jpg", os.fsdecode(b"caf\xe9.jpg"))
    assert "rename" in find_images(tmp_path)[1]["caf\\udce9.jpg"]


@pytest.mark.parametrize(
    ("layout", "held_out"),
    [
        ({"cat/a": "cat", "dog/old/b": "dog", "c": None, "Unlabeled/x/d": None}, []),
        ({"train/cat/a": "cat", "val/cat/b": "cat", "test/c": None}, ["val/cat/b"]),
        ({"Train/cat/a": "cat", "_unlabeled/b": None}, []),
        ({"train/a": None, "test/b": None}, []),
        ({"train/a": "train", "bus/b": "bus"}, []),
        ({"valid/a": "valid", "invalid/b": "invalid"}, []),
        ({"007/a": "007", "NA/b": "NA"}, []),
    ],
)
def test_layouts(layout, held_out):
    given = labels_from_folders(list(layout))
    assert {name: given.labels.get(name) for name in layout} == layout
    assert [name for name in layout if given.is_held_out(name)] == held_out
