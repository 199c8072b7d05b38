"""The methods with which Gu (2020, section 6.1) compares STHP. They run only when named."""

import time
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Protocol

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.errors import FewLabelError
from fewlabel.evaluation import anchor_graph
from fewlabel.evaluation.consistency import Consistency
from fewlabel.evaluation.deep_rules import DeepRules
from fewlabel.evaluation.laplacian_svm import SETTINGS, LaplacianSVM
from fewlabel.evaluation.max_cut import MaxCut
from fewlabel.methods.protocol import Lesson

MAX_ROWS = 10_000  # LapSVM then takes 3 GB while it prepares, and keeps 0.8 GB
_ON_ANCHORS = ("agr", "agrl")


class Prepared(Protocol):
    """All that a method knows of a pool before it sees a label."""

    def scores(self, codes: IntArray) -> FloatArray:
        """Shape (n_rows, n_classes). The highest is the answer."""


def comparators(X: FloatArray) -> dict[str, Callable[[Lesson], IntArray]]:
    """`X` holds unit vectors. Each method prepares once, and counts that time in every split."""
    cosines, anchors = cache(lambda: X @ X.T), cache(lambda: anchor_graph.find_anchors(X))
    one_at_a_time = Lock()

    def contender(
        shared: Callable[[], FloatArray], prepare: Callable[[FloatArray], Prepared]
    ) -> Callable[[Lesson], IntArray]:
        @cache
        def prepared() -> tuple[Prepared, float]:
            start = time.perf_counter()
            return prepare(shared()), time.perf_counter() - start

        def answers(lesson: Lesson) -> IntArray:
            start = time.perf_counter()
            with one_at_a_time:
                method, seconds = prepared()
            lesson.spared_seconds += seconds - (time.perf_counter() - start)
            return method.scores(lesson.codes).argmax(axis=1)

        return answers

    graph = anchor_graph.AnchorGraph
    return {
        "agr": contender(anchors, lambda a: graph(anchor_graph.kernel_weights(X, a))),
        "agrl": contender(anchors, lambda a: graph(anchor_graph.embedding_weights(X, a))),
        "lgc-raw": contender(cosines, Consistency),
        "ggmc": contender(cosines, MaxCut),
        "lapsvm1": contender(cosines, lambda c: LaplacianSVM(c, SETTINGS[0])),
        "lapsvm2": contender(cosines, lambda c: LaplacianSVM(c, SETTINGS[1])),
        "lapsvm3": contender(cosines, lambda c: LaplacianSVM(c, SETTINGS[2])),
        "ssdrb": contender(cosines, lambda c: DeepRules(c, self_training=True)),
        "drb": contender(cosines, lambda c: DeepRules(c, self_training=False)),
    }


def require_room(name: str, n_rows: int) -> None:
    if n_rows > MAX_ROWS and name not in _ON_ANCHORS:
        raise FewLabelError(
            f"{name} compares every image with every other, so it takes {MAX_ROWS:,} at most, "
            f"not {n_rows:,}. Evaluate on a sample, or leave it out."
        )
