"""Whole runs on a pool that is far larger than its sample."""

import shutil
from collections import Counter
from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pools import first_of_each_class, sample_few, true_labels, write_pool, write_shard
from support import read_rows

from fewlabel import FewLabelError, Run, export, label, load, predict
from fewlabel.cli.app import main
from fewlabel.estimates.evidence import Evidence
from fewlabel.estimates.weights import weigh
from fewlabel.progress import Progress
from fewlabel.review import answering
from fewlabel.runs.large.answering import ShardLabeller
from fewlabel.runs.open_run import open_run


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    root = tmp_path_factory.mktemp("pool")
    names, X, truth = write_pool(root / "pool", [6000, 4000, 2000], noise=1.7)
    given = first_of_each_class(names, truth, 6)
    with pytest.MonkeyPatch.context() as monkeypatch:
        sample_few(monkeypatch)
        result = label(root / "pool", given, out=root / "run")
        yield SimpleNamespace(
            folder=root / "pool", run=root / "run", names=names, X=X, given=given, result=result
        )


@pytest.fixture
def run(pool, tmp_path):
    return Run(shutil.copytree(pool.run, tmp_path / "run"), pool.folder)


def table_of(run):
    return pq.read_table(f"{run.__fspath__()}/labels.parquet")


def test_every_row_gets_the_models_answer_or_its_given_label(pool):
    rows = table_of(pool.run).to_pydict()
    assert len(pool.result.sample.file_names) < 700
    assert rows["file_name"] == pool.names.tolist() == pool.result.file_names
    assert rows["predicted"] == load(pool.run).predict(pool.X).tolist()
    assert rows["label"] == list(
        map(pool.given.get, rows["file_name"], rows["predicted"], strict=True)
    )
    assert rows["camera"] == [0, 1] * 6000
    assert not {"labels.csv", "scores.npz"} & {path.name for path in pool.run.iterdir()}
    assert "12,000 images in 3 classes" in (pool.run / "report.html").read_text("utf-8")


def test_the_figures_are_those_of_the_whole_pool_in_memory(pool):
    result, n = pool.result, len(pool.names)
    codes = np.array([int(name[-1]) if name in pool.given else -1 for name in pool.names])
    nothing = np.zeros(n, int)
    no_audit = weigh([], labelled_at=nothing, is_evidence=codes >= 0, cohorts=nothing)
    chances, novelty, flags = result.model.assess(pool.X)
    calibration = result.model.classifier.calibration
    whole = Evidence(result.classes, codes, chances, novelty, calibration, no_audit, chances[:0])
    assert astuple(result.accuracy) == pytest.approx(astuple(whole.accuracy), rel=1e-4)
    for name, count in whole.per_class(whole.overall.counts).items():
        assert astuple(result.counts[name]) == pytest.approx(astuple(count), rel=1e-4)
    assert result.summary["n_predicted"] == n - len(pool.given)
    assert result.summary["flags"]["unsure"] == np.sum(flags[codes < 0] == "unsure")


def test_an_audit_stands_for_the_whole_pool_and_not_for_later_shards(pool, tmp_path):
    folder = shutil.copytree(pool.folder, tmp_path / "pool")
    run = Run(shutil.copytree(pool.run, tmp_path / "run"), folder)
    asked = run.ask(150, "measure")
    assert not {*asked} & {*pool.result.sample.file_names}
    run.give(true_labels(asked))
    run.write(result := run.fit())

    is_right = result.labels == np.array(list(true_labels(pool.names).values()))
    assert result.accuracy.measured
    assert result.accuracy.low < is_right[~result.is_given].mean() < result.accuracy.high
    assert result.sample.evidence.audit.weights.sum() == pytest.approx(12_000, rel=0.15)
    for name, count in run.counts()["all"].items():
        assert astuple(count) == pytest.approx(astuple(result.counts[name]), rel=1e-3)
    by_site = run.counts("folder")
    assert run.counts("top-folder") == by_site
    truth = Counter((name[:5], f"kind {name[-1]}") for name in pool.names)
    held = [by_site[site][c].low <= n <= by_site[site][c].high for (site, c), n in truth.items()]
    assert sum(held) >= 8

    # The same file, with more rows: its earlier draws say nothing of those.
    more = [f"later/{name}" for name in pool.names[:500]]
    write_shard(folder / "00.parquet", [*pool.names[:3000], *more], pool.X[np.r_[:3000, :500]])
    summary = run.fit().summary
    n_labelled_there = len({*pool.given, *asked} & {*pool.names[:3000]})
    assert summary["audit"]["n_added_since"] == 3500 - n_labelled_there
    assert not summary["accuracy"]["measured"]


