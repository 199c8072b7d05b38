import json
import unicodedata
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import support
from hypothesis import given
from hypothesis import strategies as st
from support import read_rows

from fewlabel import FewLabelError
from fewlabel.files.given import folded
from fewlabel.runs.tables import question_rows, write_as_csv

NAMES = ["site1/IMG_1.JPG", "site2/IMG_1.JPG", "site2/Möwe b.png", "top.jpg"]
CLEAN = {"site1/IMG_1.JPG": "cat", "site2/Möwe b.png": "Möwe"}
BODY = "site1/IMG_1.JPG,cat\nsite2/Möwe b.png,Möwe\n"
HEADER = "file_name,label\n"


def imported(table, names=NAMES, folder="photos", **options):
    return support.imported(table, names, folder, **options)


@pytest.fixture
def read(tmp_path):
    def reader(text, name="t.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return imported(tmp_path / name, **options)

    return reader


@pytest.mark.parametrize(
    "text",
    [
        HEADER + BODY,
        BODY,
        "cat,site1/IMG_1.JPG\nMöwe,site2/Möwe b.png",
        "\ufeff" + (HEADER + BODY).replace(",", ";").replace("\n", "\r\n"),
        (HEADER + BODY).replace(",", "\t"),
        (HEADER + BODY).replace(",", ", "),
        "sep=;\n" + (HEADER + BODY).replace(",", ";"),
        "My labels, June\n\nFile,Class\n,\n" + BODY + "\n\ntop.jpg,\n",
        'id,Category,Image,notes\n1,cat,site1/IMG_1.JPG\n2,Möwe,site2/Möwe b.png,"two\nlines"\n',
        "RelativePath,File,label\nsite1,IMG_1.JPG,cat\nsite2\\,Möwe b.png,Möwe\n",
        "filename,path,label\nIMG_1.JPG,site1/IMG_1.JPG,cat\nMöwe b.png,site2/Möwe b.png,Möwe\n",
        HEADER + "C:\\Users\\x\\pics\\site1\\IMG_1.JPG,cat\n/mnt/photos/site2/Möwe b.png,Möwe\n",
        HEADER + "./SITE1/img_1,cat\n" + unicodedata.normalize("NFD", "möwe B.PNG") + ",Möwe\n",
        HEADER + BODY + "site1/IMG_1.JPG,cat\n",
    ],
)
def test_forms_of_one_table(read, text):
    assert read(text).labels == CLEAN


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_excels_encodings(read, encoding):
    assert read(HEADER + BODY, encoding=encoding).labels == CLEAN


def test_json_lines_and_workbooks_keep_cells_as_text(read, tmp_path):
    rows = list(zip(NAMES, [7, "007", "NA", None], strict=True))
    expected = dict(zip(NAMES, ["7", "007", "NA"], strict=False))
    lines = "\n".join(json.dumps({"file_name": name, "label": label}) for name, label in rows)
    assert read(lines, "t.jsonl").labels == expected
    book = openpyxl.Workbook()
    for row in [("Survey",), (), ("File", "Class"), *rows]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert imported(tmp_path / "t.xlsx").labels == expected


def test_a_label_merged_down_a_column_holds_for_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ("Survey",),
        ("File", "Class"),
        *zip(NAMES, ["cat", None, "dog", None], strict=True),
    ]:
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "t.xlsx")
    labels = imported(tmp_path / "t.xlsx").labels
    assert labels == dict(zip(NAMES, ["cat", "cat", "dog"], strict=False))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Foto,Art\n" + BODY, '"Foto", "Art".*--file-column'),
        ("file,class,category\ntop.jpg,a,b", '"class" or "category".*--label-column'),
        (HEADER + "\nIMG_1.JPG,cat", "line 3.*site1/IMG_1.JPG, site2/IMG_1.JPG"),
        (HEADER + "top.jpg,cat\n\nTOP,dog", 'line 2 and "dog" in line 4'),
        (
            "file,label,source,predicted\na.jpg,a,predicted,a\ntop.jpg,a,ok,a",
            'line 3.*"ok".*"given"',
        ),
        (HEADER + "gone.jpg,cat", "none of its labelled files"),
        (HEADER + "top.jpg,cat, tabby", "line 2 has more cells"),
        (HEADER + 'top.jpg,"cat\n' + BODY, "line 2.*quotation mark"),
        (HEADER + 'site1/IMG_1.JPG,"cat\ntop.jpg,dog', "line 2.*quotation mark"),
        (HEADER + ",cat", "line 2.*no file name"),
        ("file_name,label,confidence\ntop.jpg,cat,0.9", '"confidence" column but no "source"'),
        ("file_name,label,source\ntop.jpg,cat,predicted", 'no "predicted" column'),
        ("", "is empty"),
    ],
)
def test_what_is_ambiguous_is_named(read, text, message):
    with pytest.raises(FewLabelError, match=message):
        read(text)


