"""Which images are copies of another: the same file, or the same picture saved again."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from fewlabel.arrays import BoolArray, IntArray
from fewlabel.embedding.details import frames_in
from fewlabel.embedding.memo import memoised
from fewlabel.files.images import Rendering, UnreadableImage, decode
from fewlabel.files.vectors import Embeddings
from fewlabel.neighbours.copies import close_pairs
from fewlabel.runs.source import Source

NO_ORIGINAL = -1
# Frames from a fixed camera are as close as copies are, so vectors alone must be all but equal.
_EQUAL_VECTORS = 1e-4
# Saving again moves no pixel of such a miniature by more, in nine cases of ten. Camera-trap frames
# with and without an animal differed by 10 at the least.
_MINIATURE, _GREY_LEVELS = 64, 6
_MINIATURES_KEPT = 20_000  # 80 MB


def find_originals(source: Source, embedded: Embeddings) -> IntArray:
    """Per image, the row of the first image that shows the same picture, or `NO_ORIGINAL`."""
    n, digests = len(embedded.file_names), embedded.digests
    firsts, kinds = np.unique(digests or np.arange(n), return_index=True, return_inverse=True)[1:]
    rows = np.sort(firsts)
    vectors = frames_in(embedded.vectors) if embedded.is_fine else embedded.vectors
    pairs, distances = close_pairs(vectors, rows)
    if source.stored or not digests:
        pairs = pairs[distances < _EQUAL_VECTORS]
    elif len(pairs):
        # In this order an image's pairs come close together, so that it is decoded about once.
        places = np.argsort(reverse_cuthill_mckee(_graph(pairs, n).tocsr()))
        pairs = pairs[np.argsort(places[pairs].max(axis=1), kind="stable")]
        pairs = pairs[_look_alike(pairs, source, embedded)]
    links = np.r_[pairs, np.column_stack([np.arange(n), firsts[kinds]])]
    families = connected_components(_graph(links, n), directed=False)[1]
    originals = np.unique(families, return_index=True)[1][families]
    return np.where(originals == np.arange(n), NO_ORIGINAL, originals)


def _graph(links: IntArray, n: int) -> coo_array:
    return coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(n, n))


def families_of(originals: IntArray) -> IntArray:
    """A number per image, which its copies share."""
    return np.where(originals == NO_ORIGINAL, np.arange(len(originals)), originals)


def _look_alike(pairs: IntArray, source: Source, embedded: Embeddings) -> BoolArray:
    rendering = embedded.recipe.rendering if embedded.recipe else Rendering()
    digests = embedded.digests or []

    @lru_cache(_MINIATURES_KEPT)
    def miniature(row: int) -> np.ndarray | None:
        with suppress(UnreadableImage):
            picture = decode(source.find(embedded.file_names[row]), rendering, 4 * _MINIATURE)
            size = _MINIATURE, _MINIATURE
            return np.asarray(picture.convert("L").resize(size, Image.Resampling.LANCZOS)).ravel()
        return None

    def compare(number: int) -> str | None:
        one, other = map(miniature, pairs[number].tolist())
        return None if one is None or other is None else str(abs(one.astype(int) - other).max())

    keys = [f"apart {rendering} {digests[a]} {digests[b]}" for a, b in pairs.tolist()]
    apart = memoised(keys, compare, "Looking for copies", source.progress)
    return np.array([int(levels or 255) <= _GREY_LEVELS for levels in apart], bool)
