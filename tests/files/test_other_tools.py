"""Tables and folders as other programs leave them."""

import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import imported

from fewlabel import FewLabelError
from fewlabel.files.folders import class_level_of, find_images, labels_from_folders

NAMES = ["a b.jpg", "007.jpg", "20240501-1.jpg", "rest.jpg"]
CLEAN = {"a b.jpg": "cat", "007.jpg": "dog"}


@pytest.fixture
def read(tmp_path):
    def reader(text, name="t.csv", names=NAMES, folder="/work/SiteB/100MEDIA", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return imported(tmp_path / name, names, folder, **options)

    return reader


@pytest.mark.parametrize(
    "text",
    [
        "img_file_name\tobject_annotation_status\tobject_annotation_category\n[t]\t[t]\t[t]\n"
        "a b.jpg\tvalidated\tcat\n007.jpg\tvalidated\tdog\nrest.jpg\tpredicted\tfox",
        "filename,identified_by,common_name\na b.jpg,Ana,cat\n007.jpg,Ana,dog\n"
        "rest.jpg,Computer vision,fox",
        "file,label,verified\na b.jpg,cat,TRUE\n007.jpg,dog,TRUE\nrest.jpg,fox,FALSE",
        '"","File","Species"\n"1","a b.jpg","cat"\n"2","007.jpg","dog"\n"3","rest.jpg",NA',
        '"File";"Species";"n"\r\n"a b.jpg";"cat";NA\r\n"007.jpg";"dog";1\r\n"rest.jpg";NA;NA\r\n',
        "file,label\na b.jpg,cat\n007.jpg,dog\nrest.jpg,#N/A\n20240501-1.jpg,#WERT!",
        "filename, Unlabeled, cat, dog\na b.jpg, 0, 1, 0\n007.jpg, 0, 0, 1\nrest.jpg, 1, 0, 0",
        "image_id,cat,dog\na b,1.0,0.0\n7,0.0,1.0\nrest,0.0,0.0",
        'filename,file_attributes\na b.jpg,"{""k"":""cat""}"\n007.jpg,"{""k"":{""dog"":true}}"\n'
        "rest.jpg,{}",
        "file,labels\na b.jpg,['cat']\n7.jpg,['dog']\nrest.jpg,[]",
        "url,label\nhttps://x.example/s/a%20b.jpg?sig=1,cat\ngs://bucket/007.jpg,dog",
    ],
)
def test_only_a_persons_labels_are_read(read, text):
    assert read(text).labels == CLEAN


def test_names_with_numbers_beside_a_list_of_classes(read, tmp_path):
    lines = "a b.jpg 1\n007.jpg 0\nrest.jpg\n"
    assert read(lines, "default.txt").labels == {"a b.jpg": "1", "007.jpg": "0"}
    (tmp_path / "synsets.txt").write_text("dog\ncat\n")
    assert read(lines, "default.txt").labels == CLEAN
    with pytest.raises(FewLabelError, match=r"line 1: synsets\.txt has no class 2"):
        read("007.jpg 2", "default.txt")


def test_minus_one_is_unlabelled_where_there_are_numbers(tmp_path):
    codes = {"a b.jpg": 0, "007.jpg": 1, "rest.jpg": -1}
    assert imported(codes, NAMES).labels == {"a b.jpg": "0", "007.jpg": "1"}
    assert len(imported(pd.DataFrame(codes.items(), columns=["file", "label"]), NAMES).labels) == 2
    table = pa.table(
        {"image": [{"bytes": b"\xff", "path": name} for name in codes], "label": [*codes.values()]}
    )
    described = {"info": {"features": {"label": {"names": ["cat", "dog"]}}}}
    table = table.replace_schema_metadata({"huggingface": json.dumps(described)})
    pq.write_table(table, tmp_path / "t.parquet")
    assert imported(tmp_path / "t.parquet", NAMES).labels == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\n" + "".join(f"{n},{CLEAN.get(n, 'NA')}\n" for n in NAMES), 'nothing.*"NA"'),
        ("file,cat,dog\n007.jpg,1,1", "line 2 has the labels cat, dog"),
        ("file,cat,dog\n007.jpg,0.9,0.1", "cannot tell which columns"),
        ('file,label\n007.jpg,"{""kind"":""dog"",""age"":""old""}"', r"--label-column label\.kind"),
        ("File,RelativePath,Species\n007.jpg,SiteA\\100MEDIA,fox", "Another folder.*rename"),
    ],
)
def test_what_cannot_be_read_with_certainty_is_named(read, text, message):
    with pytest.raises(FewLabelError, match=message):
        read(text)


