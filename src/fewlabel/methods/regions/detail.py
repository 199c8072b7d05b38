"""Whether a folder needs a look at patches, decided from its frames' vectors."""

from typing import NamedTuple

import numpy as np

from fewlabel.arrays import FloatArray, IntArray, spread_of, unit_rows
from fewlabel.calibration.leave_one_out import LeaveOneOut
from fewlabel.calibration.ridge import ridge_classifier
from fewlabel.labels import UNLABELLED
from fewlabel.neighbours.bursts import find_bursts, mean_pair_distance
from fewlabel.neighbours.search import neighbours

# Squared distances between unit vectors. Two images of a curated set lie 0.85 to 1.8 apart, and two
# of an inspection line 0.44 to 0.57.
_ALL_ALIKE_BELOW = 0.75
# The nearest image lies at 0.17 or more of that in curated sets, and at 0.03 in camera traps.
_FIXED_SCENES_BELOW = 0.12
# Skill runs from 0 for guessing to 1. Curated sets have over 0.45 with three labels per class.
_POOR_SKILL, _ENOUGH_SKILL, _LEAST_TESTS = 0.3, 0.95, 20
_MAX_TESTS = 1000
_PENALTY = 0.1
# 672 patches take four times as long as the frame's 256, and gain 4 points on three field sets.
_PATCHES, _PATCHES_OF_SMALL_IMAGES = 672, 400
_LEAST_PIXELS, _PIXELS_WORTH_ALL = 160**2, 230**2
_MOST_OBLONG, _ONE_SHAPE = 8, 0.2


class Choice(NamedTuple):
    grid: tuple[int, int] | None
    """Rows and columns of patches, or None for the whole frame alone."""
    reason: str


def grid_for(sizes: IntArray) -> tuple[int, int]:
    """It has the shape of the usual frame. `sizes` holds widths and heights."""
    aspects = np.log2(sizes[:, 0] / sizes[:, 1])
    # Where shapes vary, a coarse choice stays the same as the folder grows, and so stays cached.
    usual = np.median(aspects) if aspects.std() < _ONE_SHAPE else np.round(np.median(aspects))
    aspect = np.clip(2**usual, 1 / _MOST_OBLONG, _MOST_OBLONG)
    n = _PATCHES if np.median(sizes.prod(axis=1)) >= _PIXELS_WORTH_ALL else _PATCHES_OF_SMALL_IMAGES
    rows = round(float(np.sqrt(n / aspect)))
    return rows, int(n // rows)


def are_too_small(sizes: IntArray) -> bool:
    return bool(np.median(sizes.prod(axis=1)) < _LEAST_PIXELS)


def choose_detail(frames: FloatArray, codes: IntArray, sizes: IntArray) -> Choice:
    frames, grid = unit_rows(frames), grid_for(sizes)
    if codes.max() == 0:
        return Choice(grid, "what is odd beside one class may be any small part")
    apart = mean_pair_distance(frames)
    skill = _skill(frames, codes, apart)
    if skill is not None and skill > _ENOUGH_SKILL:
        return Choice(None, "whole frames already tell your labels apart")
    if apart < _ALL_ALIKE_BELOW:
        return Choice(grid, "whole frames all look alike")
    if np.median(neighbours(frames, 1)[1]) < _FIXED_SCENES_BELOW * apart:
        return Choice(grid, "most images share their scene with another, as from a fixed camera")
    if skill is not None and skill < _POOR_SKILL:
        return Choice(grid, "whole frames barely tell your labels apart")
    return Choice(None, "the images differ as whole frames")


def _skill(frames: FloatArray, codes: IntArray, apart: float) -> float | None:
    """Of a linear fit on labels whose burst is left out, with each class counting alike."""
    rows = np.flatnonzero(codes != UNLABELLED)
    rows = rows[:: 1 + len(rows) // _MAX_TESTS]
    if len(rows) < _LEAST_TESTS:
        return None
    known, bursts = np.unique(codes[rows], return_inverse=True)[1], find_bursts(frames[rows], apart)
    counts = np.bincount(known)
    features = (frames[rows] - frames.mean(axis=0)) / spread_of(frames)
    _, scores = ridge_classifier(features, codes=known, bursts=bursts, penalty=_PENALTY)
    leave_one_out = LeaveOneOut(rows, known, bursts, scores)
    votes = leave_one_out.votes(leave_one_out.testable & (counts[known] > 2))
    if votes.sum() < _LEAST_TESTS or len(counts) < 2:
        return None
    tested = np.bincount(known, votes) > 0
    recall = np.mean(
        np.bincount(known, votes * leave_one_out.right)[tested] / np.bincount(known, votes)[tested]
    )
    return float((recall - 1 / len(counts)) / (1 - 1 / len(counts)))
