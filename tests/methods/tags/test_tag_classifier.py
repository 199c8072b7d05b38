import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from support import tagged

from fewlabel import FewLabelError, TagClassifier, load, save
from fewlabel.methods.tags.odds import fit_lines


@pytest.fixture(scope="module")
def traits(digits):
    """Tags of handwritten digits, of which the last is rare, and 60 rows that have them."""
    rows = np.random.default_rng(0).permutation(len(digits.X))[:1000]  # they are sorted by writer
    X, truth = digits.X[rows], digits.truth[rows]
    Y = np.column_stack([truth % 2, truth > 4, np.isin(truth, [0, 6, 8, 9]), truth == 7]).astype(
        int
    )
    return X, Y, np.where(np.arange(len(Y))[:, None] < 60, Y, -1)


def test_it_beats_a_probe_per_tag_and_knows_how_often_it_is_right(traits):
    X, Y, given = traits
    model = TagClassifier().fit(X, given)
    probes = [LogisticRegression(max_iter=500).fit(X[:60], tag[:60]) for tag in Y.T]
    probe = np.column_stack([one.decision_function(X[60:]) for one in probes])
    chances, answers = model.label_distributions_[60:], model.transduction_[60:] == 1
    assert average_precision_score(Y[60:], chances) > average_precision_score(Y[60:], probe) + 0.03
    assert abs(chances[answers].mean() - Y[60:][answers].mean()) < 0.05
    assert model.score(X[60:], Y[60:]) == pytest.approx(f1_score(Y[60:], answers, average="macro"))
    assert (model.transduction_[:60] == Y[:60]).all()


def test_an_unknown_tag_is_predicted_and_a_wrong_one_is_suspect():
    X, Y = tagged(500, [0.5, 0.3])
    given = pd.DataFrame(np.where(np.arange(500)[:, None] < 200, Y, np.nan), columns=["a", "b"])
    given.loc[:19, "b"], given.loc[30, "a"] = np.nan, 1 - Y[30, 0]
    model = TagClassifier().fit(X, given)
    assert list(model.classes_) == ["a", "b"]
    assert (model.transduction_[:20, 1] == Y[:20, 1]).all()
    assert list(np.flatnonzero(model.flags_ == "suspect")) == [30]


def test_a_saved_classifier_answers_as_before(traits, tmp_path):
    X, _, given = traits
    save(model := TagClassifier().fit(X[:300], given[:300]), tmp_path / "tags.safetensors")
    assert (load(tmp_path / "tags.safetensors").predict_proba(X) == model.predict_proba(X)).all()
    np.testing.assert_allclose(model.predict_proba(X[:300]), model.label_distributions_, atol=1e-3)


@pytest.mark.parametrize(
    "y", [[0, 1, 0], [[2], [0], [1]], [[0], [0], [-1]], [[1], [-1], [-1]], [[1]], [["a"]] * 3]
)
def test_what_is_no_table_of_tags_is_refused(y):
    with pytest.raises(FewLabelError):
        TagClassifier().fit(np.eye(3), y)


def test_without_a_prior_the_lines_are_those_of_logistic_regression():
    rng = np.random.default_rng(0)
    scores = rng.random((400, 1))
    targets = rng.random((400, 1)) < expit(6 * scores - 2)
    plain = LogisticRegression(alpha=0, tol=1e-8).fit(scores - 0.5, targets[:, 0])
    [line] = fit_lines(
        scores, targets, np.ones((400, 1)), start=np.array([[8, 0]]), spread=np.full(2, 1e4)
    )
    np.testing.assert_allclose(line, [plain.coef_[0, 0], plain.intercept_[0]], atol=1e-3)
