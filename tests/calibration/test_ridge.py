import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from fewlabel.calibration.ridge import ridge


@given(st.sampled_from([4, 40]), st.integers(0, 99))
def test_leave_one_out_answers_equal_refitting_without_the_group(width, seed):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(15, width)), rng.normal(size=(15, 3))
    weights, groups = rng.uniform(0.5, 2, 15), rng.integers(0, 9, 15)
    coefficients, leave_one_out = ridge(X, Y, weights, groups, 0.3)
    reference = Ridge(0.3, fit_intercept=False)
    assert_allclose(coefficients, reference.fit(X, Y, weights).coef_.T, atol=1e-8)
    for group in set(groups):
        out = groups == group
        expected = reference.fit(X[~out], Y[~out], weights[~out]).predict(X[out])
        assert_allclose(leave_one_out[out], expected, atol=1e-8)