def test_a_class_called_na_a_part_of_a_cell_and_a_date_that_looks_like_an_upload(read):
    assert read('"file","label"\n"007.jpg","NA"').labels == {"007.jpg": "NA"}
    cell = 'file,label\n007.jpg,"{""kind"":""dog"",""age"":""old""}"'
    assert read(cell, label_column="label.kind").labels == {"007.jpg": "dog"}
    upload = "image,choice\n/data/upload/3/20240501-1.jpg,cat\n/data/upload/3/0a1b2c3d-007.jpg,dog"
    assert read(upload).labels == {"20240501-1.jpg": "cat", "007.jpg": "dog"}


@pytest.mark.parametrize("start", ["", "D:\\project\\", "https://x.example/p/", "../"])
def test_another_cameras_rows_match_nothing(read, start):
    rows = [("SiteB", "a b.jpg", "cat"), ("SiteB", "007.jpg", "dog"), ("SiteA", "rest.jpg", "fox")]
    lines = [f"{name},{start}{site}/100MEDIA,{kind}" for site, name, kind in rows]
    found = read("\n".join(["File,RelativePath,Species", *lines]))
    assert {name: label for name, label in found.labels.items() if name in NAMES} == CLEAN
    assert "Another folder" in found.notes[0]


def test_a_workbook_with_a_cover_a_hidden_sheet_a_sheet_per_day_and_a_stray_cell(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Spring survey"])
    sheets = {
        "Old": [("file", "label"), ("rest.jpg", "fox")],
        "Monday": [("file", "label", "site"), ("a b.jpg", "cat", "north")],
        "Tuesday": [("Species", "File"), ("dog", "007.jpg")],
    }
    for title, rows in sheets.items():
        book.create_sheet(title)
        for row in rows:
            book[title].append(row)
    book["Old"].sheet_state = "hidden"
    book.save(path := tmp_path / "t.xlsx")
    assert imported(path, NAMES).labels == CLEAN
    book["Tuesday"].append(("fox", "a b.jpg"))
    book.save(path)
    with pytest.raises(FewLabelError, match='line 3 of the sheet "Tuesday"'):
        imported(path, NAMES)
    book["Tuesday"].delete_rows(3)
    book["Monday"]["XFD1048576"] = "x"
    book.save(path)
    assert imported(path, NAMES).labels == CLEAN


@pytest.mark.parametrize(
    "layout",
    [
        {"cat/a": "cat", "dog/b": "dog", "No label/c": None},
        {"train/cat/a": "cat", "train/dog/b": "dog", "val/images/c": None, "test/x/d": None},
        {"train/images/a": None, "valid/images/b": None},
        {"cat/2023/a": "cat", "cat/2024/b": "cat", "dog/2023/c": "dog", "dog/2024/d": "dog"},
        {"s1/fox/a": "fox", "s1/unlabelled/b": None, "s2/fox/c": "fox", "s2/deer/d": "deer"},
        {"nut/train/good/a": "good", "nut/test/cut/b": "cut", "pill/test/good/c": "good",
         "pill/train/good/d": "good"},
    ],
)  # fmt: skip
def test_the_level_that_holds_the_classes(layout):
    given = labels_from_folders(list(layout), class_level_of(list(layout)))
    assert {name: given.labels.get(name) for name in layout} == layout


def test_a_layout_that_can_be_read_two_ways_is_asked_about():
    names = ["s1/fox/a", "s1/deer/b", "s2/fox/c", "s2/deer/d", "new"]
    with pytest.raises(FewLabelError, match=r"s1, s2.*deer, fox.*--class-level 2"):
        class_level_of(names)
    assert [*labels_from_folders(names, 2).labels.values()] == ["fox", "deer"] * 2


def test_every_file_is_accounted_for(tmp_path):
    kept = ["test/cut/a.png", "train/good/a.JPG", "train/good/b.NEF", "train/good/c.mov"]
    listed = ["ground_truth/cut/a_mask.png", "train/good/a.NEF", "train/good/d.xcf"]
    for name in [*kept, *listed, "@Recycle/x.jpg", "#snapshot/x.jpg", "train/good/a.xmp"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    names, skipped = find_images(tmp_path)
    assert (names, sorted(skipped)) == (kept, ["ground_truth/", *listed[1:]])
