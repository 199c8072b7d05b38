import numpy as np
import pytest
from support import clusters, keep_labels

from fewlabel import FewLabelClassifier
from fewlabel.estimates.collapse import collapse


def collapse_of(X, y):
    return collapse(FewLabelClassifier().fit(X, y).label_distributions_, y, X)


def test_an_unscaled_column_is_named():
    X, truth = clusters([100] * 4)
    assert collapse_of(X, y := keep_labels(truth, 5)) is None
    X[:, 17] = 1e6 * np.random.default_rng(0).normal(size=len(X))
    assert collapse_of(X, y).column == 17


@pytest.mark.parametrize("n_rare", [5, 50])
@pytest.mark.parametrize("noise", [1, 4])
def test_a_pool_that_truly_is_nearly_all_one_class_is_no_collapse(n_rare, noise):
    X, truth = clusters([900, n_rare, n_rare], noise=noise)
    y = keep_labels(truth, 3)
    y[:40] = 0
    assert collapse_of(X, y) is None


def test_a_class_that_takes_the_other_classes_labels_is_named_without_a_column():
    codes = np.array([0, 0, 1, 1, 2, 2, *[-1] * 10])
    probabilities = np.eye(3)[[*[2] * 15, 0]]
    assert collapse(probabilities, codes, np.ones((16, 5))) == (2, 0.9, None)


def test_nothing_is_said_where_nothing_is_predicted():
    assert collapse(np.eye(2)[[0] * 8], np.arange(8) % 2, np.ones((8, 5))) is None
