import numpy as np
import pytest
from PIL import Image
from scipy.stats import chi2
from support import read_rows

from fewlabel import FewLabelError, evaluate
from fewlabel.cli.app import main
from fewlabel.evaluation.findings import Evaluation
from fewlabel.evaluation.protocol import compare


def test_the_command_compares_all_methods(example, tmp_path, capsys):
    table = tmp_path / "truth.csv"
    table.write_text(
        "".join(f"{name},{label}\n" for name, label in list(example.truth.items())[:400])
    )
    options = ["--labels", table, "--per-class", 2, 12, "--splits", 2, "--out", tmp_path / "out"]
    assert main(["evaluate", *map(str, [example.vectors, *options])]) == 0
    assert "The best method on these images is" in capsys.readouterr().out
    rows = read_rows(tmp_path / "out/accuracy.csv")
    assert len(rows) == 20
    for few, many in zip(rows[::2], rows[1::2], strict=True):
        assert 0.2 < float(few["accuracy"]) < float(many["accuracy"])
    assert len(read_rows(tmp_path / "out/tests.csv")) == 90
    assert Image.open(tmp_path / "out/accuracy.png").width > 500


def test_methods_see_only_the_shown_labels_and_are_scored_on_the_rest():
    truth, bursts = np.repeat([0, 1, -1], [30, 10, 5]), np.arange(45) // 2
    methods = {
        "copies": lambda y: y[np.arange(45) ^ 1 * (np.arange(45) < 44)],
        "zero": np.zeros_like,
    }
    found = compare(methods, truth, [1], 4, bursts)
    assert (found.accuracy[0] == 0).all()
    assert found.accuracy[1] == pytest.approx(28 / 36)
    assert found.balanced_accuracy[1] == pytest.approx(0.5)


def test_fishers_method_on_exact_wilcoxon_tests():
    accuracy = np.stack([np.tile(0.5 + np.arange(1, 7) / 100, (3, 1)), np.full((3, 6), 0.5)])
    evaluation = Evaluation(["a", "b"], [2, 4, 6], accuracy, accuracy, accuracy)
    statistic = -2 * 3 * np.log(1 / 2**6)  # six wins of six, at each of three sizes
    assert evaluation.fisher_test("a", "b") == pytest.approx((statistic, chi2.sf(statistic, 6)))
    assert evaluation.fisher_test("b", "a")[1] == pytest.approx(1)


def test_a_class_that_is_too_small_is_named(example):
    with pytest.raises(FewLabelError, match=r'"0" has 6 labelled.*--per-class'):
        evaluate(example.vectors, example.table, per_class=[6])
