"""Images, embedded into shards."""

import os
import shutil

import pyarrow.parquet as pq
from pages import press, reviewing, saved
from playwright.sync_api import expect
from support import copy_into

from fewlabel import Run, export, label
from fewlabel.cli.app import main
from fewlabel.embedding import cache
from fewlabel.shards.store import vectors_in


def embed(images, out, *options):
    return main(["embed", str(images), "--out", str(out), *options])


def test_only_new_and_changed_files_are_read_again(example, tmp_path, monkeypatch, capsys):
    images, out, read = tmp_path / "images", tmp_path / "vectors.parquet", []
    paths = copy_into(images, example.paths[:300])
    (images / "broken.png").write_bytes(b"no picture")
    assert embed(images, out) == 0
    assert "Skipped 1 file: broken.png" in capsys.readouterr().out

    copy_into(images, example.paths[300:303])
    paths[0].unlink()
    shutil.copy(example.paths[400], paths[1])
    os.utime(paths[1], (1, 1))
    digests = cache.Cache.digests
    monkeypatch.setattr(
        cache.Cache, "digests", lambda *call: read.extend(call[1]) or digests(*call)
    )
    assert embed(images, out) == 0
    pictures = sorted(path.name for path in read if path.parent == images)
    assert pictures == ["001.png", "300.png", "301.png", "302.png", "broken.png"]
    rows = pq.read_table(out).sort_by("file_name")
    assert rows["file_name"].to_pylist() == example.embedded.file_names[1:303]
    assert (vectors_in(rows) == example.embedded.vectors[[400, *range(2, 303)]]).all()

    copy_into(tmp_path / "others", example.paths[500:502])
    assert embed(tmp_path / "others", out) == embed(images, out, "--exact") == 2
    assert pq.read_table(out).sort_by("file_name") == rows


def test_a_run_that_outgrows_its_table_keeps_its_labels(example, tmp_path, monkeypatch):
    images, run = tmp_path / "images", tmp_path / "run"
    copy_into(images, example.paths[:100])
    given = {name: example.truth[name] for name in example.embedded.file_names[:20]}
    label(images, given, out=run)
    table = (run / "labels.csv").read_text("utf-8")
    edited = next(line for line in table.splitlines() if line.startswith("050.png"))
    (run / "labels.csv").write_text(table.replace(edited, "050.png,odd" + edited[9:]), "utf-8")
    (images / "000.png").rename(images / "moved.png")

    monkeypatch.setattr("fewlabel.runs.source.MAX_ROWS", 99)
    result = label(images, out=run)
    given |= {"050.png": "odd", "moved.png": given.pop("000.png")}
    rows = pq.read_table(run / "labels.parquet").to_pylist()
    assert {row["file_name"]: row["label"] for row in rows if row["source"] == "given"} == given
    assert not (run / "labels.csv").exists()
    assert "data:image" in (run / "report.html").read_text("utf-8")
    assert result.where("060.png").shape == (16, 16)
    export(run, "folders", tmp_path / "sorted")
    assert (tmp_path / "sorted/odd/050.png").is_file()
    assert len(list((tmp_path / "sorted").glob("*/*.png"))) == 100


def test_the_page_labels_a_pool_in_shards(page, example, tmp_path):
    vectors, run = tmp_path / "vectors.parquet", tmp_path / "run"
    assert embed(example.images, vectors) == 0
    assert main(["review", str(vectors), "--out", str(run)]) == 2
    with reviewing(vectors, run, "--images", example.images, "--labels", example.table) as (_, at):
        page.goto(at)
        expect(page.locator("#name")).to_contain_text(".png")
        press(page, "1")
        saved(page)
        page.click("#finish")
        expect(page.locator("#finish-title")).to_have_text("Every image has a label")
    sources = pq.read_table(run / "labels.parquet")["source"].to_pylist()
    assert (len(sources), sources.count("given"), len(Run(run).labels)) == (600, 61, 61)
