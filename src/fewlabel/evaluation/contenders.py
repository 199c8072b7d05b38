"""The methods that are compared. Each takes a split, and returns an answer for every row."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from fewlabel.arrays import FloatArray, IntArray, blocks, unit_rows
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.evaluation.comparators import comparators
from fewlabel.labels import UNLABELLED
from fewlabel.methods.catalogue import method_named
from fewlabel.methods.names import METHODS
from fewlabel.methods.protocol import Lesson, Method

Contender = Callable[[Lesson], IntArray]


def own_methods(options: EmbeddingOptions) -> dict[str, Method]:
    published = {f"{name}-raw": method_named(name, options, adapt=False) for name in ("sthp", "hp")}
    return {name: method_named(name, options) for name in METHODS} | published


def contenders(X: FloatArray, options: EmbeddingOptions) -> dict[str, Contender]:
    """`X` holds unit vectors. The libraries' defaults do not suit those, hence the settings."""

    def labels_only(model: Any) -> Contender:
        def answers(lesson: Lesson) -> IntArray:
            known = lesson.codes != UNLABELLED
            fitted = clone(model).fit(X[known], lesson.codes[known])
            return np.concatenate([fitted.predict(X[b]) for b in blocks(len(X), int(known.sum()))])

        return answers

    def ours(name: str, method: Method) -> Contender:
        as_published = method.needs_pixels or name.endswith("-raw")
        return lambda lesson: method.guess(lesson if as_published else lesson.focused())

    @cache
    def graph() -> Any:
        directed = kneighbors_graph(unit_rows(X - X.mean(axis=0)), min(10, len(X) - 1))
        return directed + directed.T

    probe = LogisticRegression(alpha=0.01, max_iter=500)
    spreading = LabelSpreading(kernel=lambda *_: graph().copy(), alpha=0.9, max_iter=100)
    self_training = SelfTrainingClassifier(probe, threshold=0.8, max_iter=3)
    return {name: ours(name, method) for name, method in own_methods(options).items()} | {
        "probe": labels_only(probe),
        # libsvm's own linear kernel takes one pair of rows at a time.
        "svm": labels_only(SVC(kernel=lambda a, b: a @ b.T, C=10)),
        "1-nn": labels_only(KNeighborsClassifier(1)),
        "lgc": lambda lesson: clone(spreading).fit(X, lesson.codes).transduction_,
        "self-training": lambda lesson: clone(self_training).fit(X, lesson.codes).predict(X),
        **comparators(X),
    }
