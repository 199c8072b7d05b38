"""Rows of classes that have no label, and the confidence that they get."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import clusters, keep_labels

from fewlabel import FewLabelClassifier
from fewlabel.neighbours.search import nearest


def test_neighbourhoods_find_unseen_classes_better_than_the_nearest_label(example):
    X, gains = example.embedded.vectors, []
    for seed in range(5):
        unseen = example.codes % 5 == seed
        asked = (y := np.where(unseen, -1, keep_labels(example.codes, 6, seed))) == -1
        model = FewLabelClassifier().fit(X, y)
        alone = nearest(model.positions(X[asked]), model.positions(X[~asked]), 1)[1][:, 0]
        ours, plain = (roc_auc_score(unseen[asked], v) for v in (model.novelty_[asked], alone))
        gains.append(ours - plain)
    assert np.mean(gains) > 0


@pytest.mark.parametrize(("sizes", "per_class"), [([100] * 3, 1), ([500, 20, 20], 5)])
def test_a_tight_group_with_no_label_is_novel_until_it_gets_one(sizes, per_class):
    X, truth = clusters([*sizes, 30])
    group = truth == len(sizes)
    X[group] += 0.8 * (X[group].mean(axis=0) - X[group])
    y = np.where(group, -1, keep_labels(truth, per_class))
    model = FewLabelClassifier().fit(X, y)
    assert (model.flags_[group] == "novel").all()
    assert model.label_distributions_[group].max() < 0.5
    assert np.mean(model.flags_[~group] == "novel") < 0.05
    y[-1] = 0
    assert "novel" not in model.relabel(y).flags_[group]


def test_one_label_each_for_a_hundred_clear_classes_gives_high_confidence():
    X, truth = clusters([20] * 100, noise=0.7)
    model = FewLabelClassifier().fit(X, keep_labels(truth, 1))
    assert np.mean(model.transduction_ == truth) > 0.95
    assert model.label_distributions_.max(axis=1).mean() > 0.8


def test_novelty_moves_smoothly_from_one_row_to_another(digits):
    model = FewLabelClassifier().fit(digits.X, digits.y)
    start, end = model.positions(digits.X[:2])
    path = start + np.linspace(0, 1, 2000, dtype=np.float32)[:, None] * (end - start)
    assert abs(np.diff(model.calibration_.novelty.of(path))).max() < 0.05