def test_counts_and_exports_follow_later_labels(pool, run, tmp_path):
    last = str(pool.names[-1])
    run.give({last: "kind 9"})
    by_camera = run.counts("Camera")
    assert by_camera["1"]["kind 9"].value == 1
    assert sum(count.value for count in by_camera["0"].values()) == pytest.approx(6000, rel=0.05)
    with pytest.raises(FewLabelError, match="choose from top-folder, folder, camera"):
        run.counts("day")

    export(run, "parquet", out := tmp_path / "sure.parquet", min_confidence=0.9)
    rows, written = pq.read_table(out).to_pylist(), table_of(run).to_pylist()
    kept = [r for r in written if r["source"] == "given" or round(r["confidence"], 3) >= 0.9]
    assert [row["file_name"] for row in rows if row["file_name"] != last] == [
        row["file_name"] for row in kept if row["file_name"] != last
    ]
    assert (rows[-1]["label"], rows[-1]["source"]) == ("kind 9", "given")


def test_suggestions_and_corrected_rows_come_back_as_labels(pool, run, tmp_path):
    out = tmp_path / "next.csv"
    command = ["suggest", pool.folder, "--labels", run.folder, "-n", 5, "--out", out]
    assert main(list(map(str, command))) == 0
    asked = [row["file_name"] for row in read_rows(out)]
    out.write_text(out.read_text("utf-8-sig").replace(",,suggested", ",kind 1,suggested"))
    assert run.give(out).added == asked

    rows = table_of(run).slice(7000, 2).to_pylist()
    rows[0]["label"] = "kind 8"
    pq.write_table(pa.Table.from_pylist(rows), corrected := tmp_path / "corrected.parquet")
    assert run.give(corrected).added == [pool.names[7000]]
    # Only this row of that name is in memory, but the pool may hold others.
    unsure = run.give({pool.names[7000].partition("/")[2]: "kind 2", asked[0]: "kind 2"})
    assert len(unsure.unplaced) == 1


def test_a_stopped_run_keeps_its_table_and_goes_on_from_its_shards(pool, run, monkeypatch):
    class Stopping(Progress):
        def advance(self, stage, done=0, total=None):
            if stage == "Labelling" and done:
                raise KeyboardInterrupt

    before, more = table_of(run), true_labels(pool.names[-10:])
    monkeypatch.setattr("fewlabel.shards.workers.usable_cores", lambda: 5)  # one shard at a time
    with pytest.raises(KeyboardInterrupt):
        label(pool.folder, more, out=run, progress=Stopping())
    assert table_of(run) == before

    worked_on, answers = [], ShardLabeller._answers

    def noting(self, part):
        worked_on.append(part.shard.number)
        return answers(self, part)

    monkeypatch.setattr(ShardLabeller, "_answers", noting)
    next((run.folder / "labels.parquet").glob("part-*")).write_bytes(b"somebody's work")
    label(pool.folder, out=run)
    assert worked_on == [1, 2, 3]
    assert table_of(run)["predicted"].to_pylist() == load(run.folder).predict(pool.X).tolist()
    assert len(list(run.folder.glob("labels.edited-*.parquet"))) == 1


