"""What a model of tags needs beyond its scores, which are each tag's log odds."""

from dataclasses import dataclass

from fewlabel.arithmetic import NUMPY, Arithmetic, Rows
from fewlabel.arrays import FloatArray
from fewlabel.inference.classifier import Doubting, Doubts, Grounds
from fewlabel.inference.novelty import Novelty


@dataclass
class TagCalibration(Doubting):
    thresholds: FloatArray
    """Per tag, the probability above which an image gets it."""
    unsure_below: float
    novelty: Novelty
    grounds: list[Grounds]
    """Per tag, as for the two classes absent and present."""
    enrichment: float = 1
    """How many times as many tags the tagged rows have as the model expects of the others."""

    def doubts(
        self, scores: Rows, positions: Rows, n_classes: int, xp: Arithmetic = NUMPY
    ) -> Doubts:
        chances, novelty = xp.sigmoid(scores), self.novelty.of(positions, xp)
        has_tag = xp.as_numbers(chances > self.thresholds)
        wrong = has_tag * (1 - chances) + (1 - has_tag) * chances
        return Doubts(chances, novelty, novelty > 1, xp.highest(wrong) > 1 - self.unsure_below)
