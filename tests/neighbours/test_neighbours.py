import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from fewlabel.neighbours.bursts import find_bursts, mean_pair_distance
from fewlabel.neighbours.graphs import smooth
from fewlabel.neighbours.sampling import sample_rows
from fewlabel.neighbours.search import nearest, neighbours


@given(st.integers(1, 120), st.integers(1, 40), st.integers(0, 99))
def test_nearest_equals_sorting_all_distances(n, k, seed):
    queries, references = np.split(np.random.default_rng(seed).normal(size=(20 + n, 7)), [20])
    columns, distances = nearest(queries, references, k)
    exact = cdist(queries, references, "sqeuclidean")
    assert_allclose(distances, np.sort(exact)[:, :k], atol=1e-4)
    assert_allclose(np.take_along_axis(exact, columns, 1), distances, atol=1e-4)


def test_a_row_is_never_its_own_neighbour_even_among_copies():
    columns, _ = neighbours(np.ones((30, 4), np.float32), 5)
    assert not (columns == np.arange(30)[:, None]).any()


def test_smoothing_approaches_the_linear_solution():
    ring = (np.roll(np.eye(40), 1, 0) + np.roll(np.eye(40), -1, 0)) / 2
    values = np.random.default_rng(0).normal(size=(40, 3))
    exact = np.linalg.solve(np.eye(40) - 0.8 * ring, 0.2 * values)
    assert_allclose(smooth(csr_array(ring), values, 0.8), exact, atol=0.02)


def test_bursts_short_and_long_are_found():
    rng = np.random.default_rng(0)
    burst = np.repeat(range(100), [1, 2, 5, 12, 60] * 20)
    rows = (rng.normal(size=(100, 64))[burst] + 0.1 * rng.normal(size=(len(burst), 64))).astype(
        "f4"
    )
    assert adjusted_rand_score(burst, find_bursts(rows, mean_pair_distance(rows))) == 1


def test_a_dense_curve_is_no_burst():
    rows = make_moons(2000, noise=0.1, random_state=0)[0].astype("f4")
    assert np.bincount(find_bursts(rows, mean_pair_distance(rows))).max() < 25


def test_the_sample_ignores_order_and_keeps_preferred_rows():
    rng = np.random.default_rng(0)
    X, preferred, order = rng.normal(size=(500, 8)), np.arange(500) < 9, rng.permutation(500)
    sample = sample_rows(X, preferred, 50)
    assert set(sample) == set(order[sample_rows(X[order], preferred[order], 50)]) > set(range(9))