def test_columns_can_be_named(read):
    assert read("Foto,Art\n" + BODY, file_column="Foto", label_column="art").labels == CLEAN


def test_spellings_are_merged_and_reported(read):
    found = read(
        HEADER + "".join(f"{n},{c}\n" for n, c in zip(NAMES, ["Cat", "cat", "cat "], strict=False))
    )
    assert set(found.labels.values()) == {"cat"}
    assert "Merged" in found.notes[0]


@pytest.mark.parametrize("gone", ["gone.jpg", "site3/IMG_1.JPG", "site3/top.jpg"])
def test_a_file_that_is_gone_is_listed_and_gives_no_other_its_label(read, gone):
    found = read(f"{HEADER}{BODY}{gone},fox")
    assert found.labels == CLEAN | {gone: "fox"}
    assert gone in found.notes[0]


@pytest.mark.parametrize("export", ["export.json", "export-min.json", "export.csv"])
def test_what_a_real_label_studio_exported(export):
    names = ["a/1.png", "a/2.png", "b/1.png", "b/3 é,x.png", "b/4.png", "b/up load (1).png"]
    found = imported(Path(__file__).with_name("label_studio") / export, names, "images")
    assert found.labels == {
        "a/1.png": "zero",
        "b/1.png": 'one <&"> é',
        "b/3 é,x.png": "zero",
        "b/up load (1).png": "zero",
    }
    assert found.picked == {"b/3 é,x.png": "reviewed"}


TEXT = st.text(
    st.sampled_from("=+-@',;\"\\ \t\né猫aB0.") | st.characters(categories=["L", "P"]), min_size=1
)
LABELS = TEXT.filter(lambda text: text == text.strip() and text[0] not in "[{#")


@given(st.dictionaries(TEXT.map("{}.jpg".format), st.tuples(LABELS, TEXT), min_size=1, max_size=8))
def test_whatever_is_written_reads_back_and_is_no_formula(tmp_path_factory, rows):
    path, spelling = tmp_path_factory.getbasetemp() / "written.csv", {}
    labels = {name: spelling.setdefault(folded(label), label) for name, (label, _) in rows.items()}
    cells = [(name, labels[name], note) for name, (_, note) in rows.items()]
    first = imported(pd.DataFrame(cells, columns=["file", "label", "=note"]), [*rows, "rest"])
    write_as_csv(path, question_rows(first.holdings, [], with_given=True))
    assert not any(row[title][0] in "=+-@\t" for row in read_rows(path) for title in list(row)[:2])
    found = imported(path, list(rows))
    assert found.labels == labels
    notes = {r.picture.name: r.own_cells["=note"] for r in found.holdings.ledger.labelled()}
    assert notes == {name: note for name, (_, note) in rows.items()}


def test_names_that_lost_their_zeros(tmp_path):
    assert imported({7: "a", 10: "b"}, ["007.jpg", "x/010.png"]).labels == {
        "007.jpg": "a",
        "x/010.png": "b",
    }
