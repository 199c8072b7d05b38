"""Audits, counts, clearing and copies, through a run."""

import html
import re
import shlex
import shutil
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from support import clusters, copy_into, read_rows, write_rows

from fewlabel import FewLabelError, Run, export, label, load, predict
from fewlabel.cli.app import main


class Sitting:
    """A run on vectors named "site/row", and a person who knows their classes."""

    def __init__(self, folder, sizes, noise, n_present=None, **settings):
        X, truth = clusters(sizes, noise)
        order = np.random.default_rng(0).permutation(len(X))
        self.X, self.folder = X[order], folder
        self.truth = {f"site{row % 3}/{row:04}": "abcd"[c] for row, c in enumerate(truth[order])}
        self.pool = self.save("pool.npz", slice(n_present))
        self.run = Run(folder / "run", self.pool, **settings)
        for name in "abcd"[: len(sizes)]:
            self.answer([n for n, c in self.truth.items() if c == name][:3])

    def save(self, file, rows):
        np.savez(self.folder / file, file_name=list(self.truth)[rows], vectors=self.X[rows])
        return self.folder / file

    def answer(self, names):
        return names and self.run.give({name: self.truth[name] for name in names})

    def true_labels(self, result):
        return np.array([self.truth[name] for name in result.file_names])

    def command(self, *words):
        return main([str(word) for word in words])


def width(estimate):
    return estimate.high - estimate.low


def test_a_skipped_image_is_not_drawn_again(tmp_path):
    one = Sitting(tmp_path, [40, 40], 3.5)
    asked = one.run.ask(30, "measure")
    one.answer(asked[10:])
    assert not {*one.run.ask(80, "measure")} & {*asked}


def test_a_later_audit_makes_no_skips_of_a_draw_that_was_never_begun(tmp_path):
    one = Sitting(tmp_path, [100, 100], 3.5)
    abandoned, audited = one.run.ask(60, "random"), one.run.ask(60, "measure")
    assert {*abandoned} & {*audited}
    one.answer(audited)
    audit = one.run.fit().summary["audit"]
    assert (audit["n_answered"], audit["n_skipped"]) == (60, 0)


def test_counts_by_top_folder_join_a_sites_months(tmp_path):
    X, truth = clusters([30, 30])
    names = [f"{'ns'[row % 2]}/month{row % 3}/{row}" for row in range(60)]
    np.savez(tmp_path / "pool.npz", file_name=names, vectors=X)
    label(tmp_path / "pool.npz", dict(zip(names, truth, strict=True)), out=tmp_path / "run")
    counts = Run(tmp_path / "run").counts("top-folder")
    assert {site: by_class["0"].value for site, by_class in counts.items()} == {"n": 15, "s": 15}


def test_an_audit_measures_and_skips_and_added_images_show(tmp_path):
    one = Sitting(tmp_path, [700, 350, 150], 3.5, n_present=900)
    assert not one.run.fit().accuracy.measured
    asked = one.run.ask(150, "measure")
    assert one.run.ask(40, "measure") == asked[:40]
    one.answer(asked[10:100])
    with_skips = one.run.fit()
    assert with_skips.summary["audit"] == {"n_answered": 90, "n_skipped": 10, "n_added_since": 0}
    assert one.run.ask(60, "measure")[:50] == asked[100:]
    one.answer(asked[:10])
    result = one.run.fit()
    true = np.mean((result.labels == one.true_labels(result))[~result.is_given])
    assert result.accuracy.measured
    assert result.accuracy.low <= true <= result.accuracy.high < 1
    assert width(result.accuracy) < width(with_skips.accuracy)

    one.save("pool.npz", slice(None))
    assert not one.run.fit().accuracy.measured
    one.answer(one.run.ask(120, "measure"))
    result = one.run.fit()
    for name, true in zip("abc", (700, 350, 150), strict=True):
        assert result.counts[name].measured
        assert result.counts[name].low <= true <= result.counts[name].high


