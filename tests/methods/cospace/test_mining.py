import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy, multivariate_normal, special_ortho_group
from sklearn.manifold import trustworthiness
from support import clusters, keep_labels

from fewlabel.methods.cospace import mining
from fewlabel.methods.cospace.selection import best_round, select
from fewlabel.neighbours.largevis import align, largevis, neighbour_probabilities


@pytest.mark.parametrize("seed", range(4))
def test_hellinger_equals_numerical_integration(seed):
    roots = np.random.default_rng(seed).normal(size=(2, 2, 2))
    a, b = roots @ roots.transpose(0, 2, 1) + 0.2 * np.eye(2)
    axis, step = np.linspace(-20, 20, 801, retstep=True)
    grid = np.dstack(np.meshgrid(axis, axis))
    p, q = (np.sqrt(multivariate_normal(cov=cov).pdf(grid)) for cov in (a, b))
    assert mining.hellinger(a, b) == pytest.approx(np.sqrt(((p - q) ** 2).sum() * step**2 / 2))


def test_propagation_reaches_the_harmonic_solution():
    space = np.random.default_rng(0).normal(size=(60, 3)).astype("f4")
    codes = np.r_[np.arange(30) % 3, [-1] * 30]
    P = mining.transitions(space).toarray()
    assert_allclose(P.sum(axis=1), 1, atol=1e-5)
    harmonic = np.linalg.solve(np.eye(30) - P[30:, 30:], P[30:, :30] @ np.eye(3)[codes[:30]])
    assert_allclose(mining.propagate(mining.transitions(space), codes)[30:], harmonic, atol=1e-3)


def test_the_criterion_by_hand():
    before, after = np.array([[0.6, 0.4, 0]]), np.array([[0.5, 0.3, 0.2]])
    labels, reliability = mining.criterion(before, after, np.ones((1, 3)))
    assert (labels, reliability) == (0, pytest.approx([0.42 / np.sqrt(0.52 * 0.38)]))
    labels, reliability = mining.criterion(before, after, np.array([[0.2, 0.8, 0]]))
    assert (labels, reliability) == (1, pytest.approx([0.156 / np.sqrt(0.2 * 0.122)]))


def test_the_matrix_equals_a_plain_transcription():
    rng = np.random.default_rng(0)
    before, codes = rng.normal(size=(50, 15)), np.r_[np.arange(40) % 3, [-1] * 10]
    after = before + 0.4 * rng.normal(size=before.shape)

    def covariance(points):
        sample, shrinkage = np.cov(points.T), 15 / (15 + len(points))
        return (1 - shrinkage) * sample + shrinkage * np.trace(sample) / 15 * np.eye(15)

    for row, ours in enumerate(mining.transformation_diagonals(before, after, codes), 40):
        near = [np.argsort(((s[:40] - s[row]) ** 2).sum(axis=1))[:20] for s in (before, after)]
        both, kappa = np.intersect1d(*near), []
        for label in range(3):
            a, b = (covariance(s[[row, *both[codes[both] == label]]]) for s in (before, after))
            det = np.linalg.det
            kappa.append(
                np.exp(-np.sqrt(1 - 2**7.5 * (det(a) * det(b)) ** 0.25 / det(a + b) ** 0.5))
            )
        assert_allclose(ours, np.divide(kappa, sum(kappa)), atol=1e-4)


def test_neighbour_weights_have_the_asked_perplexity():
    distances = np.random.default_rng(0).random((20, 60), "f4")
    assert_allclose(np.exp(entropy(neighbour_probabilities(distances, 12), axis=1)), 12, rtol=0.01)


def test_largevis_keeps_neighbours(digits):
    X = digits.X[:600].astype("f4") / 50
    assert trustworthiness(X, largevis(X, 2)) > 0.95  # two principal components give 0.85


def test_alignment_undoes_a_turn_a_scale_and_a_shift():
    layout = np.random.default_rng(0).normal(size=(40, 15))
    moved = 3 * layout @ special_ortho_group.rvs(15, random_state=0) + 5
    assert_allclose(align(moved, layout), layout, atol=1e-8)


@pytest.mark.parametrize("transformation", [True, False])
def test_rows_that_change_cluster_are_not_mined(transformation):
    before, truth = clusters([80] * 4)
    codes = keep_labels(truth, 20)
    movers = np.flatnonzero((codes == -1) & (truth == 0))[:10]
    after = before.copy()
    after[movers] = clusters([80] * 4)[0][80:90] + 0.1
    found = mining.mine(
        before.astype("f4"), after.astype("f4"), codes, transformation=transformation
    )
    passing = (found.reliability > 0.95) & (found.evidence > 0)
    assert not set(found.rows[passing]) & set(movers)
    assert passing.mean() > 0.8
    assert (found.labels == truth[found.rows])[passing].all()


def test_the_cap_holds_each_class_to_a_share_of_its_claims():
    labels = np.repeat([0, 1], [900, 100])
    found = mining.Candidates(np.arange(1000), labels, np.ones(1000), np.linspace(1, 0.1, 1000))
    assert np.bincount(labels[select(found, 200, capped=True)]).tolist() == [180, 20]
    assert np.bincount(labels[select(found, 200, capped=False)]).tolist() == [200]


def test_a_clearly_worse_round_loses_and_an_equal_later_one_wins():
    losses = np.array([0.1, 0.5, 0.3, 0.2])
    assert best_round([losses, losses - 0.05, losses + 0.3]) == 1
    assert best_round([losses, losses[::-1] + 0.01]) == 1
