"""The default method on focused vectors, where one class may be the mere background."""

from dataclasses import replace

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.calibration.held_out import HeldOut
from fewlabel.calibration.temperature import sharpness_for
from fewlabel.inference.classifier import Classifier
from fewlabel.inference.focus import Gate
from fewlabel.inference.scorers import LinearOnViews, linear_scores
from fewlabel.methods.manifold.classifier import FewLabelClassifier, Rescoring
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.regions.focusing import Subjects

# Of the odds against the background. It lifts camera traps from an AUROC of 60 to over 80.
_STRENGTH_SHARE = 0.75


def classifier_on(pool: Pool, subjects: Subjects | None) -> FewLabelClassifier:
    """Ready for `relabel`. `subjects` comes with a pool of focused vectors."""
    if subjects is None:
        return FewLabelClassifier.on(pool)
    classifier = GatedClassifier.on(pool)
    classifier.subjects_ = subjects
    return classifier


class GatedClassifier(FewLabelClassifier):
    subjects_: Subjects

    def _rescoring(self, held_out: HeldOut, confidence: float) -> Rescoring:
        """The head says how many images are background, and the strength mostly says which."""
        pool, strength = self.pool_, self.subjects_.strength
        # On the page, classes come and go between two focusings, so the class goes by its rows.
        was_plain = np.isin(held_out.rows, self.subjects_.background_rows)
        background = np.bincount(held_out.codes, was_plain).argmax()
        is_background = np.eye(len(self.classes_), dtype=np.float32)[background]
        scorer = LinearOnViews(self.geometry_, self.weights_)
        sampled = linear_scores(pool.sampled.views, self.weights_)
        gate = Gate(scorer, is_background, sharpness_for(sampled, confidence), 1, 0, 0)

        share = _STRENGTH_SHARE * self.subjects_.trust * was_plain.any()
        self.gate_ = _rank_matched(gate, gate.log_odds(sampled), strength[pool.sample], share)
        return lambda scores, rows: self.gate_.gated(scores, strength[rows])

    def _known(self) -> IntArray:
        return np.union1d(super()._known(), self.gate_.background_among(self.label_distributions_))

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
