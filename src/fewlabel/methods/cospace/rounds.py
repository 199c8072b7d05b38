"""The loop of Algorithm 4, with its checkpoint."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.errors import counted
from fewlabel.files.atomic import replacing
from fewlabel.inference.scorers import linear_scores
from fewlabel.labels import UNLABELLED
from fewlabel.methods.cospace.selection import best_round, candidates, select
from fewlabel.progress import Progress

if TYPE_CHECKING:
    from fewlabel.methods.cospace.training import Tuner

_PATIENCE, _GIVEN_WEIGHT = 2, 2.0


@dataclass
class State:
    """Everything that the next round needs. Round 0 trains on the given labels alone."""

    before: FloatArray
    after: FloatArray
    mined: IntArray
    mined_in: IntArray
    validation_scores: FloatArray
    """Shape (n_rounds, n_validation, n_classes)."""
    latest: dict[str, NDArray[Any]] = field(default_factory=dict)
    best: dict[str, NDArray[Any]] = field(default_factory=dict)

    def save(self, path: Path, job: str) -> None:
        arrays: dict[str, Any] = {n: v for n, v in vars(self).items() if isinstance(v, np.ndarray)}
        for group in ("latest", "best"):
            arrays |= {f"{group}/{name}": values for name, values in getattr(self, group).items()}
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, job=job, **arrays)

    @classmethod
    def load(cls, path: Path, job: str) -> "State | None":
        """None where the file is absent, damaged, or of another job."""
        try:
            with np.load(path) as stored:
                arrays = dict(stored)
            if str(arrays.pop("job")) != job:
                return None
        except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
            return None
        state = cls(**{name: values for name, values in arrays.items() if "/" not in name})
        for name, values in arrays.items():
            group, _, key = name.partition("/")
            if key:
                getattr(state, group)[key] = values
        return state


def fit_last_layer(features: FloatArray, codes: IntArray) -> FloatArray:
    """The softmax layer, solved exactly: shape (n_features + 1, n_classes), intercept last."""
    known = codes != UNLABELLED
    fitted = LogisticRegression(alpha=0.01, tol=1e-3, max_iter=1000).fit(
        features[known], codes[known]
    )
    layer = np.vstack([fitted.coef_.T, fitted.intercept_]).astype(np.float32)
    return np.hstack([-layer, layer]) / 2 if layer.shape[1] == 1 else layer


@dataclass
class Rounds:
    tuner: "Tuner"
    given: IntArray
    """All given labels. Those at `validation` are hidden until the best round is chosen."""
    validation: IntArray
    criterion: str
    max_per_round: int
    guard: bool
    n_steps: int
    seed: int
    progress: Progress

    def __post_init__(self) -> None:
        self.visible = self.given.copy()
        self.visible[self.validation] = UNLABELLED

    def run(self, frozen: FloatArray, max_rounds: int, checkpoint: Path | None, job: str) -> State:
        state = State.load(checkpoint, job) if checkpoint else None
        if state and len(state.validation_scores) <= max_rounds + 1:
            self.tuner.restore(state.latest)
            self.progress.note(f"Going on after round {len(state.validation_scores) - 1}.")
        else:
            none = np.full(len(self.given), UNLABELLED)
            scores = np.empty((0, len(self.validation), self.given.max() + 1), np.float32)
            state = State(frozen, frozen, none, none.copy(), scores)
        for number in range(len(state.validation_scores), max_rounds + 1):
            if number and (number - self.kept(state) > _PATIENCE or not self._mine(state, number)):
                break
            codes = np.maximum(self.visible, state.mined)
            state.before, state.after = state.after, self._tune(state.after, codes, number)
            scores = linear_scores(state.after[self.validation], fit_last_layer(state.after, codes))
            state.validation_scores = np.concatenate([state.validation_scores, scores[None]])
            state.latest = self.tuner.weights(decoder=True)
            if self.kept(state) == number:
                state.best = state.latest
            if checkpoint:
                state.save(checkpoint, job)
            right = np.sum(scores.argmax(axis=1) == self.given[self.validation])
            self.progress.note(
                f"Round {number}: {counted(int(np.sum(state.mined_in == number)), 'label')} mined, "
                f"{right} of {len(self.validation)} validation labels right."
            )
        return state

    def kept(self, state: State) -> int:
        """The round that would be kept. Going back is possible only to the one last kept."""
        targets = np.eye(self.given.max() + 1)[self.given[self.validation]]
        losses = list(((softmax(state.validation_scores, axis=2) - targets) ** 2).sum(axis=2))
        accepted = (n for n in reversed(range(len(losses))) if best_round(losses[: n + 1]) == n)
        return next(accepted) if self.guard else len(losses) - 1

    def finish(self, state: State) -> tuple[FloatArray, IntArray]:
        """Go back to the kept round. Returns its features, and all labels to learn from them."""
        kept, last = self.kept(state), len(state.validation_scores) - 1
        codes = np.maximum(self.given, np.where(state.mined_in <= kept, state.mined, UNLABELLED))
        self.tuner.restore(state.best)
        features = state.after if kept == last else self.tuner.features("Going back")
        return features, codes

    def _mine(self, state: State, number: int) -> bool:
        self.progress.advance(f"Round {number}: mining")
        codes = np.maximum(self.visible, state.mined)
        if UNLABELLED not in np.maximum(codes, self.given):
            return False
        chances = softmax(linear_scores(state.after, fit_last_layer(state.after, codes)), axis=1)
        features = state.before, state.after
        found = candidates(
            self.criterion, features, chances, self.visible, codes, self.seed + number
        )
        open_ = self.given[found.rows] == UNLABELLED
        found = type(found)(*(column[open_] for column in found))
        taken = select(found, self.max_per_round, capped=self.guard)
        state.mined[found.rows[taken]] = found.labels[taken]
        state.mined_in[found.rows[taken]] = number
        return bool(taken.any())

    def _tune(self, features: FloatArray, codes: IntArray, number: int) -> FloatArray:
        weights = np.where(self.visible != UNLABELLED, _GIVEN_WEIGHT, codes != UNLABELLED)
        # A small class is drawn more often than its share, or the network would forget it.
        weights /= np.sqrt(np.bincount(codes[codes != UNLABELLED])[codes])
        head, stage = fit_last_layer(features, codes), f"Round {number}: training"
        self.tuner.train(
            codes, weights / weights.sum(), head, self.n_steps, self.seed + number, stage
        )
        return self.tuner.features(f"Round {number}: reading features")
