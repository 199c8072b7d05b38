"""From descriptions to the vectors of phrases that suit a pool's kind of picture."""

from collections.abc import Sequence

import numpy as np

from fewlabel.arrays import FloatArray, unit_rows
from fewlabel.embedding.words import phrase_vectors
from fewlabel.progress import Progress

LOGIT_SCALE = 117.0
"""The word model's own, from the likeness of unit vectors to log odds."""

_ALWAYS = "a photo of {}.", "this is a photo of {}."
_KINDS = (
    "a close-up photo of {}.",
    "a blurry photo of {}.",
    "an aerial photo of {}.",
    "a satellite image of {}.",
    "a trail camera photo of {}.",
    "a microscope image of {}.",
    "a product photo of {}.",
    "a black and white photo of {}.",
    "a drawing of {}.",
    "a medical scan of {}.",
    "an underwater photo of {}.",
    "a surface with {}.",
    "a scanned document of {}.",
)
_N_KINDS = 3  # on aerial sets they gain two points over `_ALWAYS`, and five gain no more


def description_vectors(
    descriptions: Sequence[str], images: FloatArray, progress: Progress
) -> FloatArray:
    """A unit row for each. `images` are the word model's vectors of some of the pool."""
    kinds = phrase_vectors([kind.format("something") for kind in _KINDS], progress)
    likeliest = np.argsort(-kinds @ images.mean(axis=0))[:_N_KINDS]
    templates = [*_ALWAYS, *(_KINDS[place] for place in likeliest)]
    phrases = [template.format(text) for text in descriptions for template in templates]
    vectors = phrase_vectors(phrases, progress).reshape(len(descriptions), len(templates), -1)
    return unit_rows(vectors.mean(axis=1))
