"""The default method on focused vectors, where one class may be the mere background."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fewlabel.arrays import FloatArray, IntArray, blocks
from fewlabel.calibration.classifier import Readings
from fewlabel.calibration.discovery import groups_in_pool
from fewlabel.inference.classifier import Classifier, Flag
from fewlabel.inference.focus import Gate
from fewlabel.inference.geometry import split
from fewlabel.inference.scorers import LinearOnViews
from fewlabel.methods.manifold.classifier import FewLabelClassifier
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.regions.focusing import Subjects

# Of the odds against the background. It lifts camera traps from an AUROC of 60 to over 80.
_STRENGTH_SHARE = 0.75


def classifier_on(pool: Pool, subjects: Subjects | None) -> FewLabelClassifier:
    """Ready for `relabel`. `subjects` comes with a pool of focused vectors."""
    if subjects is None:
        return FewLabelClassifier.on(pool)
    classifier = _GatedClassifier.on(pool)
    classifier.subjects_ = subjects
    return classifier


class _GatedClassifier(FewLabelClassifier):
    subjects_: Subjects

    def relabel(self, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """The head says how many images are background, and the strength mostly says which."""
        super().relabel(y, model_led)
        pool, held_out, strength = self.pool_, self.held_out_, self.subjects_.strength
        scorer = LinearOnViews(self.geometry_, self.weights_)
        # On the page, classes come and go between two focusings, so the class goes by its rows.
        was_plain = np.isin(held_out.rows, self.subjects_.background_rows)
        background, given = np.bincount(held_out.codes, was_plain).argmax(), strength[held_out.rows]
        is_background = np.eye(len(self.classes_), dtype=np.float32)[background]
        gate = Gate(scorer, is_background, self.calibration_.sharpness, 1, 0, 0)

        own = gate.log_odds(scorer.read_views(split(pool.views_of(pool.sample)))[0])
        share = _STRENGTH_SHARE * self.subjects_.trust * was_plain.any()
        self.gate_ = gate = _rank_matched(gate, own, strength[pool.sample], share)

        def readings() -> Iterator[Readings]:
            for block in blocks(*pool.views.shape):
                scores, positions = scorer.read_views(split(pool.views_of(block)))
                yield gate.gated(scores, strength[block]), positions

        held_out = replace(held_out, scores=gate.gated(held_out.scores, given))
        self._conclude(held_out, self.flags_[held_out.rows] == Flag.SUSPECT, readings())
        return self

    def new_groups(self) -> IntArray:
        known = np.union1d(
            self.held_out_.rows, self.gate_.background_among(self.label_distributions_)
        )
        labelled = self.calibration_.references, self.calibration_.reference_codes
        return groups_in_pool(self.novelty_, known, *labelled, self.pool_.positions_of)

    def fitted(self) -> Classifier:
        return replace(super().fitted(), scorer=self.gate_)


def _rank_matched(gate: Gate, own: FloatArray, strength: FloatArray, share: float) -> Gate:
    """Log odds that are ordered by the blend, are as spread as `own`, and as often above zero."""
    weights = np.array([1 - share, share]) / np.maximum([own.std(), strength.std()], 1e-6)
    blend = weights[0] * own + weights[1] * strength
    weights *= (factor := own.std() / max(float(blend.std()), 1e-6))
    below = float(np.clip(np.mean(own < 0), 0.02, 0.98))
    constant = np.quantile(own, below) - factor * np.quantile(blend, below)
    own_weight, strength_weight = weights.tolist()
    return replace(
        gate, own_weight=own_weight, strength_weight=strength_weight, constant=float(constant)
    )
