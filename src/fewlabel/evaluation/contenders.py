"""The methods that are compared. Each takes labels, and returns an answer for every row."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from fewlabel.arrays import FloatArray, IntArray, unit_rows
from fewlabel.cospace.estimator import DeepCoSpace
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.labels import UNLABELLED
from fewlabel.manifold.adapter import ManifoldAdapter
from fewlabel.manifold.classifier import FewLabelClassifier
from fewlabel.prototypes.hp import HPClassifier
from fewlabel.prototypes.sthp import STHPClassifier

Contender = Callable[[IntArray], IntArray]


def contenders(X: FloatArray, paths: list[Path], options: EmbeddingOptions) -> dict[str, Contender]:
    """`X` holds unit vectors. The libraries' defaults do not suit those, hence the settings."""

    def labels_only(model: Any) -> Contender:
        return lambda y: model.fit(X[y != UNLABELLED], y[y != UNLABELLED]).predict(X)

    def transductive(model: Any, rows: Any = X) -> Contender:
        return lambda y: model.fit(rows, y).transduction_

    def adapted(model: Any) -> Contender:
        return lambda y: make_pipeline(ManifoldAdapter(), model).fit(X, y)[-1].transduction_

    @cache
    def graph() -> Any:
        directed = kneighbors_graph(unit_rows(X - X.mean(axis=0)), min(10, len(X) - 1))
        return directed + directed.T

    probe = LogisticRegression(C=100, max_iter=500)
    return {
        "auto": transductive(FewLabelClassifier()),
        "sthp": adapted(STHPClassifier()),
        "hp": adapted(HPClassifier()),
        "sthp-raw": transductive(STHPClassifier()),
        "hp-raw": transductive(HPClassifier()),
        "cospace": transductive(DeepCoSpace.embedding_as(options), paths),
        "probe": labels_only(probe),
        "svm": labels_only(SVC(kernel="linear", C=10)),
        "1-nn": labels_only(KNeighborsClassifier(1)),
        "lgc": transductive(
            LabelSpreading(kernel=lambda *_: graph().copy(), alpha=0.9, max_iter=100)
        ),
        "self-training": lambda y: (
            SelfTrainingClassifier(probe, threshold=0.8, max_iter=3).fit(X, y).predict(X)
        ),
    }
