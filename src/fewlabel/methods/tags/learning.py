"""Several tags per row, from a few tagged rows and the shape of the pool."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks
from fewlabel.calibration.fitting import novelty_beside
from fewlabel.calibration.leave_one_out import LeaveOneOut, Roles
from fewlabel.calibration.transduction import Transduction
from fewlabel.files.schemes import ABSENT, PRESENT, UNKNOWN
from fewlabel.inference.classifier import Assessment, Classifier, Grounds
from fewlabel.inference.geometry import split
from fewlabel.inference.scorers import LinearOnViews, linear_scores
from fewlabel.inference.tags import TagCalibration
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.tags import odds
from fewlabel.methods.tags.fits import Projections

_UNSURE_BELOW = 0.7
# With a tenth of the rows spoiled, this finds a third of them. 0.06 finds half, and as many others.
_SUSPECT_BELOW = 0.03
# A fit to the pool's own answers gains up to a point at this share, and at 1 loses 5 on defects.
_SELF_TRAINED = 0.4
_FEWEST_ABSENT, _FEWEST_UNLABELLED, _LEAST_DOUBT = 3, 30, 0.02


def learn_tags(pool: Pool, all_marks: IntArray, model_led: ArrayLike | None = None) -> Transduction:
    """`all_marks` has shape (n_rows, n_tags). Two rows or more are tagged, and each tag is used."""
    rows = np.flatnonzero((all_marks != UNKNOWN).any(axis=1))
    marks, views, bursts = all_marks[rows], pool.views_of(rows), pool.bursts_among(rows)
    usable, teaching = Roles.of(model_led, np.zeros(len(all_marks), int), rows)

    # Guesses that were accepted in bulk sharpen the order of the rows, and not the confidence.
    taught = np.where(teaching[:, None], marks, UNKNOWN)
    taught = np.where((taught == PRESENT).any(axis=0), taught, marks)
    projections = Projections.of(pool.sampled)
    first = whole = projections.fit(views, _with_some_absent(taught), bursts)
    if not teaching.all():
        whole = projections.fit(views, _with_some_absent(marks), bursts)

    votes = _votes(taught, bursts, usable)
    scores = linear_scores(pool.sampled.views, first.weights)
    lines = odds.lines_for_pool(first.without_burst, marks == PRESENT, votes, scores)
    left_out = expit(odds.log_odds(first.without_burst, lines))
    chances = expit(odds.log_odds(scores, lines))

    given = all_marks[pool.sample]
    trained = projections.fit_to_pool(np.where(given == UNKNOWN, chances, given))
    blended = (1 - _SELF_TRAINED) * whole.weights + _SELF_TRAINED * trained
    is_open = (given == UNKNOWN).all(axis=1) | ~np.isin(pool.sample, rows[teaching])
    is_open |= is_open.sum() < _FEWEST_UNLABELLED
    weights = _as_sure_as(blended, pool.sampled.views[is_open], chances[is_open], lines)
    scorer = LinearOnViews(pool.geometry, weights)

    thresholds = odds.best_thresholds(chances[is_open])
    kinds = np.unique(marks, axis=0, return_inverse=True)[1].ravel()
    novelty = novelty_beside(pool.chart, pool.positions_of(rows), kinds)
    calibration = TagCalibration(thresholds, _UNSURE_BELOW, novelty, grounds=[])
    if usable.any():
        tags_each = (marks[usable] == PRESENT).sum(axis=1).mean()
        calibration.enrichment = float(tags_each / chances[is_open].sum(axis=1).mean())
    readings = (scorer.read_views(split(pool.views_of(b))) for b in blocks(*pool.views.shape))
    assessed = Assessment.joined(calibration.assess(*reading) for reading in readings)
    calibration.grounds = _grounds(
        assessed, thresholds, marks=marks, bursts=bursts, votes=votes, left_out=left_out
    )

    alone = expit(odds.log_odds(first.without_row, lines)).astype(np.float32)
    is_unlikely = np.where(marks == PRESENT, left_out, 1 - left_out) < _SUSPECT_BELOW
    is_testable = _votes(marks, bursts, np.ones(len(rows), bool)) > 0
    return Transduction(
        Classifier(len(pool.geometry.basis), [], scorer, calibration),
        assessed,
        LeaveOneOut(rows, kinds, bursts, alone),
    ).with_suspects((is_unlikely & is_testable).any(axis=1))


def doubt_about_tags(chances: FloatArray) -> FloatArray:
    """Per row, up to about 1: how much is open about its tags, rare ones above all."""
    doubt = (chances * (1 - chances)) @ (chances.sum(axis=0) + 1) ** -0.5
    return doubt / max(np.quantile(doubt, 0.98), 1e-9) + _LEAST_DOUBT


def _grounds(
    assessed: Assessment,
    thresholds: FloatArray,
    *,
    marks: IntArray,
    bursts: IntArray,
    votes: FloatArray,
    left_out: FloatArray,
) -> list[Grounds]:
    shares = (assessed.probabilities > thresholds).mean(axis=0)
    kinds = np.stack([marks == ABSENT, marks == PRESENT], axis=2)
    tested = (kinds * votes[..., None]).sum(axis=0)
    found = (kinds * (votes * ((left_out > thresholds) == marks))[..., None]).sum(axis=0)
    scenes = np.c_[_n_bursts(marks == ABSENT, bursts), _n_bursts(marks == PRESENT, bursts)]
    return [
        Grounds(
            scenes=np.maximum(scenes[tag], 1),
            tested=tested[tag],
            found=found[tag],
            most_unseen_odds=0,
            shares=np.array([1 - share, share]),
            usual_novelty=float(assessed.novelty.mean()),
        )
        for tag, share in enumerate(shares)
    ]


def _with_some_absent(marks: IntArray) -> IntArray:
    """A tag that is new has been seen only where it is present, and would go to every row."""
    return np.where((marks == ABSENT).sum(axis=0) < _FEWEST_ABSENT, marks.clip(ABSENT), marks)


def _n_bursts(among: BoolArray, bursts: IntArray) -> IntArray:
    return np.array([len(np.unique(bursts[column])) for column in among.T])


def _votes(marks: IntArray, bursts: IntArray, usable: BoolArray) -> FloatArray:
    """Each burst counts once, for the tags that are still both present and absent without it."""
    fewest = np.minimum(_n_bursts(marks == ABSENT, bursts), _n_bursts(marks == PRESENT, bursts))
    per_row = usable / np.maximum(np.bincount(bursts, usable), 1)[bursts]
    return per_row[:, None] * (marks != UNKNOWN) * (fewest > 1)


def _as_sure_as(
    weights: FloatArray, views: FloatArray, chances: FloatArray, lines: FloatArray
) -> FloatArray:
    """Weights for log odds. Only the first fit can be tested, so the last takes its confidence."""
    scores, spread = linear_scores(views, weights), np.array([100.0, 100.0])
    lines = odds.fit_lines(scores, chances, np.ones(scores.shape), start=lines, spread=spread)
    intercepts = odds.log_odds(weights[-1], lines)
    return np.vstack([weights[:-1] * lines[:, 0], intercepts]).astype(np.float32)
