"""The threshold from good rows alone, on vectors whose views and retakes are known."""

import numpy as np
import pytest

from fewlabel.inference.classifier import Flag
from fewlabel.methods.one_class import learn_one_class


def shots(views, n_each, rng, noise=0.05):
    return np.repeat(views, n_each, axis=0) + noise * rng.standard_normal((len(views) * n_each, 64))


def share_flagged(labelled, unlabelled, new):
    codes = np.r_[np.zeros(len(labelled), int), np.full(len(unlabelled), -1)]
    found = learn_one_class(np.r_[labelled, unlabelled].astype("f4"), codes, None)
    return np.mean(found.classifier.assess(new.astype("f4")).flags == Flag.NOVEL.value)


@pytest.mark.parametrize(("n_labelled", "n_unlabelled"), [(12, 0), (3, 10)])
def test_with_fixed_views_a_fault_smaller_than_their_differences_is_flagged(
    n_labelled, n_unlabelled
):
    views = (rng := np.random.default_rng(0)).standard_normal((10, 64))
    pool = shots(views, n_labelled, rng), shots(views, n_unlabelled, rng)
    assert 0.02 < share_flagged(*pool, shots(views, 30, rng)) < 0.25
    assert share_flagged(*pool, shots(views, 30, rng, noise=0.15)) > 0.95


@pytest.mark.parametrize(("n_retakes", "n_unlabelled"), [(3, 0), (10, 100)])
def test_retakes_do_not_make_every_other_part_look_odd(n_retakes, n_unlabelled):
    parts = (rng := np.random.default_rng(0)).standard_normal((440, 64))
    labelled = shots(parts[:40], n_retakes, rng)
    assert share_flagged(labelled, parts[40:][:n_unlabelled], parts[140:]) < 0.25
