import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest, hypergeom

from fewlabel.estimates.audited import audited_mistakes, expected_mistakes
from fewlabel.estimates.clearing import Check, limit_for_new_images, wanted_for_new_images
from fewlabel.estimates.design import draw_audit, inclusion_chances, worth_of_a_look
from fewlabel.estimates.estimate import share_of_checks
from fewlabel.estimates.weights import NEVER, Round, weigh


def weighed(rounds, n, later=()):
    labelled_at = np.full(n, NEVER)
    for at, rows in [*((one.at + 1, one.rows) for one in rounds), *later]:
        labelled_at[rows] = at
    known = labelled_at != NEVER
    return weigh(rounds, labelled_at=labelled_at, is_evidence=known, cohorts=np.zeros(n, int))


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=40), st.data())
def test_chances_add_up_to_the_sample_and_follow_the_worth(worth, data):
    worth, n = np.array(worth), data.draw(st.integers(1, len(worth)))
    chances = inclusion_chances(worth, n)
    assert chances.sum() == pytest.approx(n)
    assert (chances <= 1).all()
    assert np.ptp((chances / worth)[chances < 1 - 1e-9].tolist() or [0]) < 1e-9


def test_each_image_is_drawn_as_often_as_its_stated_chance():
    rng = np.random.default_rng(0)
    probabilities, drawn = rng.dirichlet([0.2] * 3, 50), np.zeros(50)
    for _ in range(3000):
        rows, chances = draw_audit(probabilities, 15, rng)
        drawn[rows] += 1 / chances / 3000
    assert abs(drawn - 1).max() < 0.15
    doubtful, sure = worth_of_a_look(np.array([[0.5, 0.5], [1, 0]]))
    assert doubtful > 3 * sure > 0


def test_plain_rounds_weigh_as_one_plain_sample():
    rows = np.split(np.arange(100), [1, 30, 31])
    audit = weighed([Round(2 * i, part, None) for i, part in enumerate(rows)], 1000)
    assert audit.weights[:100] == pytest.approx(900 / 100)


def test_sums_are_unbiased_when_the_hard_images_get_labelled_between_rounds():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([0.3, 0.3], 400)
    hardness, errors = probabilities.min(axis=1), []
    for _ in range(600):
        first, chances = draw_audit(probabilities, 40, rng)
        rest = np.setdiff1d(range(400), first)
        hard, rest = np.split(rest[np.argsort(-hardness[rest])], [60])
        second, other_chances = draw_audit(probabilities[rest], 30, rng)
        rounds = [Round(0, first, chances), Round(4, rest[second], other_chances)]
        audit = weighed(rounds, 400, later=[(2, hard)])
        errors.append(audit.weights @ hardness / np.delete(hardness[rest], second).sum() - 1)
    assert abs(np.mean(errors)) < 0.015


def test_intervals_cover_also_where_the_model_is_sure_and_wrong():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([0.1] * 3, 1500)
    answers, covered, by_group = probabilities.argmax(axis=1), [], []
    truth = np.where(rng.random(1500) < 0.2, 2, answers)
    groups = np.arange(1500) % 5
    for _ in range(200):
        rows, chances = draw_audit(probabilities, 150, rng)
        audit, codes = weighed([Round(0, rows, chances)], 1500), np.full(1500, -1)
        codes[rows] = truth[rows]
        tested = probabilities[audit.labels_to_test]
        whole, parts = (
            audited_mistakes(
                expected_mistakes(probabilities[codes < 0], groups[codes < 0] % n, n),
                probabilities,
                tested,
                codes,
                audit,
                groups=groups % n,
                n_groups=n,
            )
            for n in (1, 5)
        )
        wrong = np.bincount(groups, (codes < 0) & (answers != truth))
        covered.append(whole.wrong.low <= wrong.sum() <= whole.wrong.high)
        by_group.append((parts.wrong.low <= wrong) & (wrong <= parts.wrong.high))
        assert parts.wrong.value.sum() == pytest.approx(whole.wrong.value[0])
    assert min(np.mean(covered), np.mean(by_group)) >= 0.92


def test_the_interval_for_held_out_labels_is_wilsons():
    ours, theirs = share_of_checks(17, 20), binomtest(17, 20).proportion_ci(method="wilson")
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=1e-4)


@pytest.mark.parametrize("n_wanted", [30, 45, 77, 105, 200])
def test_in_a_huge_pool_the_promise_is_clopper_and_pearsons(n_wanted):
    check = Check(10 * n_wanted, 10**8, 10**8, 0, n_wanted, n_wanted, 0.05)
    exact = np.sum(binom.cdf(np.arange(n_wanted), n_wanted, 0.05) <= 0.1) - 1
    assert exact - 1 <= check.hits_allowed() <= exact
    assert limit_for_new_images(np.arange(n_wanted), 0.05) == (exact if exact >= 0 else -np.inf)
    assert (n_wanted >= wanted_for_new_images(0.05)) == (exact >= 0)


@pytest.mark.parametrize(("n_wanted", "n_sample"), [(200, 450), (100, 900), (600, 400)])
def test_a_pile_with_too_many_wanted_images_passes_one_time_in_ten_at_most(n_wanted, n_sample):
    rng, n, broken = np.random.default_rng(0), 2000, []
    for _ in range(300):  # wanted images are ranked 0, 1, 2 and so on
        drawn = np.sort(rng.permutation(n)[:n_sample])
        hits = drawn[drawn < n_wanted]
        k = Check(n_sample, n - n_sample, n, 0, len(hits), len(hits), 0.05).hits_allowed()
        broken.append(k >= 0 and hits[k] - k > 0.05 * n_wanted)
    assert 0.01 < np.mean(broken) <= 0.13
    assert hypergeom.pmf(0, n, n_wanted // 20 + 1, n_sample) < 0.1  # so a promise was within reach
