"""Capture times, and events: frames that one camera took of one scene within moments."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from fewlabel.arrays import FloatArray, IntArray, blocks, squared_lengths, unit_rows
from fewlabel.embedding.details import frames_in
from fewlabel.embedding.memo import memoised
from fewlabel.estimates.mistakes import summing
from fewlabel.files.capture import capture_time
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.classifier import Assessment, Calibration, Flag
from fewlabel.inference.focus import Gate
from fewlabel.inference.model import Model
from fewlabel.neighbours.bursts import mean_pair_distance
from fewlabel.runs.source import Source

_LONGEST_PAUSE = 30  # in seconds. A camera trap waits about as long between two triggers.
# Of the pool's mean squared distance. It holds for 95% of the steps within camera-trap sequences,
# and parts the pictures of someone who photographs one thing after another.
_SAME_SCENE = 0.5
_MOST_FRAMES = 100  # a longer chain is a production line or a time lapse
# On camera traps these gain 1 to 2 points. Also sharing whether an animal shows loses as much.
_SHARED, _WORTH_OF_A_LABEL = 0.75, 5
_LEAST_AGREEMENT, _BACKGROUND_LEAD = 0.6, 1.5


def capture_times(source: Source, embedded: Embeddings) -> list[str]:
    """Per image, in ISO 8601, or ""."""
    names, digests = embedded.file_names, embedded.digests
    if source.stored or not digests or not isinstance(source.find(names[0]), Path):
        return [""] * len(names)

    def read(row: int) -> str:
        taken = capture_time(source.path / names[row])
        return taken.isoformat() if taken else ""

    keys = [f"time {digest}" for digest in digests]
    return [time or "" for time in memoised(keys, read, "Reading capture times", source.progress)]


def find_events(embedded: Embeddings, times: list[str]) -> IntArray | None:
    """A number per image, which the frames of one event share. None where there is no event."""
    rows = np.flatnonzero(np.array(times, bool) if any(times) else [])
    if len(rows) < 2:
        return None
    start = datetime(2000, 1, 1)
    seconds = np.array(
        [(datetime.fromisoformat(times[r][:19]) - start).total_seconds() for r in rows]
    )
    folders = np.unique(
        [embedded.file_names[r].rpartition("/")[0] for r in rows], return_inverse=True
    )[1]
    order = np.lexsort((seconds, folders))
    rows, follows = rows[order], np.diff(seconds[order]) <= _LONGEST_PAUSE
    follows &= np.diff(folders[order]) == 0
    chains = np.r_[0, np.cumsum(~follows)]
    follows &= np.bincount(chains)[chains[1:]] <= _MOST_FRAMES

    def frames(some: IntArray | slice) -> FloatArray:
        vectors = embedded.vectors[some]
        return unit_rows(frames_in(vectors) if embedded.is_fine else vectors)

    limit = _SAME_SCENE * mean_pair_distance(frames(slice(None, None, 1 + len(times) // 2000)))
    for block in blocks(len(follows), embedded.vectors.shape[1]):
        follows[block] &= (
            squared_lengths(frames(rows[1:][block]) - frames(rows[:-1][block])) < limit
        )
    if not follows.any():
        return None
    events = len(rows) + np.arange(len(times))
    events[rows] = np.r_[0, np.cumsum(~follows)]
    return np.unique(events, return_inverse=True)[1]


@dataclass
class Sharing:
    """An event's frames pool their evidence on what the subject is, not on whether it shows."""

    events: IntArray
    is_subject: FloatArray
    """Per class: 0 for the background, and 1 for the others."""

    @classmethod
    def of(cls, events: IntArray | None, model: Model, chances: FloatArray) -> "Sharing | None":
        """None where the frames of an event mostly get different answers."""
        if events is None or not isinstance(model.classifier.calibration, Calibration):
            return None
        answers, is_subject = chances.argmax(axis=1), np.ones(len(model.classes), np.float32)
        sizes = np.bincount(answers, minlength=len(is_subject))
        if isinstance(scorer := model.classifier.scorer, Gate):
            is_subject -= scorer.is_background
        elif sizes.max() > _BACKGROUND_LEAD * np.sort(sizes)[-2]:
            is_subject[sizes.argmax()] = 0
        rows = np.flatnonzero(is_subject[answers])
        rows = rows[np.argsort(events[rows], kind="stable")]
        agree = (np.diff(answers[rows]) == 0)[np.diff(events[rows]) == 0]
        return cls(events, is_subject) if len(agree) and agree.mean() >= _LEAST_AGREEMENT else None

    def with_mates(self, rows: IntArray) -> IntArray:
        return np.flatnonzero(np.isin(self.events, self.events[rows]))

    def shared(self, chances: FloatArray, codes: IntArray, rows: IntArray) -> FloatArray:
        """`chances` and `codes` are those of `rows`, which make up whole events."""
        events, is_given = np.unique(self.events[rows], return_inverse=True)[1], codes >= 0
        votes = (own := chances * self.is_subject).copy()
        votes[is_given] = _WORTH_OF_A_LABEL * np.diag(self.is_subject)[codes[is_given]]
        pooled = (summing(events, int(events.max()) + 1) @ votes).astype(np.float32) + 1e-30
        pooled = (pooled / pooled.sum(axis=1, keepdims=True))[events] * own.sum(axis=1)[:, None]
        return chances + _SHARED * ~is_given[:, None] * (pooled - own).astype(np.float32)

    def applied(self, answers: Assessment, codes: IntArray, model: Model) -> Assessment:
        calibration = model.classifier.calibration
        assert isinstance(calibration, Calibration)
        chances = self.shared(answers.probabilities, codes, np.arange(len(codes))).astype(
            np.float32
        )
        flags, is_open = answers.flags.copy(), (codes < 0) & (answers.flags != Flag.NOVEL.value)
        is_unsure = chances[is_open].max(axis=1) < calibration.unsure_below
        flags[is_open] = np.where(is_unsure, Flag.UNSURE.value, "").tolist()
        return Assessment(chances, answers.novelty, flags)
