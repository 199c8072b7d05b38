"""`labels.csv` is edited and given back."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import copy_into, read_rows, write_rows

from fewlabel import FewLabelError, Run, export, label
from fewlabel.cli.app import main

NAMES = dict(
    zip(
        "0123456789",
        ["007", "NA", "None", "=1+1", "-1", "é, b", "1", "@x", "8", "cat"],
        strict=True,
    )
)


@pytest.fixture
def run(example, tmp_path):
    labels = {row["file_name"]: NAMES[row["label"]] for row in read_rows(example.table)}
    result = label(example.vectors, labels, out=tmp_path / "run")
    assert result.classes == sorted(NAMES.values())
    return tmp_path / "run/labels.csv", labels


def predicted_rows(rows):
    return [row for row in rows if row["source"] == "predicted"]


def test_edits_count_and_predictions_do_not(example, run):
    (table, labels), rows = run, read_rows(run[0])
    corrected, confirmed, *_ = predicted_rows(rows)
    taken_back = next(row for row in rows if row["source"] == "given")
    corrected["label"], confirmed["source"], taken_back["label"] = "new", "Given", ""
    rows = [row | {"latitude": "-33.9"} for row in rows]
    write_rows(table, [*rows, {"file_name": "gone.png", "label": "cat", "source": "given"}])
    edited = table.read_bytes()
    assert (
        main(["label", str(example.vectors), "--labels", str(table), "-o", str(table.parent)]) == 0
    )

    after = {row["file_name"]: row for row in read_rows(table)}
    expected = labels.keys() - {taken_back["file_name"]} | {
        corrected["file_name"],
        confirmed["file_name"],
        "gone.png",
    }
    assert {name for name, row in after.items() if row["source"] == "given"} == expected
    assert after[corrected["file_name"]]["label"] == "new"
    assert {name for name, row in after.items() if row["picked"]} == {
        corrected["file_name"],
        confirmed["file_name"],
    }
    assert after["000.png"]["latitude"] == "-33.9"
    assert [copy.read_bytes() for copy in table.parent.glob("labels.edited-*")] == [edited]


def test_an_untouched_table_changes_nothing(example, run):
    table, _ = run
    before = {path.name: path.read_bytes() for path in table.parent.iterdir()}
    label(example.vectors, table, out=table.parent)
    assert {path.name: path.read_bytes() for path in table.parent.iterdir()} == before


@pytest.mark.parametrize("new_name", ["feline", "NA"], ids=["renaming", "merging"])
def test_replacing_a_name_throughout_gives_no_new_labels(example, run, new_name):
    (table, labels), rows = run, read_rows(run[0])
    write_rows(table, [row | {"label": row["label"].replace("cat", new_name)} for row in rows])
    expected = {name: text.replace("cat", new_name) for name, text in labels.items()}
    assert label(example.vectors, table).given.labels == expected


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize("form", ["csv:Text - txt - csv (StarCalc):59,34,76", "xlsx"])
def test_through_libreoffice(example, run, tmp_path, form):
    (table, labels), rows = run, read_rows(run[0])
    corrected = next(row for row in predicted_rows(rows) if row["label"] != "cat")
    corrected["label"] = "cat"
    write_rows(table, rows)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    options = ["--headless", "--infilter=CSV:44,34,76", "--convert-to", form, "--outdir", tmp_path]
    subprocess.run(["soffice", profile, *options, table], check=True, capture_output=True)
    saved = shutil.move(
        tmp_path / f"labels.{form.partition(':')[0]}",
        table.with_name(f"saved.{form.partition(':')[0]}"),
    )
    assert label(example.vectors, saved).given.labels == labels | {corrected["file_name"]: "cat"}


def test_a_locked_table_is_left_and_the_result_saved_beside_it(example, run, monkeypatch, capsys):
    def replace(self, target):  # what Windows does while Excel has the file open
        if Path(target) == table:
            raise PermissionError(13, "Permission denied")
        return real(self, target)

    (table, _), real = run, Path.replace
    monkeypatch.setattr(Path, "replace", replace)
    assert (
        main(["label", str(example.vectors), "--labels", str(table), "-o", str(table.parent)]) == 0
    )
    [other] = table.parent.glob("labels.new-*.csv")
    assert other.name in capsys.readouterr().err
    rows = read_rows(other)
    assert len(rows) == 600
    write_rows(other, [rows[0] | {"label": "in the new"}])
    write_rows(table, [read_rows(table)[1] | {"label": "in the old"}])
    assert Run(table.parent).labels == run[1] | {"000.png": "in the new", "001.png": "in the old"}


def test_test_labels_are_scored_against_and_stay_held_out(example, tmp_path):
    for path, digit in zip(example.paths[:200], example.codes, strict=False):
        if digit < 2:
            split = "train" if int(path.stem) < 50 else "test"
            copy_into(tmp_path / "images" / split / str(digit), [path])
    first = label(tmp_path / "images", out=tmp_path / "run")
    assert first.classes == ["0", "1"]
    measured = first.summary["held_out_labels"]
    assert measured["n_scored"] == len(list(tmp_path.glob("images/test/*/*")))
    assert len(first.leave_one_out.rows) == len(list(tmp_path.glob("images/train/*/*")))
    again = label(tmp_path / "images", tmp_path / "run/labels.csv")
    assert again.summary["held_out_labels"] == measured


def test_subfolders_that_leave_nothing_to_label_are_refused_at_once(tmp_path):
    for day in ("2026-01-01", "2026-01-02"):
        (tmp_path / day).mkdir()
        (tmp_path / day / "a.jpg").touch()
    with pytest.raises(FewLabelError, match="Nothing is left to label"):
        label(tmp_path)


def test_labels_may_be_a_data_frame_but_no_bare_list(example):
    frame = pd.DataFrame({"File": ["000.png", "001.png", "002.png"], "Class": [0, 1, None]})
    assert label(example.vectors, frame).given.labels == {"000.png": "0", "001.png": "1"}
    with pytest.raises(FewLabelError, match="labels are a list"):
        label(example.vectors, [0, 1])
    with pytest.raises(FewLabelError, match="images hold a float"):
        label([0.5, 1.5], frame)


def relabelled(example, table, rows):
    write_rows(table, rows)
    return label(example.vectors, out=table.parent).given.labels


def test_swapping_two_names_promotes_nothing_however_often_it_is_given(example, run, tmp_path):
    (table, labels), swap = run, {"cat": "NA", "NA": "cat"}
    rows = [row | {"label": swap.get(row["label"], row["label"])} for row in read_rows(table)]
    expected = {name: swap.get(text, text) for name, text in labels.items()}
    assert relabelled(example, table, rows) == expected
    for copy in (rows, rows[::2]):
        write_rows(tmp_path / "copy.csv", copy)
        assert Run(table.parent).give(tmp_path / "copy.csv").added == []
    assert Run(table.parent).labels == expected


def test_correcting_all_predictions_of_a_class_is_no_renaming(example, run):
    (table, labels), rows = run, read_rows(run[0])
    hits = [row for row in predicted_rows(rows) if row["label"] == "cat"]
    for row in hits:
        row["label"] = "dog"
    assert relabelled(example, table, rows) == labels | {row["file_name"]: "dog" for row in hits}


def test_an_edit_that_a_spreadsheet_made_ambiguous_is_named(example, tmp_path):
    labels = {f"{n:03}.png": ["1.1", "1.10", "cat"][n % 10] for n in range(30) if n % 10 < 3}
    label(example.vectors, labels, out=tmp_path)
    rows = read_rows(table := tmp_path / "labels.csv")
    rows[1]["label"] = "1.1"
    assert relabelled(example, table, rows) == labels | {"001.png": "1.1"}
    rows = [{t: "1.1" if c == "1.10" else c for t, c in row.items()} for row in read_rows(table)]
    rows[2]["label"] = "1.1"
    with pytest.raises(FewLabelError, match=r'line 4: "1.1" may be "1.1" or "1.10"'):
        relabelled(example, table, rows)


def test_names_that_lost_their_zeros_are_known_by_their_keys(example, tmp_path):
    names = ["07", "007", "7", *(f"{n:04}" for n in range(8, 35))]
    np.savez(tmp_path / "v.npz", file_name=names, vectors=example.embedded.vectors[:30])
    label(tmp_path / "v.npz", first := {"07": "a", "0009": "b"}, out=tmp_path / "run")
    rows = [r | {"file_name": int(r["file_name"])} for r in read_rows(tmp_path / "run/labels.csv")]
    rows[1]["label"] = "c"
    write_rows(tmp_path / "run/labels.csv", rows)
    assert Run(tmp_path / "run").labels == first | {"007": "c"}


def test_sorting_only_some_columns_is_refused(example, run):
    rows = read_rows(table := run[0])
    keys = sorted(row["row_key"] for row in rows)
    with pytest.raises(FewLabelError, match="sorted only some columns"):
        relabelled(example, table, [r | {"row_key": k} for r, k in zip(rows, keys, strict=True)])


def test_a_table_cut_off_by_a_spreadsheet_renames_nothing(example, run, monkeypatch):
    monkeypatch.setattr("fewlabel.runs.edits.ROWS_IN_A_SHEET", 301)
    (table, labels), rows = run, read_rows(run[0])[:300]
    with pytest.raises(FewLabelError, match="cuts a table off"):
        relabelled(example, table, [r | {"label": r["label"].replace("cat", "dog")} for r in rows])
    assert relabelled(example, table, rows) == labels


def test_own_columns_stay_with_any_title_or_none(example, run, tmp_path):
    table, labels = run
    shutil.copy(table, stale := tmp_path / "stale.csv")
    rows = [row | {"folder": "Trip", "": "007"} for row in read_rows(table)]
    assert relabelled(example, table, rows) == labels
    rows = [row | {"column L": "7"} for row in read_rows(table)]
    rows[0]["folder"] = ""
    assert relabelled(example, table, rows) == labels
    label(example.vectors, stale, out=table.parent)
    cells = [(row["folder"], row["column L"]) for row in read_rows(table)]
    assert cells == [("", "007")] + [("Trip", "007")] * 599


def test_a_table_that_opened_in_one_column_is_read(example, tmp_path):
    assert main(["suggest", str(example.vectors), "-n", "5", "-o", str(tmp_path / "t.csv")]) == 0
    header, *lines = (tmp_path / "t.csv").read_text("utf-8-sig").splitlines()
    (tmp_path / "t.csv").write_text("\n".join([f"{header};", *(f"{n};a, b" for n in lines)]))
    run = Run(tmp_path / "run", example.vectors)
    run.give(tmp_path / "t.csv")
    assert run.labels == {line.partition(",")[0]: "a, b" for line in lines}


def test_workbooks_hold_text_a_list_of_classes_and_pictures(example, run, tmp_path):
    (table, labels), asked = run, tmp_path / "next.xlsx"
    command = ["suggest", example.images, "--labels", table.parent, "-n", 5, "--out", asked]
    assert main(list(map(str, command))) == 0
    book = openpyxl.load_workbook(asked)
    assert [picture.anchor._from.row for picture in book["labels"]._images] == [1, 2, 3, 4, 5]
    assert [cell.value for cell in book["classes"]["A"]] == sorted(NAMES.values())
    [rule] = book["labels"].data_validations.dataValidation
    assert (str(rule.sqref), book["labels"].column_dimensions["B"].number_format) == ("C2:C6", "@")
    book["labels"]["C2"] = "NEW"
    book.save(asked)
    labels[book["labels"]["B2"].value] = "NEW"
    assert label(example.vectors, asked, out=table.parent).given.labels == labels

    book = openpyxl.load_workbook(*export(table.parent, "xlsx", tmp_path / "all.xlsx"))
    assert {cell.data_type for cell in book["labels"]["B"]} == {"s"}
    name, cell, *_ = next(row for row in book["labels"] if row[2].value == "predicted")
    cell.value = "1.10"
    book.save(tmp_path / "all.xlsx")
    assert Run(table.parent).give(tmp_path / "all.xlsx").added == [name.value]
    assert Run(table.parent).labels == labels | {name.value: "1.10"}


def test_the_runs_table_cut_down_to_two_columns_promotes_nothing(example, run):
    (table, labels), rows = run, read_rows(run[0])
    corrected = predicted_rows(rows)[0]
    corrected["label"] = "new"
    bare = [{"file_name": row["file_name"], "label": row["label"]} for row in rows]
    assert relabelled(example, table, bare) == labels | {corrected["file_name"]: "new"}


@pytest.mark.parametrize("names", [NAMES, {}], ids=["NA and None", "numbers"])
def test_through_pandas(example, tmp_path, names):
    given = {r["file_name"]: names.get(r["label"], r["label"]) for r in read_rows(example.table)}
    label(example.vectors, given, out=tmp_path)
    frame = pd.read_csv(tmp_path / "labels.csv")
    frame.loc[frame["source"].eq("predicted").idxmax(), "label"] = None
    frame.to_csv(tmp_path / "labels.csv")
    assert Run(tmp_path).labels == given
