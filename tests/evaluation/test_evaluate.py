import numpy as np
import pytest
from PIL import Image
from scipy.stats import PermutationMethod, combine_pvalues, wilcoxon
from support import read_rows

from fewlabel import FewLabelError, evaluate
from fewlabel.cli.app import main
from fewlabel.evaluation.protocol import compare
from fewlabel.methods.protocol import Lesson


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
    assert len(read_rows(tmp_path / "out/tests.csv")) == 180
    assert Image.open(tmp_path / "out/accuracy.png").width > 500


def test_methods_see_only_the_shown_labels_and_are_scored_on_the_rest():
    truth, bursts = np.repeat([0, 1, -1], [30, 10, 5]), np.arange(45) // 2
    methods = {
        "copies": lambda trial: trial.codes[np.arange(45) ^ 1 * (np.arange(45) < 44)],
        "zero": lambda trial: 0 * trial.codes,
    }
    found = compare(methods, Lesson(None, truth), [1], 4, bursts)
    assert (found.accuracy[0] == 0).all()
    assert found.accuracy[1] == pytest.approx(28 / 36)
    assert found.balanced_accuracy[1] == pytest.approx(0.5)


def test_eq_16_equals_scipys_exact_wilcoxon_tests_combined():
    truth, p_values = np.arange(16) % 2, []
    answers = {"a": np.r_[truth[:13], 1 - truth[13:]], "b": np.r_[1 - truth[:7], truth[7:]]}

    def first(trial):
        leads = (1 * (answers["a"] == truth) - (answers["b"] == truth))[trial.codes == -1]
        exact = wilcoxon(leads[leads != 0], alternative="greater", method=PermutationMethod())
        p_values.append(exact.pvalue)
        return answers["a"]

    found = compare({"a": first, "b": lambda _: answers["b"]}, Lesson(None, truth), [1], 4)
    assert found.fisher_test("a", "b", 1) == pytest.approx(tuple(combine_pvalues(p_values)))


def test_a_class_that_is_too_small_is_named(example):
    with pytest.raises(FewLabelError, match=r'"0" has 6 labelled.*--per-class'):
        evaluate(example.vectors, example.table, per_class=[6])
