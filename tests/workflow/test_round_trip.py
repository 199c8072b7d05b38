"""`labels.csv` is edited and given back."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support import copy_into, read_rows, write_rows

from fewlabel import FewLabelError, label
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
    assert len(read_rows(other)) == 600


def test_test_labels_are_scored_against_and_stay_held_out(example, tmp_path):
    for path, digit in zip(example.paths[:200], example.codes, strict=False):
        if digit < 2:
            split = "train" if int(path.stem) < 50 else "test"
            copy_into(tmp_path / "images" / split / str(digit), [path])
    first = label(tmp_path / "images", out=tmp_path / "run")
    assert first.classes == ["0", "1"]
    measured = first.summary["accuracy"]["on_held_out_labels"]
    assert measured["n"] == len(list(tmp_path.glob("images/test/*/*")))
    assert len(first.model.classifier.held_out_.rows) == len(
        list(tmp_path.glob("images/train/*/*"))
    )
    again = label(tmp_path / "images", tmp_path / "run/labels.csv")
    assert again.summary["accuracy"]["on_held_out_labels"] == measured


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
    with pytest.raises(FewLabelError, match="images are a list"):
        label(example.paths, frame)
