"""Tags through a run: its tables, figures, model and exports."""

import json
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import copy_into, read_rows, tagged, write_rows

from fewlabel import FewLabelError, Run, export, label, load, predict
from fewlabel.cli.app import main
from fewlabel.runs.open_run import open_run
from fewlabel.runs.source import Source

TAGS = ["cars", "grass", "water"]


class Pool:
    def __init__(self, folder, n=600, noise=1.5):
        self.X, self.Y = tagged(n, [0.5, 0.3, 0.1], noise)
        self.names, self.folder = [f"s{row % 2}/{row:03}.jpg" for row in range(n)], folder
        self.vectors, self.run = folder / "pool.npz", folder / "run"
        np.savez(self.vectors, file_name=self.names, vectors=self.X)

    def truth(self, names):
        rows = (self.Y[self.names.index(name)] for name in names)
        return {
            n: [t for t, has in zip(TAGS, row, strict=True) if has]
            for n, row in zip(names, rows, strict=True)
        }

    def start(self):
        return label(self.vectors, self.truth(self.names[:40]), out=self.run, tags=True)

    def edit(self, change):
        rows = read_rows(self.run / "labels.csv")
        write_rows(self.run / "labels.csv", [row | {"label": change(row)} for row in rows])


@pytest.fixture
def pool(tmp_path):
    return Pool(tmp_path)


def held_after(tmp_path, *tables):
    names = [f"{letter}.jpg" for letter in "abcd"]
    source = Source(tmp_path, names, known_digests={n: n[0] * 16 for n in names})
    with open_run(None, source, {"tags": True}) as run:
        for table in tables:
            if isinstance(table, str):
                (tmp_path / "tags.csv").write_text(table, encoding="utf-8")
            run.give(
                [tmp_path / "tags.csv" if isinstance(table, str) else table],
                is_answer=isinstance(table, dict),
            )
    return run.holdings.given().labels


@pytest.mark.parametrize(
    "table",
    [
        "file_name,label\na.jpg,glass;dirty\nb.jpg,glass\nc.jpg,none\nd.jpg,\n",
        'file,tags\na.jpg,"dirty, glass,"\nb.jpg, glass \nc.jpg,(None)\n',
        "image\tlabels\na.jpg\tglass|dirty|glass\nb.jpg\tglass\nc.jpg\t[]\n",
        "file_name,label\na.jpg,\"['glass', 'dirty']\"\nb.jpg,glass\nc.jpg,none\n",
        "file_name,label\na.jpg,glass\nb.jpg,glass\na.jpg,dirty\nc.jpg,none\n",
        "file_name,glass,dirty,site\na.jpg,1,1,north\nb.jpg,1,0,north\nc.jpg,0,0,x y\nd.jpg,,,\n",
        "id;image;glass;dirty\n1;a.jpg;TRUE;yes\n2;b.jpg;TRUE;no\n3;c.jpg;FALSE;no\n4;d.jpg;?;-1\n",
        "Survey 3\n\nfile,tags\na.jpg,dirty;glass\nb.jpg,glass\nc.jpg,none\n",
        "file,glass,dirty\na.jpg,1.00,1e0\nb.jpg,1,0.0\nc.jpg,0,0\nd.jpg,#N/A,NaN\n",
        {"a.jpg": {"glass", "dirty"}, "b.jpg": "glass", "c.jpg": []},
        pd.DataFrame({"file": ["a.jpg", "b.jpg", "c.jpg", "d.jpg"],
                      "glass": [1, 1, 0, None], "dirty": [1, 0, 0, -1]}),
    ],
)  # fmt: skip
def test_tags_are_read_however_they_are_written(tmp_path, table):
    assert held_after(tmp_path, table) == {
        "a.jpg": "dirty; glass",
        "b.jpg": "glass",
        "c.jpg": "none",
    }


