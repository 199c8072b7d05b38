"""Several tags per row, from a few tagged rows and the shape of the pool."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score
from sklearn.utils import Tags

from fewlabel.arrays import BoolArray, FloatArray, IntArray, blocks, checked
from fewlabel.calibration.classifier import evidence_among
from fewlabel.calibration.fitting import novelty_beside
from fewlabel.calibration.held_out import HeldOut
from fewlabel.errors import FewLabelError
from fewlabel.files.schemes import ABSENT, PRESENT, UNKNOWN
from fewlabel.inference.classifier import Assessment, Classifier, Flag, Grounds
from fewlabel.inference.geometry import split
from fewlabel.inference.scorers import LinearOnViews, linear_scores
from fewlabel.inference.tags import TagCalibration
from fewlabel.labels import UNLABELLED
from fewlabel.methods.manifold.pool import Pool
from fewlabel.methods.tags import odds
from fewlabel.methods.tags.fits import Lenses

_UNSURE_BELOW = 0.7
# With a tenth of the rows spoiled, this finds a third of them. 0.06 finds half, and as many others.
_SUSPECT_BELOW = 0.03
# A fit to the pool's own answers gains up to a point at this share, and at 1 loses 5 on defects.
_SELF_TRAINED = 0.4
_FEWEST_ABSENT, _FEWEST_UNLABELLED, _LEAST_DOUBT = 3, 30, 0.02


class TagClassifier(ClassifierMixin, BaseEstimator):
    """Gives each row any number of tags. It has nothing to tune.

    Attributes
    ----------
    classes_ : ndarray of shape (n_tags,)
        The titles of `Y`'s columns, or their positions.
    label_distributions_ : ndarray of shape (n_samples, n_tags)
        Each tag's calibrated probability, by the model's own opinion.
    thresholds_ : ndarray of shape (n_tags,)
        The probability above which a row gets a tag. It is set for the best F1.
    transduction_ : ndarray of shape (n_samples, n_tags)
        1 or 0: as given, or else as predicted.
    novelty_, flags_
        As for `FewLabelClassifier`. A row is "unsure" or "suspect" if any of its tags is.
    """

    stored_attributes = ("classes_", "calibration_", "geometry_", "weights_")

    def fit(self, X: ArrayLike, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """`y` has shape (n_samples, n_tags): 1 for present, 0 for absent, -1 or NaN for unknown."""
        rows = checked(self, X, reset=True)
        is_labelled = (_marks_of(y, len(rows)) != UNKNOWN).any(axis=1)
        self.pool_ = Pool.of(rows, np.where(is_labelled, 0, UNLABELLED))
        return self.relabel(y, model_led)

    @classmethod
    def on(cls, pool: Pool) -> Self:
        """A classifier that is ready for `relabel`, on a pool whose shape is already learned."""
        classifier = cls()
        classifier.pool_, classifier.n_features_in_ = pool, len(pool.geometry.basis)
        return classifier

    def relabel(self, y: ArrayLike, model_led: ArrayLike | None = None) -> Self:
        """Learn other tags for the fitted rows. See `FewLabelClassifier.fit` for `model_led`."""
        pool, all_marks = self.pool_, _marks_of(y, len(self.pool_.views))
        self.classes_ = np.asarray(getattr(y, "columns", range(all_marks.shape[1])))
        rows = np.flatnonzero((all_marks != UNKNOWN).any(axis=1))
        marks, views, bursts = all_marks[rows], pool.views_of(rows), pool.bursts_among(rows)
        if (lacking := ~(marks == PRESENT).any(axis=0)).any():
            raise FewLabelError(f"No row has the tag {self.classes_[lacking][0]}. Give it to one.")
        if len(rows) < 2:
            raise FewLabelError("Only one row is tagged. Tag a few more, that differ from it.")
        usable, teaching = evidence_among(model_led, np.zeros(len(all_marks), int), rows)

        # Guesses that were accepted in bulk sharpen the order of the rows, and not the confidence.
        taught = np.where(teaching[:, None], marks, UNKNOWN)
        taught = np.where((taught == PRESENT).any(axis=0), taught, marks)
        lenses = Lenses.of(pool.sampled)
        first = whole = lenses.fit(views, _with_some_absent(taught), bursts)
        if not teaching.all():
            whole = lenses.fit(views, _with_some_absent(marks), bursts)
        votes = _votes(taught, bursts, usable)
        scores = linear_scores(pool.sampled.views, first.weights)
        lines = odds.lines_for_pool(first.without_burst, marks == PRESENT, votes, scores)
        left_out = expit(odds.log_odds(first.without_burst, lines))
        chances = expit(odds.log_odds(scores, lines))

        given = all_marks[pool.sample]
        trained = lenses.fit_to_pool(np.where(given == UNKNOWN, chances, given))
        weights = (1 - _SELF_TRAINED) * whole.weights + _SELF_TRAINED * trained
        is_open = (given == UNKNOWN).all(axis=1) | ~np.isin(pool.sample, rows[teaching])
        is_open |= is_open.sum() < _FEWEST_UNLABELLED
        self.geometry_ = pool.geometry
        self.weights_ = _as_sure_as(weights, pool.sampled.views[is_open], chances[is_open], lines)

        thresholds = odds.best_thresholds(chances[is_open])
        kinds = np.unique(marks, axis=0, return_inverse=True)[1].ravel()
        novelty = novelty_beside(pool.chart, pool.positions_of(rows), kinds)
        self.calibration_ = TagCalibration(thresholds, _UNSURE_BELOW, novelty, grounds=[])
        if usable.any():
            tags_each = (marks[usable] == PRESENT).sum(axis=1).mean()
            self.calibration_.enrichment = float(tags_each / chances[is_open].sum(axis=1).mean())
        self._assess_pool()
        self.calibration_.grounds = self._grounds(marks, bursts, votes, left_out > thresholds)
        alone = expit(odds.log_odds(first.without_row, lines)).astype(np.float32)
        self.held_out_ = HeldOut(rows, kinds, bursts, alone)
        is_unlikely = np.where(marks == PRESENT, left_out, 1 - left_out) < _SUSPECT_BELOW
        is_suspect = (is_unlikely & (_votes(marks, bursts, np.ones(len(rows), bool)) > 0)).any(
            axis=1
        )
        self.flags_[rows] = np.where(is_suspect, Flag.SUSPECT.value, "").tolist()
        predicted = self.label_distributions_ > thresholds
        self.transduction_ = np.where(all_marks == UNKNOWN, predicted, all_marks).astype(int)
        return self

    def _assess_pool(self) -> None:
        pool, scorer = self.pool_, LinearOnViews(self.geometry_, self.weights_)
        readings = (scorer.read_views(split(pool.views_of(b))) for b in blocks(*pool.views.shape))
        assessed = Assessment.joined(self.calibration_.assess(*reading) for reading in readings)
        self.label_distributions_, self.novelty_, self.flags_ = assessed

    def _grounds(
        self, marks: IntArray, bursts: IntArray, votes: FloatArray, answers: BoolArray
    ) -> list[Grounds]:
        shares = (self.label_distributions_ > self.thresholds_).mean(axis=0)
        kinds = np.stack([marks == ABSENT, marks == PRESENT], axis=2)
        tested = (kinds * votes[..., None]).sum(axis=0)
        found = (kinds * (votes * (answers == marks))[..., None]).sum(axis=0)
        scenes = np.c_[_n_bursts(marks == ABSENT, bursts), _n_bursts(marks == PRESENT, bursts)]
        return [
            Grounds(
                scenes=np.maximum(scenes[tag], 1),
                tested=tested[tag],
                found=found[tag],
                most_unseen_odds=0,
                shares=np.array([1 - share, share]),
                usual_novelty=float(self.novelty_.mean()),
            )
            for tag, share in enumerate(shares)
        ]

    @property
    def thresholds_(self) -> FloatArray:
        return self.calibration_.thresholds

    def doubt(self) -> FloatArray:
        """Per fitted row, up to about 1: how much is open about its tags, rare ones above all."""
        chances = self.label_distributions_
        doubt = (chances * (1 - chances)) @ (chances.sum(axis=0) + 1) ** -0.5
        return doubt / max(np.quantile(doubt, 0.98), 1e-9) + _LEAST_DOUBT

    def fitted(self) -> Classifier:
        scorer = LinearOnViews(self.geometry_, self.weights_)
        return Classifier(self.n_features_in_, [], scorer, self.calibration_)

    def assess(self, X: Any) -> Assessment:
        """Probabilities, novelty and flags for new rows, in one pass."""
        vectors = checked(self, X, reset=False)
        return self.fitted().assess(vectors)

    def predict_proba(self, X: Any) -> FloatArray:
        return self.assess(X).probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        return (self.predict_proba(X) > self.thresholds_).astype(int)

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The mean of the tags' F1, over what `y` knows."""
        marks = _marks_of(y, len(predicted := self.predict(X)))
        known = marks != UNKNOWN
        scores = f1_score(
            marks * known, predicted * known, average=None if known.shape[1] > 1 else "binary",
            sample_weight=sample_weight, zero_division=np.nan,
        )  # fmt: skip
        return float(np.nanmean(scores))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label, tags.target_tags.two_d_labels = True, True
        tags.target_tags.single_output = False
        return tags


def _marks_of(y: Any, n_rows: int) -> IntArray:
    y = y.toarray() if hasattr(y, "toarray") else y
    try:
        marks = np.nan_to_num(np.asarray(y, float), nan=UNKNOWN)
    except TypeError, ValueError:
        marks = np.empty(0)
    if marks.ndim != 2 or not marks.size or not np.isin(marks, (PRESENT, ABSENT, UNKNOWN)).all():
        raise FewLabelError(
            "y needs a column per tag: 1 for present, 0 for absent, -1 for unknown."
        )
    if len(marks) != n_rows:
        raise FewLabelError(f"X has {n_rows} rows and y has {len(marks)}. Give -1 for unknown.")
    return marks.astype(np.int8)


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
