"""Each of Gu's comparators against its paper's formulas, written out slowly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from sklearn.semi_supervised import LabelSpreading
from support import clusters, keep_labels

from fewlabel import FewLabelError, evaluate
from fewlabel.evaluation import anchor_graph
from fewlabel.evaluation.consistency import Consistency
from fewlabel.evaluation.deep_rules import DeepRules
from fewlabel.evaluation.laplacian_svm import LaplacianSVM, Setting
from fewlabel.evaluation.max_cut import MaxCut
from fewlabel.methods.names import COMPARATORS


@pytest.fixture(scope="module")
def pool():
    X, truth = clusters([25, 20, 15], noise=1.5, width=8)
    return normalize(X).astype("f4"), keep_labels(truth, 3)


def graph_of(X, k):
    directed = kneighbors_graph(X, k).toarray()
    return np.maximum(directed, directed.T)


def laplacian_of(W):
    return np.eye(len(W)) - W / np.sqrt(np.outer(W.sum(axis=1), W.sum(axis=1)))


def test_agr_minimises_its_loss_on_the_whole_graph(pool):
    X, y = pool
    weights = anchor_graph.kernel_weights(X, anchor_graph.find_anchors(X))
    Z = weights.toarray().astype(float)
    W, known = Z / Z.sum(axis=0) @ Z.T, y != -1
    penalty = 0.01 * Z.T @ (np.diag(W.sum(axis=1)) - W) @ Z
    soft = Z @ np.linalg.solve(Z[known].T @ Z[known] + penalty, Z[known].T @ np.eye(3)[y[known]])
    assert_allclose(anchor_graph.AnchorGraph(weights).scores(y), soft / soft.sum(axis=0), atol=1e-5)


def test_local_anchor_embedding_finds_the_nearest_point_of_the_triangle():
    anchors = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [9, 9, 9]], "f4")
    above, beside_an_edge, past_a_corner = [0.2, 0.3, 1], [0.4, -1, 0], [2, -1, 0]
    rows = np.array([above, beside_an_edge, past_a_corner], "f4")
    expected = [[0.5, 0.2, 0.3, 0], [0.6, 0.4, 0, 0], [0, 1, 0, 0]]
    assert_allclose(anchor_graph.embedding_weights(rows, anchors).toarray(), expected, atol=0.01)


def test_lgc_equals_scikit_learns_label_spreading(pool):
    X, y = pool
    spreading = LabelSpreading(lambda *_: graph_of(X, 5), alpha=0.99, max_iter=5000, tol=1e-9)
    ours = normalize(Consistency(X @ X.T).scores(y), "l1")
    assert_allclose(ours, spreading.fit(X, y).label_distributions_, atol=1e-3)


def test_ggmc_equals_the_papers_algorithm(pool):
    X, y = pool
    W, identity = graph_of(X, 5), np.eye(len(X))
    L = laplacian_of(W)
    P = np.linalg.inv(L / 0.01 + identity)
    A = P.T @ L @ P + 0.01 * (P - identity).T @ (P - identity)
    Y = 1.0 * (y[:, None] == np.arange(3))
    while len(open_rows := np.flatnonzero(Y.sum(axis=1) == 0)):
        weighted = W.sum(axis=1)[:, None] * Y
        connectivity = (A @ (weighted / weighted.sum(axis=0)))[open_rows]
        row, label = np.unravel_index(connectivity.argmin(), connectivity.shape)
        Y[open_rows[row], label] = 1
    assert_array_equal(MaxCut(X @ X.T).scores(y), Y)


def test_lapsvm_equals_the_solution_of_belkins_dual(pool):
    X, y = pool
    K = np.exp(-((X[:, None] - X).astype(float) ** 2).sum(axis=2) / (2 * 0.8**2))
    signs, J = np.where(y[y != -1] == 0, 1, -1), np.eye(len(X))[y != -1]
    system = 2 * 0.01 * np.eye(len(X)) + 2 * 0.05 * laplacian_of(graph_of(X, 6)) @ K
    expansion = np.linalg.solve(system, J.T * signs)
    Q = signs[:, None] * (J @ K @ expansion)
    beta = minimize(
        lambda b: b @ Q @ b / 2 - b.sum(),
        np.zeros(len(signs)),
        bounds=[(0, 1)] * len(signs),
        constraints={"type": "eq", "fun": signs.__matmul__},
        tol=1e-12,
    ).x
    ours = LaplacianSVM(X @ X.T, Setting(0.8, 0.05, 0.01, 6)).scores(y)[:, 0]
    assert np.ptp(ours) > 1
    assert np.ptp(ours - K @ expansion @ beta) < 0.01  # they differ by the offset


@pytest.mark.parametrize("self_training", [False, True])
def test_the_rules_equal_ones_that_keep_their_prototypes_as_vectors(self_training):
    X, truth = clusters([60, 50, 40], noise=0.7, width=4)
    X, y = normalize(X), keep_labels(truth, 12)
    seen, clouds = [[], [], []], [[], [], []]

    def learn(x, label):
        seen[label].append(x)
        mean = np.mean(seen[label], axis=0)

        def density(point):
            return 1 / (1 + np.sum((point - mean) ** 2) / (1 - mean @ mean))

        densities = [density(centre) for centre, _, _ in clouds[label]]
        if densities and min(densities) - 1e-9 <= density(x) <= max(densities) + 1e-9:
            cloud = min(clouds[label], key=lambda cloud: np.sum((cloud[0] - x) ** 2))
            centre, support, radius = cloud
            if np.linalg.norm(centre - x) <= radius:
                centre = (support * centre + x) / (support + 1)
                cloud[:] = centre, support + 1, np.sqrt((radius**2 + 1 - centre @ centre) / 2)
                return
        clouds[label].append([x, 1, np.sqrt(2 - 2 * np.cos(np.radians(30)))])

    def scores(x):
        return [max(np.exp(-np.sum((x - c[0]) ** 2)) for c in own) for own in clouds]

    taken, waiting = {row: y[row] for row in np.flatnonzero(y != -1)}, np.flatnonzero(y == -1)
    while taken:
        for row, label in taken.items():
            learn(X[row], label)
        found = {row: scores(X[row]) for row in waiting if self_training}
        taken = {row: np.argmax(s) for row, s in found.items() if max(s) > 1.2 * sorted(s)[-2]}
        waiting = [row for row in waiting if row not in taken]
    assert 3 < sum(map(len, clouds)) < sum(map(len, seen))
    ours = DeepRules(X @ X.T, self_training).scores(y)
    assert_allclose(ours, [scores(x) for x in X], atol=1e-5)


def vectors_file(folder, X, truth):
    names = np.arange(len(X)).astype(str)
    np.savez(folder / "vectors.npz", file_name=names, vectors=X)
    return folder / "vectors.npz", dict(zip(names, truth.astype(str), strict=True))


def test_when_named_they_all_learn_clear_classes(tmp_path):
    given = vectors_file(tmp_path, *clusters([50, 50, 50], noise=0.6))
    found = evaluate(*given, methods=COMPARATORS, per_class=[4], splits=4)
    assert found.accuracy.mean(axis=(1, 2)).min() > 0.9


def test_a_pool_too_large_for_all_pairs_is_refused(tmp_path):
    given = vectors_file(tmp_path, *clusters([5001, 5000], width=4))
    with pytest.raises(FewLabelError, match=r"ggmc .* 10,000 at most, not 10,001"):
        evaluate(*given, methods=["agr", "ggmc"])