def test_a_blank_is_unknown_beside_zeros_and_absent_beside_ticks_alone(tmp_path):
    table = "file_name,glass,dirty\na.jpg,{0},\nb.jpg,{1},{0}\n"
    assert held_after(tmp_path, table.format(1, 0)) == {"a.jpg": "glass; dirty?", "b.jpg": "dirty"}
    assert held_after(tmp_path, table.format("x", "")) == {"a.jpg": "glass", "b.jpg": "dirty"}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file_name,tags\na.jpg,x y\nb.jpg,x\nc.jpg,y\n", "whether spaces part"),
        ('file_name,"a, b",c\na.jpg,1,0\n', "cannot name a tag"),
        ("file_name,glass\n" + "a.jpg,1\n" * 12 + "b.jpg,l\n", 'line 14: the column "glass"'),
    ],
)
def test_an_ambiguous_table_names_its_cause(tmp_path, table, cause):
    with pytest.raises(FewLabelError, match=cause):
        held_after(tmp_path, table)


def test_a_table_speaks_only_of_what_is_new_in_it(tmp_path):
    first = "file_name,label\na.jpg,glass\nb.jpg,tin\nc.jpg,tin\n"
    later = {"a.jpg": ["tin", "wet"]}
    assert held_after(tmp_path, first, later, first) == {
        "a.jpg": "tin; wet",
        "b.jpg": "tin; wet?",
        "c.jpg": "tin; wet?",
    }
    grown = first.replace("a.jpg,glass", "a.jpg,glass;old")
    assert held_after(tmp_path, first, later, grown) == {
        "a.jpg": "old; tin; wet",
        "b.jpg": "tin; wet?",
        "c.jpg": "tin; wet?",
    }
    column = "file_name,wet\nb.jpg,1\nc.jpg,0\nd.jpg,1\n"
    assert held_after(tmp_path, first, column) == {
        "a.jpg": "glass; wet?",
        "b.jpg": "tin; wet",
        "c.jpg": "tin",
        "d.jpg": "wet; glass?; tin?",
    }


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sets(st.sampled_from("xyz"))), min_size=1))
def test_a_tag_is_unknown_just_for_answers_from_before_it_was_named(tmp_path_factory, answers):
    said, named = {}, set()
    for image, tags in answers:
        named |= tags
        said[f"{image}.jpg"] = tags, set(named)
    held = held_after(tmp_path_factory.getbasetemp(), *({f"{i}.jpg": t} for i, t in answers))
    assert {name: set(cell.split("; ")) - {"none"} for name, cell in held.items()} == {
        name: tags | {f"{tag}?" for tag in named - known} for name, (tags, known) in said.items()
    }


def test_without_the_option_a_list_gets_a_note_and_the_option_splits_it(pool, capsys):
    cells = {name: ";".join(tags) or "none" for name, tags in pool.truth(pool.names[:40]).items()}
    write_rows(
        table := pool.folder / "t.csv", [{"file_name": n, "label": c} for n, c in cells.items()]
    )
    command = ["label", str(pool.vectors), "--labels", str(table), "--out", str(pool.run)]
    assert main(command) == 0
    assert "add --tags" in " ".join("".join(capsys.readouterr()).split())
    assert main([*command, "--tags"]) == 0
    assert load(pool.run).classes == TAGS
    assert Run(pool.run).labels == {name: cell.replace(";", "; ") for name, cell in cells.items()}
    assert main([*command, "--no-tags"]) == main([*command, "--clear", "cars"]) == 2


def test_edits_to_the_table_count_and_its_predictions_never_do(pool):
    pool.start()
    before = Run(pool.run).labels
    pool.edit(lambda row: row["label"].replace("cars", "vehicles").replace("; ", ","))
    renamed = Run(pool.run).labels
    assert {n: sorted(c.replace("cars", "vehicles").split("; ")) for n, c in before.items()} == {
        n: c.split("; ") for n, c in renamed.items()
    }

    label(pool.vectors, out=pool.run)
    edits = {pool.names[0]: "", pool.names[1]: "water; grass?", pool.names[99]: "Water; snow"}
    pool.edit(lambda row: edits.get(row["file_name"], row["label"]))
    now = Run(pool.run).labels
    assert now.keys() == renamed.keys() - {pool.names[0]} | {pool.names[99]}
    assert (now[pool.names[1]], now[pool.names[99]]) == ("water; grass?", "snow; water")
    assert now[pool.names[2]] == f"{renamed[pool.names[2]]}; snow?"
    result = label(pool.vectors, out=pool.run)
    assert result.summary["classes"]["snow"]["predicted"] < 60

    pool.edit(
        lambda row: row["label"] and (row["label"].replace("water", "").strip("; ") or "none")
    )
    assert Run(pool.run).labels.keys() == now.keys()
    assert not any("water" in cell for cell in Run(pool.run).labels.values())


