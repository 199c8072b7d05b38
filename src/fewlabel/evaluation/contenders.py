"""The methods that are compared. Each takes a split, and returns an answer for every row."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from fewlabel.arrays import FloatArray, IntArray, unit_rows
from fewlabel.cospace.estimator import DeepCoSpace
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.labels import UNLABELLED
from fewlabel.manifold.adapter import adapted_vectors
from fewlabel.manifold.classifier import FewLabelClassifier
from fewlabel.manifold.pool import Pool
from fewlabel.prototypes.hp import HPClassifier
from fewlabel.prototypes.sthp import STHPClassifier


@dataclass
class Trial:
    """One split. Three methods start from the pool's shape, which is learned once for all."""

    y: IntArray
    spared_seconds: float = 0
    """What methods did not spend because of that. It counts toward their time."""
    _learned: tuple[Pool, float] | None = None

    def pool_of(self, X: FloatArray) -> Pool:
        if self._learned is None:
            start = time.perf_counter()
            self._learned = Pool.of(X, self.y), time.perf_counter() - start
        else:
            self.spared_seconds += self._learned[1]
        return self._learned[0]


Contender = Callable[[Trial], IntArray]


def contenders(X: FloatArray, paths: list[Path], options: EmbeddingOptions) -> dict[str, Contender]:
    """`X` holds unit vectors. The libraries' defaults do not suit those, hence the settings."""

    def labels_only(model: Any) -> Contender:
        return lambda t: clone(model).fit(X[t.y != UNLABELLED], t.y[t.y != UNLABELLED]).predict(X)

    def transductive(model: Any, rows: Any = X) -> Contender:
        return lambda t: clone(model).fit(rows, t.y).transduction_

    def adapted(model: Any) -> Contender:
        return lambda t: clone(model).fit(adapted_vectors(t.pool_of(X).views), t.y).transduction_

    @cache
    def graph() -> Any:
        directed = kneighbors_graph(unit_rows(X - X.mean(axis=0)), min(10, len(X) - 1))
        return directed + directed.T

    probe = LogisticRegression(C=100, max_iter=500)
    spreading = LabelSpreading(kernel=lambda *_: graph().copy(), alpha=0.9, max_iter=100)
    self_training = SelfTrainingClassifier(probe, threshold=0.8, max_iter=3)
    return {
        "auto": lambda t: FewLabelClassifier.on(t.pool_of(X)).relabel(t.y).transduction_,
        "sthp": adapted(STHPClassifier()),
        "hp": adapted(HPClassifier()),
        "sthp-raw": transductive(STHPClassifier()),
        "hp-raw": transductive(HPClassifier()),
        "cospace": transductive(DeepCoSpace.embedding_as(options), paths),
        "probe": labels_only(probe),
        "svm": labels_only(SVC(kernel="linear", C=10)),
        "1-nn": labels_only(KNeighborsClassifier(1)),
        "lgc": transductive(spreading),
        "self-training": lambda t: clone(self_training).fit(X, t.y).predict(X),
    }
