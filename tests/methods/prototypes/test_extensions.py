import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score
from support import clusters, keep_labels

from fewlabel import STHPClassifier, load, save


def accuracy(digits, **options):
    return np.mean(STHPClassifier(**options).fit(digits.X, digits.y).transduction_ == digits.truth)


def test_a_stream_of_single_rows_does_as_well_as_the_whole_pool(digits, tmp_path):
    known = digits.y != -1
    model = STHPClassifier().fit(digits.X[known], digits.y[known])
    for number, row in enumerate(np.random.default_rng(0).permutation(digits.X[~known])):
        model.partial_fit([row], [-1])
        if number == 500:
            save(model, tmp_path / "model")
            model = load(tmp_path / "model")
    assert model.score(digits.X, digits.truth) > accuracy(digits) - 0.02


@given(st.integers(12, 120), st.integers(0, 30), st.integers(0, 99))
def test_the_budgets_hold_and_the_trees_stay_whole(budget, buffer, seed):
    X, truth = clusters([300, 40, 10], noise=2, seed=seed, width=12)
    y, order = keep_labels(truth, 2, seed), np.random.default_rng(seed).permutation(350)
    model = STHPClassifier(max_prototypes=budget, max_undecided=buffer).fit(X[y != -1], y[y != -1])
    for rows in np.split(order, 7):
        model.partial_fit(X[rows], [-1] * len(rows))
        assert model.n_prototypes_.sum() <= budget
        assert model.n_prototypes_.min() >= 1
        assert len(model.undecided_) <= buffer
    forest = model.forest_
    for node in range(forest.size):
        children, child = set(), forest.nodes.newest_child[node]
        while child != -1:
            children, child = children | {child}, forest.nodes.older_sibling[child]
        assert children == set(np.flatnonzero(forest.nodes.parent[: forest.size] == node))
        assert bool(children) == (forest.nodes.layer[node] < 2)
    assert_array_equal(model.transduction_, model.predict(X[rows]))


def test_the_chosen_depth_is_about_as_good_as_the_best(digits):
    fixed = [accuracy(digits, n_layers=n) for n in range(1, 6)]
    assert min(fixed) < max(fixed) - 0.03
    assert accuracy(digits, n_layers="auto") > max(fixed) - 0.015


def test_refining_helps(example):
    X, truth = example.embedded.vectors, example.codes
    fits = [
        [STHPClassifier(refine=r).fit(X, keep_labels(truth, 6, s)) for s in range(3)]
        for r in (0, 1)
    ]
    published, refined = (np.mean([m.transduction_ == truth for m in models]) for models in fits)
    assert refined > published + 0.01


def test_unlabelled_classes_become_groups_and_are_not_learned():
    X, truth = clusters([60, 60, 60, 50, 40], noise=0.4)
    y = keep_labels(truth, 5)
    assert (STHPClassifier(discover=True).fit(X, y).new_groups_ == -1).all()
    model = STHPClassifier(discover=True).fit(X, np.where(truth > 2, -1, y))
    assert adjusted_rand_score(np.maximum(truth, 2), model.new_groups_) == 1
    assert (model.trace_.cycle[truth > 2] == -1).all()