def test_suggestions_an_audit_and_counts(tmp_path):
    pool = Pool(tmp_path, noise=4)
    assert not pool.start().accuracy.measured
    run = Run(pool.run)
    for purpose, n in (("learn", 20), ("measure", 120)):
        run.give(pool.truth(run.ask(n, purpose)))
    run.write(result := run.fit())
    is_predicted = result.membership & ~result.is_given[:, None]
    assert result.accuracy.measured
    assert result.accuracy.low <= pool.Y[is_predicted].mean() <= result.accuracy.high < 1
    for tag, truth, has in zip(TAGS, pool.Y.T, result.membership.T, strict=True):
        assert result.recall[tag].low <= has[truth == 1].mean() <= result.recall[tag].high
        for count, true in (
            (result.counts[tag], truth),
            (run.counts("folder")["s0"][tag], truth[::2]),
        ):
            assert count.low <= true.sum() <= count.high < count.low + 0.3 * len(true)


def test_the_model_its_file_and_onnx_agree(pool):
    result = pool.start()
    assert (result.membership == pool.Y).mean() > 0.97
    assert list(load(pool.run).predict(pool.X)) == list(result.predicted)
    new = predict(pool.run, pool.vectors, out=pool.folder / "new")
    assert list(new.labels) == [row["label"] for row in read_rows(pool.folder / "new/labels.csv")]
    assert Run(pool.folder / "new").settings.tags
    export(pool.run, "onnx", file := pool.folder / "tags.onnx")
    inputs = {"vectors": pool.X.astype(np.float32)}
    chances, tags = onnxruntime.InferenceSession(file).run(["probabilities", "tags"], inputs)
    np.testing.assert_allclose(chances, result.probabilities, atol=0.02)
    assert (tags == new.membership).mean() > 0.995


def test_exports_hand_on_each_tag(example, tmp_path):
    paths = np.array(example.paths)[np.isin(example.codes, [0, 1, 4])][:60]
    by_digit = {"0": "none", "1": "line", "4": "corner; line"}
    truth = {p.name: by_digit[example.truth[p.name]] for p in copy_into(tmp_path / "images", paths)}
    partly = [name for name in list(truth)[20:] if truth[name] == "corner; line"][1]
    labels = dict(list(truth.items())[:20]) | {partly: "line; corner?"}
    result = label(
        tmp_path / "images", labels, out=(run := tmp_path / "run"), tags=True, detail="frame"
    )
    rows = zip(result.file_names, result.membership, strict=True)
    tags = {name: set(np.array(result.classes)[row]) for name, row in rows}
    for form, out in {
        "folders": "f",
        "xmp": "x",
        "label-studio": "l",
        "megadetector": "m.json",
    }.items():
        export(run, form, tmp_path / out)
    detections = json.loads((tmp_path / "m.json").read_text())
    tasks = json.loads((tmp_path / "l/tasks.json").read_text())
    for one in detections["images"]:
        name, numbers = one["file"], [d["classifications"][0][0] for d in one["detections"]]
        assert {detections["classification_categories"][n] for n in numbers} == tags[name]
        assert {p.parent.name for p in tmp_path.glob(f"f/*/{name}")} == (tags[name] or {"none"})
    keywords = {item.text for item in ElementTree.parse(tmp_path / f"x/{partly}.xmp").iter()}
    assert {"fewlabel given|line", "fewlabel predicted|corner"} <= keywords
    assert sum("annotations" in task for task in tasks) == 20

    export(run, "xlsx", tmp_path / "t.xlsx")
    Run(run).give(tmp_path / "l/tasks.json")
    Run(run).give(tmp_path / "t.xlsx")
    assert Run(run).labels == labels
