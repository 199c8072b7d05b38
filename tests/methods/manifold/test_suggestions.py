import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import clusters

from fewlabel import FewLabelClassifier, suggest


def ask(X, truth, rounds):
    y = np.full(len(truth), -1)
    for n in rounds:
        rows = suggest(X, y, n, random_state=0)
        y[rows] = truth[rows]
    return y


@settings(max_examples=25)
@given(st.integers(1, 40), st.integers(0, 50), st.integers(0, 99))
def test_suggestions_are_distinct_unlabelled_and_as_many_as_there_can_be(n_rows, n, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (n_rows, 3))
    y = np.where(rng.random(n_rows) < rng.random(), rng.integers(0, 3, n_rows), -1)
    rows = suggest(X, y, n, random_state=seed)
    assert len(set(rows)) == len(rows) == min(n, np.sum(y == -1))
    assert (y[rows] == -1).all()


def test_suggested_labels_beat_twice_as_many_random_ones(digits):
    def accuracy(y):
        return np.mean(FewLabelClassifier().fit(digits.X, y).transduction_ == digits.truth)

    ranks = [np.random.default_rng(seed).permutation(len(digits.y)) for seed in range(3)]
    at_random = [accuracy(np.where(rank < 60, digits.truth, -1)) for rank in ranks]
    assert accuracy(ask(digits.X, digits.truth, [15, 15])) > np.mean(at_random)


def test_rare_classes_are_found():
    X, truth = clusters([1485, 5, 5, 5])
    assert set(ask(X, truth, [10, 10])) == {-1, 0, 1, 2, 3}


def test_a_burst_gets_one_suggestion_and_a_labelled_burst_none():
    pictures, truth = clusters([30, 30], noise=2)
    burst = np.repeat(range(60), 6)
    X = pictures[burst] + 0.1 * np.random.default_rng(0).normal(size=(360, 96))
    y = np.where(np.arange(360) % 60 == 0, truth[burst], -1)
    asked = burst[suggest(X, y, 50, random_state=0)]
    assert len(set(asked) - set(burst[y != -1])) == 50