def test_predict_explain_and_similar_reach_rows_outside_the_sample(pool, tmp_path, capsys):
    result = predict(pool.run, pool.folder, out=tmp_path)
    assert table_of(tmp_path)["label"] == table_of(pool.run)["predicted"]
    assert sum(row.value for row in Run(tmp_path).counts()["all"].values()) == pytest.approx(
        sum(count.value for count in result.counts.values())
    )
    name = next(str(name) for name in pool.names if name not in result.sample.source.rows)
    assert main(["explain", str(tmp_path), name]) == 0
    assert capsys.readouterr().out.startswith(f"{name}:")
    positions = result.model.classifier.positions(pool.X)
    distances = np.linalg.norm(positions - positions[pool.names == name], axis=1)
    assert pool.result.similar(name, 3) == pool.names[np.argsort(distances)[1:4]].tolist()


def test_a_class_of_one_in_ten_thousand_is_sampled_suggested_and_learned(tmp_path, monkeypatch):
    sample_few(monkeypatch, fitted=1000, rare=50, set_aside=100)
    names, _, truth = write_pool(tmp_path / "pool", [60_000, 39_990, 10], noise=0.6, width=32)
    run = Run(tmp_path / "run", tmp_path / "pool")
    run.give(first_of_each_class(names, truth.clip(max=1), 5))
    asked = run.ask(10)
    assert {*asked} & {*names[truth == 2]}
    run.give(true_labels(asked))
    found = run.fit().labels == "kind 2"
    assert found[truth == 2].sum() >= 9
    assert found.sum() <= 20


@pytest.mark.parametrize(
    "setting",
    [
        {"clear": "kind 0"},
        {"method": "cospace"},
        {"detail": "fine"},
        {"class_level": 1},
        {"tags": True},
    ],
)
def test_what_cannot_speak_for_the_pool_is_refused(pool, run, setting):
    before = run.settings
    with pytest.raises(FewLabelError, match=r"pool in shards|already holds vectors|one class"):
        label(pool.folder, out=run, **setting)
    assert run.settings == before


def test_the_page_cannot_switch_clearing_on(pool, run):
    with open_run(run, None, {}) as opened:
        with pytest.raises(FewLabelError, match="--clear does not work"):
            answering.Answering(
                SimpleNamespace(run=opened, change=lambda edit: edit(None))
            ).set_goal("kind 0", 0.1)
        assert opened.goal() is None


ROWS = {"file_name": ["c", "d"], "vector": [[1.0, 2.0], [2.0, 1.0]]}


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        ({"name": ["c"], "vector": [[1.0, 2.0]]}, "has the columns name, vector"),
        (ROWS | {"vector": ["1 2", "2 1"]}, "vectors of type string"),
        (ROWS | {"vector": [[1.0, 2.0], [1.0]]}, '"d" has 1 numbers, where others have 2'),
        (ROWS | {"vector": [[1.0, 2.0], None]}, '"d" has 0 numbers'),
        (ROWS | {"vector": [[1.0, None], [1.0, 2.0]]}, '"c" holds NaN'),
        (ROWS | {"file_name": ["c", None]}, "a row with no file_name"),
        (ROWS | {"file_name": ["c", "a"]}, '"a" has several rows'),
        (None, "not readable Parquet"),
    ],
)
def test_a_bad_shard_is_named(tmp_path, columns, complaint):
    pq.write_table(pa.table(ROWS | {"file_name": ["a", "b"]}), tmp_path / "0.parquet")
    if columns:
        pq.write_table(pa.table(columns), tmp_path / "1.parquet")
    else:
        (tmp_path / "1.parquet").write_bytes((tmp_path / "0.parquet").read_bytes()[:-20])
    with pytest.raises(FewLabelError, match=complaint) as raised:
        label(tmp_path, {"a": "x", "b": "y"})
    assert "1.parquet" in str(raised.value)