def test_a_pool_that_is_all_audited_has_exact_counts(tmp_path):
    one = Sitting(tmp_path, [60, 40], 4)
    one.answer(one.run.ask(500, "measure"))
    result = one.run.fit()
    assert result.accuracy is None
    assert [(n.low, n.high) for n in result.counts.values()] == [(60, 60), (40, 40)]


def test_accepted_guesses_are_no_evidence_and_a_reviewed_class_is_not_weak(tmp_path):
    one = Sitting(tmp_path, [300, 300, 100], 1.5)
    asked, first = one.run.ask(60, "measure"), one.run.fit()
    guesses = dict(zip(first.file_names, first.predicted, strict=True))
    names = {*asked, *(name for name, guess in guesses.items() if guess == "c")}
    rows = [{"file_name": n, "label": guesses[n], "picked": "reviewed"} for n in sorted(names)]
    write_rows(tmp_path / "accepted.csv", rows)
    one.run.give(tmp_path / "accepted.csv")
    result = one.run.fit()
    assert not result.accuracy.measured
    assert result.summary["unlabelled_images"]["labels_tested"] == 9
    assert result.recall["c"].value > 0.9
    assert "c" not in result.summary["needs_labels"]


def test_an_audit_by_workbook_gives_counts_by_folder_and_by_own_column(tmp_path, capsys):
    one = Sitting(tmp_path, [500, 250, 150], 3.5)
    sheet, run = tmp_path / "audit.csv", one.run.folder
    asking = "--labels", run, "--for", "measure", "-n", 120
    assert one.command("suggest", one.pool, *asking, "-o", sheet) == 0
    write_rows(sheet, [row | {"label": one.truth[row["file_name"]]} for row in read_rows(sheet)])
    result = label(one.pool, sheet, out=run)
    assert one.run.counts()["all"] == result.counts

    assert one.command("counts", run, "--by", "folder") == 0
    assert "audit of 120" in capsys.readouterr().out
    rows = read_rows(run / "counts.csv")
    true = [
        sum(n.startswith(row["folder"]) and c == row["class"] for n, c in one.truth.items())
        for row in rows
    ]
    assert sum(int(r["low"]) <= n <= int(r["high"]) for r, n in zip(rows, true, strict=True)) >= 8

    table = read_rows(run / "labels.csv")
    write_rows(run / "labels.csv", [r | {"Plot": f"=<{i % 2}>"} for i, r in enumerate(table)])
    assert one.command("counts", run, "--by", "plot") == 0
    assert {row["plot"] for row in read_rows(run / "counts.csv")} == {"'=<0>", "'=<1>"}
    assert "=<1>" in ElementTree.parse(run / "counts.svg").getroot().itertext()
    assert one.command("counts", run, "--by", "weather") == 2
    assert one.command("counts", run, "--out", sheet) == 2


def test_clearing_asks_until_the_promise_holds_and_the_model_carries_it(tmp_path):
    one = Sitting(tmp_path, [2700, 600], 2, n_present=2200, clear="A", max_missed=0.1)
    first = one.run.fit()
    assert not first.cleared.any()
    with pytest.raises(FewLabelError, match="no threshold"):
        first.model.cleared(one.X)
    while one.answer(one.run.ask(500, "clear")):
        pass
    one.run.write(result := one.run.fit())
    is_wanted = one.true_labels(result) == "b"
    assert result.is_given.sum() < 1.5 * first.summary["clearing"]["looks_needed"] + 100 < 700
    assert result.cleared[~is_wanted & ~result.is_given].mean() > 0.85
    assert result.cleared[is_wanted].mean() <= 0.1
    rows = read_rows(one.run.folder / "labels.csv")
    assert [row["cleared"] == "cleared" for row in rows] == result.cleared.tolist()
    export(one.run, "xlsx", tmp_path / "rest.xlsx", without_cleared=True)
    assert str(one.run.give(tmp_path / "rest.xlsx")).endswith("nothing new.")

    later = predict(one.run.folder, one.save("later.npz", slice(2200, None)))
    is_wanted = one.true_labels(later) == "b"
    assert later.cleared[is_wanted].mean() <= 0.1 < 0.7 < later.cleared[~is_wanted].mean()
    elsewhere = -clusters([200], 0.5, seed=1)[0]
    assert not load(one.run.folder).cleared(np.r_[one.X[-200:], elsewhere]).any()

    session = onnxruntime.InferenceSession(*export(one.run, "onnx", tmp_path / "model.onnx"))
    [in_onnx] = session.run(["cleared"], {"vectors": one.X[2200:].astype("f4")})
    assert np.mean(in_onnx == later.cleared) > 0.99

    one.save("pool.npz", slice(None))
    assert not one.run.fit().cleared.any()
    added = one.run.ask(500, "clear")
    assert min(int(name[-4:]) for name in added[:20]) >= 2200


