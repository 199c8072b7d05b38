"""Showing some of a run's images to the word model: for classes from words, and for a search."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from fewlabel.arrays import FloatArray, IntArray, blocks, unit_rows
from fewlabel.calibration.ridge import ridge
from fewlabel.embedding.details import frames_in
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.prompts import LOGIT_SCALE, description_vectors
from fewlabel.embedding.words import image_vectors, require_word_model
from fewlabel.errors import FewLabelError, counted
from fewlabel.files.given import folded
from fewlabel.files.vectors import Embeddings
from fewlabel.methods.words.hints import Hints, rows_to_show
from fewlabel.methods.words.learner import MISLEADING_BELOW, Verdict
from fewlabel.runs.ledger import Ledger
from fewlabel.runs.source import Source

# With 300 looks three sets lose 0.7 points, and with 800 they gain 0.5.
_LOOKS, _LOOKS_PER_CLASS, _MOST_LOOKS, _CANDIDATES = 500, 10, 2000, 5000

_SHORTLIST, _SEARCH_PENALTY = 100, 0.3


@dataclass
class Words:
    """What the word model made of some rows of the run's images."""

    rows: IntArray
    logits: FloatArray
    """A column for each of `as_given`."""
    as_given: list[str]
    classes: list[str]
    """What each of those is called now. Two may have been merged."""

    def as_named_in(self, ledger: Ledger) -> "Words":
        return replace(self, classes=list(map(ledger.name_now, self.as_given)))

    def hints(self, classes: list[str], among: IntArray | None = None) -> Hints | None:
        """For a fit of `classes` to the sorted rows `among`, or to all."""
        own = [name for name in classes if name in self.classes]
        kept = np.isin(self.rows, self.rows if among is None else among)
        if len(own) < 2 or not kept.any():
            return None
        rows, logits, names = self.rows[kept], self.logits[kept], np.array(self.classes)
        return Hints(
            rows=rows if among is None else np.searchsorted(among, rows),
            logits=np.column_stack([logsumexp(logits[:, names == name], axis=1) for name in own]),
            codes=np.array([classes.index(name) for name in own]),
        )

    def beside(self, labelled: list[str], n_open: int) -> list[str]:
        """The classes of a fit. One with no label needs an unlabelled image that it might be."""
        if len({*self.classes}) < 2 or len({*self.classes} - {*labelled}) > n_open:
            return labelled
        return sorted({*labelled, *self.classes})


def words_summary(verdict: Verdict, hints: Hints, classes: list[str], codes: IntArray) -> Any:
    """`codes` are the labels that were learned from."""
    trust, is_labelled = verdict.trust[hints.codes], np.isin(hints.codes, codes)
    names, is_low = (
        np.array(classes, object)[hints.codes],
        is_labelled & (trust < MISLEADING_BELOW),
    )
    return {
        "images_seen": len(hints.rows),
        "tell_images_apart": hints.aptness >= MISLEADING_BELOW,
        "labels_tested": verdict.n_tested,
        "right": verdict.n_right,
        "set_aside": bool(is_low.sum() > len(names) / 2 and trust.mean() < MISLEADING_BELOW),
        "misleading": names[is_low].tolist(),
        "without_labels": names[~is_labelled].tolist(),
    }


def begin_with_words(ledger: Ledger, source: Source, class_folders: bool | None) -> None:
    """Before the long work."""
    require_pictures(source)
    source.progress.tell(f"  and {counted(len(ledger.named), 'class')} in words")
    if class_folders is None and source.is_place and not ledger.labelled():
        folders = {folded(name.partition("/")[0]) for name in source.names if "/" in name}
        if alike := [name for name in ledger.named if folded(name) in folders]:
            source.progress.note(
                f"With --classes, subfolders such as {alike[0]} are no labels. If they should be, "
                f"add --labels {source}."
            )


def require_pictures(source: Source) -> None:
    require_word_model()
    if source.holds_vectors:
        raise FewLabelError(f"Words need pictures, and {source} holds vectors. Give the images.")


def read_words(
    described: dict[str, str], source: Source, embedded: Embeddings, options: EmbeddingOptions
) -> Words:
    if len(embedded.file_names) < len(described):
        raise FewLabelError(
            f"--classes names {len(described)} classes, and there are fewer images. Words are "
            "weighed against the whole folder, so add images."
        )
    n = int(np.clip(_LOOKS_PER_CLASS * len(described), _LOOKS, _MOST_LOOKS))
    rows, images = _shown(_covering(embedded, n), source, embedded, options)
    phrases = description_vectors(list(described.values()), images, source.progress)
    return Words(rows, LOGIT_SCALE * images @ phrases.T, list(described), list(described))


def search(
    phrase: str, n: int, source: Source, embedded: Embeddings, options: EmbeddingOptions
) -> IntArray:
    """The `n` rows that `phrase` describes best, the best first.

    The word model's scores for a few hundred rows are regressed on the run's own vectors. That
    gives a shortlist from the whole pool, which the word model then puts in order.
    """
    if not any(map(str.isalpha, phrase)):
        raise FewLabelError(f'"{phrase}" is no image\'s name, and holds no words to search for.')
    require_pictures(source)
    rows, images = _shown(_covering(embedded, _LOOKS), source, embedded, options)
    [wanted] = description_vectors([phrase], images, source.progress)
    scores, seen = images @ wanted, _frames(embedded, rows)
    targets = np.exp((scores - scores.max()) / max(2 * scores.std(), 1e-6))  # the best count most
    slopes, _ = ridge(
        seen - seen.mean(axis=0),
        (targets - targets.mean())[:, None],
        np.ones(len(rows)),
        np.arange(len(rows)),
        _SEARCH_PENALTY,
    )
    parts = blocks(*embedded.vectors.shape)
    likely = np.concatenate([_frames(embedded, part) @ slopes[:, 0] for part in parts])
    shortlist = np.argsort(-likely, kind="stable")[: max(2 * n, _SHORTLIST)]
    rows, images = _shown(np.union1d(rows, shortlist), source, embedded, options)
    return rows[np.argsort(-images @ wanted, kind="stable")[:n]]


def _covering(embedded: Embeddings, n: int) -> IntArray:
    """No label has a say, so the word model's cached vectors serve every later fit."""
    digests = embedded.digests or []
    lots = np.array([int(digest[-8:], 16) + 1 for digest in digests]) / 16**8
    candidates = np.argsort(-lots, kind="stable")[:_CANDIDATES]
    return np.sort(candidates[rows_to_show(_frames(embedded, candidates), lots[candidates], n)])


def _shown(
    rows: IntArray, source: Source, embedded: Embeddings, options: EmbeddingOptions
) -> tuple[IntArray, FloatArray]:
    """Those of `rows` that can still be read, and the word model's vectors of them."""
    names = [embedded.file_names[row] for row in rows]
    images = image_vectors(source.find, names, options, source.progress)
    if not (is_read := images.any(axis=1)).any():
        raise FewLabelError(f"The images in {source} can no longer be read. Are they still there?")
    return rows[is_read], images[is_read]


def _frames(embedded: Embeddings, rows: IntArray | slice) -> FloatArray:
    vectors = embedded.vectors[rows]
    return unit_rows(frames_in(vectors) if embedded.is_fine else vectors)
