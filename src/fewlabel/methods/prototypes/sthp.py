"""STHP as a scikit-learn estimator, with options for what its paper leaves open."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.calibration.discovery import NO_GROUP, groups_in_pool
from fewlabel.errors import FewLabelError
from fewlabel.labels import UNLABELLED
from fewlabel.methods.prototypes.forest import Forest
from fewlabel.methods.prototypes.hp import HPClassifier
from fewlabel.methods.prototypes.kernels import NONE
from fewlabel.methods.prototypes.pruning import prune
from fewlabel.methods.prototypes.second_opinion import refine_prototypes, second_opinion
from fewlabel.methods.prototypes.self_training import Trace, self_train
from fewlabel.neighbours.search import nearest

_MAX_DEPTH = 5


class STHPClassifier(HPClassifier):
    """The self-training hierarchical prototype-based classifier (Gu 2020, section 4).

    After learning the labelled rows as `HPClassifier` does, it takes in, cycle by cycle, the
    unlabelled rows whose class is clear. With no option set, `fit` is exactly as published.

    `partial_fit` takes chunks of any size, down to one unlabelled row. Rows that no condition
    takes wait in a buffer. It is tried again when labels come, and after every `max_undecided`
    rows, by when the trees have grown evenly enough to judge what the labels alone could not.

    Parameters
    ----------
    n_layers : int or "auto"
        "auto" lets `fit` choose from 1 to 5 layers, without knowing the pool's classes.
    theta, radii, decision_layer
        As for `HPClassifier`.
    gamma : float
        How many times higher than all others a class must score for Condition 3; gamma_o.
    conditions : sequence of int
        The conditions that take rows. (2,), (3,) and (2, 3) are STHP1, 2 and 3 of Table 6.
    max_prototypes : int, optional
        A budget for all classes and layers together. Every class keeps one branch at least.
    max_undecided : int
        The size of the buffer. The oldest rows leave it first.
    refine : bool
        Whether `fit` ends by turning the prototypes toward what sets their classes apart.
    discover : bool
        Whether `fit` gathers rows that are unlike every labelled class into `new_groups_`.

    Attributes
    ----------
    classes_, n_prototypes_, forest_, transduction_, trace_
        As for `HPClassifier`.
    primed_ : Forest
        The trees of the given labels alone, by which each row is judged first.
    undecided_ : ndarray of shape (n_undecided, n_features)
        The buffer, at unit length.
    new_groups_ : ndarray of shape (n_samples,)
        With `discover`: each row's group, from 0 for the largest, or -1. Rows in a group are kept
        out of self-training; `transduction_` still gives their nearest class.
    """

    stored_attributes = (
        *HPClassifier.stored_attributes,
        "primed_",
        "undecided_",
        "rows_since_retry_",
    )
    _set_aside: Sequence[int] | IntArray = ()

    def __init__(
        self,
        n_layers: int | str = 3,
        theta: float = np.pi / 2,
        gamma: float = 1.2,
        *,
        radii: Sequence[float] | None = None,
        decision_layer: int | None = None,
        conditions: Sequence[int] = (2, 3),
        max_prototypes: int | None = None,
        max_undecided: int = 2000,
        refine: bool = False,
        discover: bool = False,
    ) -> None:
        super().__init__(n_layers, theta, radii=radii, decision_layer=decision_layer)
        self.gamma = gamma
        self.conditions = conditions
        self.max_prototypes = max_prototypes
        self.max_undecided = max_undecided
        self.refine = refine
        self.discover = discover

    def _fit(self, X: FloatArray, classes: NDArray[Any], codes: IntArray) -> None:
        known, set_aside = np.flatnonzero(codes != UNLABELLED), np.empty(0, int)
        if self.discover:
            strangeness = nearest(X, X[known], 1)[1][:, 0]
            self.new_groups_ = groups_in_pool(
                strangeness, known, X[known], codes[known], X.__getitem__
            )
            set_aside = np.flatnonzero(self.new_groups_ != NO_GROUP)
        depth, choosing = self.n_layers, self.n_layers == "auto" and self.radii is None
        if choosing or self.refine:
            rows, answers = second_opinion(X, codes)
            rows, answers = (column[~np.isin(rows, set_aside)] for column in (rows, answers))
        if choosing:
            rows_in_order = np.union1d(rows, known)
            places, agreements = np.searchsorted(rows_in_order, rows), {}
            for n_layers in range(self.decision_layer or 1, _MAX_DEPTH + 1):
                self._start(X.shape[1], n_layers)
                self._learn_chunk(X[rows_in_order], classes, codes[rows_in_order])
                agreements[n_layers] = np.sum(self.transduction_[places] == classes[answers])
            depth = max(agreements, key=agreements.__getitem__, default=_MAX_DEPTH)

        self._start(X.shape[1], depth)
        self._set_aside = set_aside
        self._learn_chunk(X, classes, codes)
        self._set_aside = set_aside[:0]
        self.primed_.trim()
        if self.refine:
            refine_prototypes(self.forest_, X[rows], answers, codes[rows] != UNLABELLED)
            nearest_class = self._distances(X).argmin(axis=1)
            self.transduction_ = classes[np.where(codes == UNLABELLED, nearest_class, codes)]

    def _start(self, n_features: int, n_layers: Any) -> None:
        if not self.gamma > 1:
            raise FewLabelError(f"gamma must be above 1, not {self.gamma}.")
        if set(np.ravel(self.conditions)) not in ({2}, {3}, {2, 3}):
            raise FewLabelError(f"conditions must be (2,), (3,) or (2, 3), not {self.conditions}.")
        if self.max_undecided < 0 or (self.max_prototypes is not None and self.max_prototypes < 1):
            raise FewLabelError("max_prototypes must be 1 or more, and max_undecided 0 or more.")
        if n_layers == "auto" and self.radii is None:
            raise FewLabelError('n_layers="auto" needs a whole pool. Call fit before partial_fit.')
        super()._start(n_features, n_layers)
        self.undecided_: FloatArray = np.empty((0, n_features), np.float32)
        self.primed_, self.rows_since_retry_ = Forest.empty(self.forest_.radii, n_features), 0

    def _add_classes(self, classes: NDArray[Any]) -> None:
        known = self.classes_
        super()._add_classes(classes)
        if len(self.classes_) > len(known):
            self.primed_.renumber_classes(np.searchsorted(self.classes_, known), len(self.classes_))

    def _learn(self, X: FloatArray, given: IntArray, owners: IntArray) -> Trace:
        self.rows_since_retry_ += len(X)
        retrying = len(given) > 0 or self.rows_since_retry_ >= self.max_undecided
        n_earlier = len(self.undecided_) if retrying else 0
        pool = np.concatenate([self.undecided_, X]) if n_earlier else X
        trace = super()._learn(pool, given + n_earlier, owners)
        self.primed_.learn(X, given, owners)
        waiting = np.setdiff1d(np.flatnonzero(trace.cycle == NONE), self._set_aside)
        # With one class seen so far, nothing could speak against it, and it would take every row.
        if np.count_nonzero(self.forest_.newest_apex != NONE) >= 2:
            self_train(
                self.forest_,
                self.primed_,
                pool,
                waiting,
                trace,
                self.gamma,
                np.ravel(self.conditions).tolist(),
                retrying,
            )

        left = waiting[trace.cycle[waiting] == NONE]
        if retrying:
            self.undecided_, self.rows_since_retry_ = self.undecided_[:0], 0
        if len(left):
            buffer = np.concatenate(
                [self.undecided_, pool[left[max(len(left) - self.max_undecided, 0) :]]]
            )
            self.undecided_ = buffer[max(len(buffer) - self.max_undecided, 0) :]
        if self.max_prototypes and self.forest_.size > self.max_prototypes:
            trace.prototypes = prune(self.forest_, self.max_prototypes)[trace.prototypes]
        if self.max_prototypes and self.primed_.size > self.max_prototypes:
            prune(self.primed_, self.max_prototypes)
        return trace.of(slice(n_earlier, None))