def test_a_promise_that_cannot_be_kept_is_said_to_be_so(tmp_path):
    one = Sitting(tmp_path, [1500, 8], 1, clear="a")
    while one.answer(one.run.ask(500, "clear")):
        pass
    result = one.run.fit()
    assert result.summary["clearing"]["standing"] == "cannot be kept"
    assert (result.is_given.sum() < 400, result.cleared.any()) == (True, False)
    with pytest.raises(FewLabelError, match="choose from a, b"):
        label(one.pool, out=one.run.folder, clear="empty")


def test_copies_are_named_and_not_scored_across_splits(example, tmp_path):
    images = tmp_path / "images"
    for digit in (0, 1):
        paths = np.array(example.paths)[example.codes == digit]
        learned = copy_into(images / f"train/{digit}", paths[:10])
        copy_into(images / f"test/{digit}", paths[7:15])
        copy_into(images / "unlabelled", paths[15:40])
    Image.open(learned[0]).convert("RGB").save(images / "test/1/again.bmp")
    shutil.copy(learned[1], images / "train/0/mistaken.png")
    result = label(images, out=tmp_path / "run")
    scored = result.summary["held_out_labels"]
    assert (scored["n_scored"], scored["n_copies"]) == (10, 7)
    originals = {r["file_name"]: r["duplicate_of"] for r in read_rows(tmp_path / "run/labels.csv")}
    assert originals[f"train/1/{learned[0].name}"] == "test/1/again.bmp"
    assert sum(map(bool, originals.values())) == 8
    why = result.explain("train/0/mistaken.png")
    assert why.flag == "suspect"
    assert f'labelled "1" as train/1/{learned[1].name}' in str(why)


def test_a_column_that_would_drown_the_others_does_no_harm(tmp_path):
    one = Sitting(tmp_path, [100, 100, 100], 1)
    labels = {name: one.truth[name] for name in list(one.truth)[:30]}
    one.X[:, 7] = 1e5 + np.arange(300)
    result = label(wide := one.save("wide.npz", slice(None)), labels, out=tmp_path / "run")
    assert np.mean(result.labels == list(one.truth.values())) > 0.95
    assert np.mean(predict(tmp_path / "run", wide).labels == result.labels) > 0.98


def test_the_reports_commands_can_be_pasted_and_predict_shows_examples(example, tmp_path, capsys):
    images, later = tmp_path / "my images", tmp_path / "later"
    copied = copy_into(images, example.paths[:120])
    copy_into(later, example.paths[120:160])
    label(images, {p.name: example.truth[p.name] for p in copied[:30]}, out=tmp_path / "a run")
    result = predict(tmp_path / "a run", later, out=tmp_path / "next")
    assert all(result.thumbnail(one.file_name) for one in result.explain("125.png").examples)
    assert "given: " in (tmp_path / "next/report.html").read_text("utf-8")
    for run in ("a run", "next"):
        steps = re.search("<ol>.*</ol>", (tmp_path / run / "report.html").read_text("utf-8"))[0]
        commands = [shlex.split(html.unescape(c))[1:] for c in re.findall("<code>(.*?)</", steps)]
        for words in commands[::-1]:
            assert words[0] == "review" or main(words) == 0
        assert "The nearest given labels" in capsys.readouterr().out
