import numpy as np
from sklearn.decomposition import PCA
from support import clusters, keep_labels, read_rows, write_rows

from fewlabel import Run, label, predict, suggest
from fewlabel.cli.app import main
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.vectors import Embeddings
from fewlabel.methods.catalogue import Default
from fewlabel.report.wording import accuracy_sentences
from fewlabel.runs.draws import Draws
from fewlabel.runs.learning import learn
from fewlabel.runs.source import Source
from fewlabel.runs.teachers import Teachers


def fill_in(table, truth):
    write_rows(table, [row | {"label": truth[row["file_name"]]} for row in read_rows(table)])


def test_only_random_labels_give_an_interval(example, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    assert main(["suggest", str(example.vectors), "-n", "40", "--out", str(first)]) == 0
    fill_in(first, example.truth)
    summary = label(example.vectors, first).summary
    assert summary["n_given"] == 40
    assert not summary["accuracy"]["measured"]
    assert "not measured" in accuracy_sentences(summary)[0]

    arguments = ["--labels", str(first), "-n", "50", "--random", "--out", str(second)]
    assert main(["suggest", str(example.vectors), *arguments]) == 0
    assert [row["label"] != "" for row in read_rows(second)] == [False] * 50 + [True] * 40
    fill_in(second, example.truth)
    measured = label(example.vectors, second, out=tmp_path / "run").summary["accuracy"]
    assert len(Run(tmp_path / "run").labels) == 90
    assert measured["measured"]
    assert label(example.vectors, tmp_path / "run/labels.csv").summary["accuracy"] == measured


def test_the_interval_covers_the_true_accuracy(example):
    source, names, truth = Source.open(example.vectors), example.embedded.file_names, example.codes
    embedded = Embeddings(names, PCA(64, random_state=0).fit_transform(example.embedded.vectors))
    suggested, covered = suggest(embedded.vectors, None, 20, random_state=0), []
    for seed in range(40):
        random = np.random.default_rng(seed).choice(np.setdiff1d(range(600), suggested), 40, False)
        given = GivenLabels({names[row]: str(truth[row]) for row in [*suggested, *random]})
        given.picked = {names[row]: Picked.RANDOM for row in random}
        result = learn(Default(), source, embedded, Draws(names, names, given), Teachers())
        actual = np.mean((result.predicted == truth.astype(str))[~result.is_given])
        measured = result.summary["accuracy"]
        covered.append(measured["low"] <= actual <= measured["high"])
    assert np.mean(covered) >= 0.875  # a true 95% falls below this in 1 of 70 seedings


def test_a_class_with_one_label_is_said_to_need_more(example):
    y = keep_labels(example.codes, 25)
    y[np.flatnonzero(y == 8)[1:]] = -1
    labels = {name: c for name, c in zip(example.embedded.file_names, y, strict=True) if c != -1}
    assert "8" in label(example.vectors, labels).summary["needs_labels"]


def test_a_saved_model_gathers_a_class_that_it_never_saw(tmp_path):
    X, truth = clusters([80, 80, 80, 80], noise=0.5)
    names, is_old = np.arange(len(X)).astype(str), (np.arange(len(X)) % 2 == 0) & (truth < 3)
    for file, rows in (("old.npz", is_old), ("new.npz", np.arange(len(X)) % 2 == 1)):
        np.savez(tmp_path / file, file_name=names[rows], vectors=X[rows])
    label(
        tmp_path / "old.npz",
        {n: f"c{truth[int(n)]}" for n in names[is_old][::5]},
        out=tmp_path / "run",
    )
    result = predict(tmp_path / "run", tmp_path / "new.npz", out=tmp_path / "next")
    assert (result.groups == np.where(truth[1::2] == 3, 0, -1)).all()
    assert "Possible new classes" in (tmp_path / "next/report.html").read_text()
