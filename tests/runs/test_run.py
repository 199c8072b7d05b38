"""A project that lasts: labels add up, settings stay, and the images come and go."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from support import copy_into, read_rows, write_rows

from fewlabel import FewLabelError, Run, export, label, predict
from fewlabel.cli.app import main
from fewlabel.files.atomic import replacing_folder
from fewlabel.runs.open_run import open_run

KINDS = {"zero": 0, "one": 1, "four": 4}


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def month(example, tmp_path):
    """Ten pictures of each kind, under the same names every month. Returns the truth."""

    def fill(folder, number, name="{kind}{n}.png"):
        truth = {}
        for kind, digit in KINDS.items():
            for n, path in enumerate(
                np.array(example.paths)[example.codes == digit][10 * number :][:10]
            ):
                target = tmp_path / folder / (relative := name.format(kind=kind, n=n))
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, target)
                truth[relative] = kind
        return truth

    return fill


def first_of(truth):
    return {name: kind for name, kind in truth.items() if name[-5] in "012"}


def table(path, labels):
    write_rows(path, [{"file": name, "label": kind} for name, kind in labels.items()])
    return path


def share_right(result, truth):
    return np.mean([truth[n] == c for n, c in zip(result.file_names, result.labels, strict=True)])


def answers_if_side_by_side(month, first):
    """June's labels from a folder that really holds May's labelled pictures too."""
    month("both/june", 1)
    copy_into(Path("both/may"), [Path("may", name) for name in first])
    return (
        label("both", {f"may/{name}": kind for name, kind in first.items()}).predicted[:30].tolist()
    )


def test_ask_give_fit_write(month, tmp_path):
    truth, run = month("may", 0), Run("run", "may", method="hp")
    run.give({name: truth[name] for name in run.ask(9)})
    run.give({name: truth[name] for name in run.ask(3, "measure")})
    files = {path: path.read_bytes() for path in run.folder.iterdir()}
    result = Run("run").fit()
    assert {path: path.read_bytes() for path in run.folder.iterdir()} == files
    assert sorted(result.given.picked.values()) == ["audit"] * 3 + ["suggested"] * 9
    assert (result.summary["method"], share_right(result, truth) > 0.8) == ("hp", True)
    late = next(name for name in truth if name not in run.labels)
    run.give({late: "late"})
    run.write(result)
    assert {r["file_name"]: r["label"] for r in read_rows("run/labels.csv")}[late] == "late"


def test_each_import_says_what_it_did(month, capsys):
    first = first_of(month("may", 0))
    second = {"zero0.png": "one", "zero5.png": "zero", "lost.png": "one"}
    tables = ["--labels", table("a.csv", first), "--labels", table("b.csv", second)]
    assert main(["label", "may", *tables, "--out", "run"]) == 0
    said = capsys.readouterr()
    assert "From a.csv: added 9 labels." in said.out
    assert "From b.csv: added 2 labels, changed 1 label." in said.out
    assert "lost.png" in said.err
    again = Run("run").give("a.csv")
    assert (again.changed, again.overruled) == ([], ["zero0.png"])


def test_a_table_that_changes_its_mind_twice_is_heard_each_time(month):
    first, run = first_of(month("may", 0)), Run("run", "may")
    for kind in ("zero", "one", "zero"):
        run.give(table("a.csv", first | {"zero0.png": kind}))
        assert run.labels["zero0.png"] == kind


def test_starting_over_keeps_the_old_journal(month, tmp_path):
    first = first_of(month("may", 0))
    label("may", first, out="run", method="hp")
    other = {"zero9.png": "a", "one9.png": "b"}
    result = label("may", other, out="run", start_over=True)
    assert (result.given.labels, result.summary["method"]) == (other, "auto")
    [old] = tmp_path.glob("run/journal.old-*.jsonl")
    old.replace("run/journal.jsonl")
    assert Run("run").labels == first


def test_settings_that_failed_are_not_remembered(month):
    label("may", first_of(month("may", 0)), out="run", method="hp", adapt=False)
    with pytest.raises(FewLabelError, match="does not exist"):
        label("may", out="run", weights="typo.safetensors")
    assert label("may", out="run").summary["method"] == "hp"
    assert label("may", out="run", method="auto").summary["method"] == "auto"


def test_a_run_and_its_images_move_together(month, tmp_path):
    first = first_of(month("here/may", 0))
    label("here/may", first, out="here/run")
    (tmp_path / "here").rename("there")
    assert Run("there/run").fit().given.labels == first


def test_a_deleted_class_still_teaches(month, tmp_path):
    label("may", first_of(month("may", 0)), out="run")
    for path in tmp_path.glob("may/zero*"):
        path.unlink()
    june = month("may", 1, "june/{kind}{n}.png")
    result = label("may", out="run")
    assert [result.labels[result.file_names.index(n)] for n in june].count("zero") in range(8, 13)
    assert result.explain("june/zero0.png").examples[0].label == "zero"
    gone = [row for row in read_rows("run/labels.csv") if not row["predicted"]]
    assert [(row["file_name"], row["label"]) for row in gone] == [
        (f"zero{n}.png", "zero") for n in range(3)
    ]
    with pytest.raises(FewLabelError, match="pictures of zero are gone"):
        label("may", out="run", value_range=(0, 9))


@pytest.mark.parametrize("folder", ["may", "june"], ids=["in place", "another folder"])
def test_next_months_pictures_under_the_same_names_get_no_labels(month, folder):
    label("may", table("first.csv", first := first_of(month("may", 0))), out="run")
    expected = answers_if_side_by_side(month, first)
    month(folder, 1)
    result = label(folder, "first.csv", out="run")
    assert not result.is_given.any()
    assert result.predicted.tolist() == expected


def test_another_run_teaches_without_its_images_and_with_its_edits(month):
    label("may", first_of(month("may", 0)), out="run", value_range=(0, 255))
    rows = read_rows("run/labels.csv")
    write_rows(
        "run/labels.csv", [row | {"label": row["label"].replace("one", "1")} for row in rows]
    )
    june = {name: kind.replace("one", "1") for name, kind in month("june", 1).items()}
    shutil.copy("may/zero0.png", "june/again.png")
    shutil.rmtree("may")
    result = label("june", "run", out="run-2")
    assert result.given.labels == {"again.png": "zero"}
    assert share_right(result, june | result.given.labels) > 0.5
    assert Run("run-2").settings.value_range == (0, 255)
    assert len(read_rows("run-2/labels.csv")) == 31


def test_a_label_follows_a_file_whose_metadata_was_rewritten(month):
    label("may", first := first_of(month("may", 0)), out="run")
    keywords = PngImagePlugin.PngInfo()
    keywords.add_text("Keywords", "seen")
    Image.open("may/one0.png").copy().save("may/one0.png", pnginfo=keywords)
    assert label("may", out="run").given.labels == first


def test_class_folders_go_on_counting(month, tmp_path):
    month("photos", 0, "{kind}/{n}.png")
    month("photos", 1, "unlabelled/{kind}{n}.png")
    label("photos", out="run")
    Run("run").give({"zero/0.png": "one"})
    os.rename("photos/zero/0.png", "photos/zero/renamed.png")
    os.rename("photos/zero/1.png", "photos/four/moved.png")
    os.rename("photos/zero/2.png", "photos/unlabelled/back.png")
    os.rename("photos/unlabelled/one0.png", "photos/one/new.png")
    with open_run("run", None, {}) as run:
        run.holdings.ledger.rename("four", "4")
    os.rename("photos/unlabelled/four0.png", "photos/four/new.png")
    labels = label("photos", "run/labels.csv", out="run").given.labels
    names = (
        "zero/renamed.png",
        "four/moved.png",
        "unlabelled/back.png",
        "one/new.png",
        "four/new.png",
    )
    assert [labels.get(name) for name in names] == ["one", "4", None, "one", "4"]
    assert len(labels) == 31


def test_sites_never_become_classes_in_a_run_that_began_with_a_table(month):
    first = first_of(month("photos", 0, "site {n}/{kind}{n}.png"))
    label("photos", first, out="run")
    assert label("photos", out="run").given.labels == first


def test_export_holds_every_image_whatever_became_of_the_table(month, tmp_path):
    label("may", first_of(month("may", 0)), out="run")
    write_rows("run/labels.csv", [read_rows("run/labels.csv")[5] | {"label": "mine"}])
    os.rename("may/zero9.png", "may/moved.png")
    month("may", 1, "one9.png")
    export("run", "folders", "sorted")
    names = {path.name for path in tmp_path.glob("sorted/*/*.png")}
    assert names == set(os.listdir("may")) - {"one9.png"}
    assert os.listdir("sorted/mine") == ["four5.png"]


def test_corrections_to_a_prediction_stay_and_teach(month):
    label("may", first_of(month("may", 0)), out="run")
    month("june", 1)
    predict("run", "june", out="run-2")
    write_rows("run-2/labels.csv", [read_rows("run-2/labels.csv")[0] | {"label": "mine"}])
    assert predict("run", "june", out="run-2").given.labels == {"four0.png": "mine"}
    assert label("june", "run", out="run-2").classes == ["four", "mine", "one", "zero"]
    with pytest.raises(FewLabelError, match="holds a run"):
        predict("run", "june", out="run-2")


def test_a_second_command_touches_nothing_of_the_first(month, tmp_path):
    label("may", first_of(month("may", 0)), out="run")
    with open_run("run", None, {}):
        (partial := tmp_path / "run/.a.fewlabel-partial").touch()
        with pytest.raises(FewLabelError, match="Another fewlabel"):
            label("may", out="run")
        assert partial.exists()
        with replacing_folder(tmp_path / "sorted") as unfinished:
            (unfinished / "so far").touch()
            with pytest.raises(FewLabelError, match="Another fewlabel"):
                export("run", "folders", "sorted")
    assert os.listdir("sorted") == ["so far"]


def test_embed_replaces_only_a_vectors_file(example, tmp_path):
    copy_into(tmp_path / "may", example.paths[:2])
    before = shutil.copy(example.table, "first.csv")
    assert [main(["embed", "may", "-o", out]) for out in ("v.npz", "v.npz", before)] == [0, 0, 2]
    assert read_rows(before) == read_rows(example.table)
