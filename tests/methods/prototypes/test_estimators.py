import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from paper_sthp import PaperSTHP
from support import estimator_checks, keep_labels

from fewlabel import FewLabelError, HPClassifier, STHPClassifier


@estimator_checks(HPClassifier(), STHPClassifier())
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@st.composite
def cases(draw):
    seed, n_classes = draw(st.integers(0, 10**6)), draw(st.integers(2, 4))
    rng, width = np.random.default_rng(seed), draw(st.sampled_from([3, 8, 200]))
    truth = np.arange(80) % n_classes
    noise = draw(st.sampled_from([0.3, 0.8, 1.5])) * rng.normal(size=(len(truth), width))
    X = 1 + rng.normal(size=(n_classes, width))[truth] + noise
    settings = {
        "n_layers": draw(st.integers(1, 4)),
        "theta": draw(st.sampled_from([np.pi / 2, np.pi / 3, np.pi / 8])),
        "gamma": draw(st.sampled_from([1.05, 1.2, 1.6])),
        "conditions": draw(st.sampled_from([(2,), (3,), (2, 3)])),
    }
    return X, keep_labels(truth, 2, seed), settings, PaperSTHP(n_classes, **settings)


def assert_same_trees(model, paper, X):
    layers, labels = range(len(paper.radii)), range(len(paper.apexes))
    counts = [[len(paper.layer(label, h)) for h in layers] for label in labels]
    assert_array_equal(model.n_prototypes_, counts)
    for h in layers:
        scores = model.set_params(decision_layer=h + 1).class_scores(X)
        assert_allclose(scores, [paper.scores(x, h) for x in X], atol=1e-5)


@given(cases())
def test_fit_and_its_trace_equal_the_plain_transcription(case):
    X, y, settings, paper = case
    model, paper = STHPClassifier(**settings).fit(X, y), paper.chunk(X, y)
    predicted = [np.argmax(paper.scores(x, len(paper.radii) - 1)) for x in X]
    assert_array_equal(model.transduction_, np.where(y == -1, predicted, y))
    assert_same_trees(model, paper, X)

    trace = model.trace_
    expected = [paper.taken.get(row, (-1 if y[row] == -1 else 0, -1, -1)) for row in range(len(y))]
    assert_array_equal(np.c_[trace.cycle, trace.condition, trace.layer], expected)
    for h in range(len(paper.radii)):
        ours = [trace.rows_behind(node).tolist() for node in model.forest_.in_layer(h)]
        theirs = [sorted(p.rows) for label in model.classes_ for p in paper.layer(label, h)]
        assert sorted(ours) == sorted(theirs)


@given(cases(), st.integers(1, 30))
def test_chunks_equal_the_plain_transcription(case, size):
    X, y, settings, paper = case
    model = STHPClassifier(**settings, max_undecided=25)
    unlabelled = np.flatnonzero(y == -1)[:40]
    for rows in [np.flatnonzero(y != -1), *np.split(unlabelled, range(size, 40, size))]:
        model.partial_fit(X[rows], y[rows])
        paper.chunk(X[rows], y[rows])
    assert len(model.undecided_) == len(paper.pool)
    assert_same_trees(model, paper, X)


def test_rows_that_come_before_their_labels_wait_for_them(digits):
    known = digits.y != -1
    model = STHPClassifier().partial_fit(digits.X[~known], digits.y[~known])
    with pytest.raises(FewLabelError, match="No labelled row"):
        model.predict(digits.X)
    model.partial_fit(digits.X[known], digits.y[known])
    whole = STHPClassifier().fit(digits.X, digits.y)
    assert_array_equal(model.predict(digits.X), whole.predict(digits.X))


def test_a_class_may_first_appear_in_a_later_chunk(digits):
    names = np.array(list("jihgfedcba"))[digits.truth]
    model = HPClassifier()
    for name in "cjaebdfghi":
        model.partial_fit(digits.X[names == name], names[names == name])
    whole = HPClassifier().fit(digits.X, names)
    assert_array_equal(model.classes_, whole.classes_)
    assert_allclose(model.class_scores(digits.X), whole.class_scores(digits.X), atol=1e-5)


def test_radii_given_outright_equal_those_from_theta(digits):
    outright = STHPClassifier(radii=[2, 2 - np.sqrt(2)]).fit(digits.X, digits.y)
    from_theta = STHPClassifier(n_layers=2).fit(digits.X, digits.y)
    assert_array_equal(outright.class_scores(digits.X), from_theta.class_scores(digits.X))


def test_hp_ignores_unlabelled_rows(digits):
    known = digits.y != -1
    alone = HPClassifier().fit(digits.X[known], digits.y[known])
    with_pool = HPClassifier().fit(digits.X, digits.y)
    assert_array_equal(with_pool.class_scores(digits.X), alone.class_scores(digits.X))


@pytest.mark.parametrize(
    "setting",
    [
        {"n_layers": 0},
        {"theta": 0},
        {"gamma": 1},
        {"radii": [1, 2]},
        {"decision_layer": 4},
        {"conditions": (1,)},
    ],
)
def test_a_wrong_setting_is_named(digits, setting):
    with pytest.raises(FewLabelError, match=next(iter(setting))):
        STHPClassifier(**setting).fit(digits.X, digits.y)


def test_bounding_distances_changes_no_answer(example, monkeypatch):
    monkeypatch.setattr("fewlabel.methods.prototypes.hp._PAIRS_WORTH_BOUNDING", 0)
    X, y = example.embedded.vectors, keep_labels(example.codes, 4)
    model = STHPClassifier().fit(X, y)
    assert_array_equal(model.transduction_[y == -1], model.predict(X[y == -1]))
