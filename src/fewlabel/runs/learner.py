"""Fitting a method to a run's vectors, with all its labels or with some of them hidden."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.classifier import Classifier
from fewlabel.labels import UNLABELLED
from fewlabel.methods.protocol import Fit, Lesson, Method
from fewlabel.methods.regions.view import View
from fewlabel.methods.words.hints import seeded
from fewlabel.runs.events import Sharing

N_FOLDS = 5


@dataclass
class Learner:
    method: Method
    embedded: Embeddings
    fitted: IntArray
    """The images that it learns from, in order, and then the teachers, numbered on from those."""
    lesson: Lesson
    """With the vectors as they were embedded, before any focusing."""
    background: int | None = None
    sharing: Sharing | None = None

    def __post_init__(self) -> None:
        self._hints = self.lesson.hints

    def fit(self, codes: IntArray, present: IntArray | None = None) -> tuple[Fit, Classifier]:
        """`codes` has an entry per fitted row. It numbers the classes `present`, or all."""
        hints = self._hints
        self.lesson.hints = hints.renumbered(present) if hints and present is not None else hints
        background = self.background
        if present is not None:
            background = {code: n for n, code in enumerate(present.tolist())}.get(background)
        vectors, subjects, adapter = self._view.focused_by(
            seeded(codes, self.lesson.hints), background
        )
        if adapter is None:  # the pool's shape is learned once, and serves every fit
            self.lesson.codes = codes
            fit = self.method.fit(self.lesson)
            return fit, fit.found.classifier
        fit = self.method.fit(replace(self.lesson, vectors=vectors, subjects=subjects, codes=codes))
        inner, width = fit.found.classifier, self.embedded.vectors.shape[1]
        return fit, replace(inner, n_features=width, adapters=[adapter, *inner.adapters])

    def cross_fit(
        self,
        codes: IntArray,
        rows: IntArray,
        *,
        folds: IntArray,
        tested: BoolArray,
        unused: BoolArray,
    ) -> FloatArray:
        """Probabilities for sorted `rows`, each from a fit without its fold's `tested` labels.

        No fit has the `unused` labels, unless their class has no other. Those two and `folds` have
        an entry per image.
        """
        n_teachers = int(np.sum(self.fitted >= len(folds)))
        own = self.fitted[: len(self.fitted) - n_teachers]

        def per_fitted_row(per_image: BoolArray) -> BoolArray:
            return np.pad(per_image[own], (0, n_teachers))

        is_unused = per_fitted_row(unused)
        is_unused &= np.isin(codes, codes[~is_unused])
        in_words = self._hints.codes if self._hints else np.empty(0, int)
        chances = np.zeros((len(rows), np.r_[codes, in_words].max() + 1), np.float32)
        for fold in np.unique(folds[rows]):
            places = np.flatnonzero(folds[rows] == fold)
            is_hidden = is_unused | per_fitted_row((tested | unused) & (folds == fold))
            teaches = (codes != UNLABELLED) & ~is_hidden
            present = np.union1d(codes[teaches], in_words)
            if len(present) < 2:
                chances[np.ix_(places, present)] = 1
                continue
            visible = np.full(len(codes), UNLABELLED)
            visible[teaches] = np.searchsorted(present, codes[teaches])
            needed = self.sharing.with_mates(rows[places]) if self.sharing else rows[places]
            found = np.zeros((len(needed), chances.shape[1]), np.float32)
            found[:, present] = self._probabilities(visible, present, needed)
            if self.sharing:
                known = np.full(len(folds), UNLABELLED)
                known[own] = np.where(teaches, codes, UNLABELLED)[: len(own)]
                found = self.sharing.shared(found, known[needed], needed)
            chances[places] = found[np.searchsorted(needed, rows[places])]
        return chances

    def _probabilities(self, codes: IntArray, present: IntArray, rows: IntArray) -> FloatArray:
        (fit, classifier), vectors = self.fit(codes, present), self.embedded.vectors
        places = np.searchsorted(self.fitted, rows).clip(max=len(self.fitted) - 1)
        chances = fit.found.assessed.probabilities[places]
        outside = np.flatnonzero(self.fitted[places] != rows)
        for part in (outside[block] for block in blocks(len(outside), vectors.shape[1] // 8)):
            chances[part] = classifier.assess(vectors[rows[part]]).probabilities
        return chances

    @cached_property
    def _view(self) -> View:
        return View(self.lesson.vectors, self.embedded.is_fine)
