"""Learning where subjects are from whole-image labels, and giving each image its vector.

The figures in comments are means over camera traps, magnetic tiles and commutators.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewlabel.arithmetic import NUMPY
from fewlabel.arrays import BoolArray, FloatArray, IntArray, spread_of, squared_lengths, unit_rows
from fewlabel.calibration.leave_one_out import LeaveOneOut
from fewlabel.calibration.ridge import class_balance, ridge_classifier
from fewlabel.embedding.details import WIDTH, frames_in, unpack
from fewlabel.inference.classifier import Adapter
from fewlabel.inference.focus import Bank, Exemplars, Focus, Scaling, Seen, attended, strength_in
from fewlabel.labels import UNLABELLED
from fewlabel.methods.regions.patch_pool import PatchPool, in_blocks
from fewlabel.neighbours.bursts import find_bursts, find_retakes, mean_pair_distance
from fewlabel.neighbours.sampling import thinned_by_class

# Heat is in standard deviations over the pool's patches.
_FIRST_ATTENTION, _ATTENTION, _EXEMPLAR_INVERSE_TEMPERATURE = 2.0, 1.4, 0.5
# Against the pool, against the background, toward the exemplars' mean, and toward the nearest.
_HEAT_SHARES = (0.35, 0.35, 0.55, 0.35)
_POOL_SHARE_WITH_ONE_CLASS = 0.25  # a defect that recurs is not odd in the pool
_N_HOTTEST, _N_HOTTEST_WITH_ONE_CLASS = 2, 3
# With no trust in the subject, and with all. In the second case, a frame at 0.35 suits tiles by
# 3 points, and at 0.7 camera traps by 2.
_SUBJECT_AND_FRAME_SHARES = (0.35, 1), (1, 0.5)
_STRENGTH_SHARE, _OFFSET = 0.5, 2.0
# The subject's left-out margin over the frame's. Three curated sets stay under 0.62, and lose 10 to
# 17 points by trusting the subject. The three field sets lie over 0.72.
_MARGIN_RATIOS, _RIDGE = (0.55, 0.75), 0.3
_MAX_EXEMPLARS, _MAX_BACKGROUND_IMAGES = 400, 150


class Subjects(NamedTuple):
    strength: FloatArray
    """How strongly each image shows any subject."""
    background_rows: IntArray
    """Labelled images of the class that shows none."""
    trust: float
    """From 0, where the labels show that the whole frame is the subject, to 1."""


class Focused(NamedTuple):
    vectors: FloatArray
    """A labelled image's is made as if its burst had no label, so it is like any other's."""
    subjects: Subjects | None = None
    adapter: Adapter | None = None
    """What makes such vectors for new images."""


@dataclass
class _Labelled:
    """The labelled images that the focus learns from."""

    rows: IntArray
    codes: IntArray
    bursts: IntArray
    frames: FloatArray
    patches: FloatArray
    whitened: FloatArray

    def apart(self, among: BoolArray) -> FloatArray:
        """Per image and each of `among`: 0 where the two are of one burst, and otherwise 1."""
        return (self.bursts[:, None] != self.bursts[among]).astype(np.float32)


def learn_focus(pool: PatchPool, codes: IntArray, known_background: int | None) -> Focused:
    """With no label, heat is oddness in the pool. With one class, that class is the background."""
    focus, n_classes = _unlearned(pool), codes.max() + 1
    labelled, left_out, background = _labelled_among(pool, codes, focus), [], 0
    plain_images = labelled.rows[:0]
    if n_classes:
        seeds = _standard(pool.oddness[labelled.rows], pool.oddness)
        if n_classes > 1:
            scene = pool.scene_oddness(labelled.rows)
            seeds = (seeds + _standard(scene, scene)) / 2
            if known_background is None:
                n_labels = np.bincount(codes[codes != UNLABELLED])
                known_background = _background_class(pool, labelled, seeds, n_labels)
            background = known_background
        is_plain = labelled.codes == background
        is_kept = is_plain & (np.cumsum(is_plain) <= _MAX_BACKGROUND_IMAGES)
        pool.keep_likeness_to(plain_images := labelled.rows[is_kept])
        bank = labelled.patches[is_kept].reshape(-1, WIDTH).astype(np.float16)
        focus.background = Bank(bank, np.ones(1, np.float32))
        left_out = [_oddness_against(pool, labelled, is_kept, labelled.apart(is_kept))]
        if n_classes > 1:
            seeds = (seeds + _standard(left_out[0], left_out[0])) / 2
            focus.exemplars = _exemplars(labelled, ~is_plain, seeds)
            apart = labelled.apart(~is_plain)[:, None]
            left_out += focus.exemplars.evidence(labelled.whitened, weights=apart)

    subject, frame, strength = _applied(focus, pool, labelled, left_out, plain_images)
    trust = _subject_trust(labelled, subject, frame, strength) if n_classes > 1 else 1.0
    subject_share, frame_share = (
        np.interp(trust, [0, 1], ends) for ends in _SUBJECT_AND_FRAME_SHARES
    )
    focus.subject, focus.frame = _scaling(subject, subject_share), _scaling(frame, frame_share)
    if n_classes != 1:
        focus.strength = _scaling(strength, _STRENGTH_SHARE * subject_share)
    vectors = focus.joined(subject, frame, strength)
    return Focused(
        vectors, Subjects(strength_in(vectors), np.flatnonzero(codes == background), trust), focus
    )


def _unlearned(pool: PatchPool) -> Focus:
    unscaled = Scaling(np.zeros(1, np.float32), 1)
    return Focus(
        patch_mean=pool.patch_mean,
        whitening=pool.whitening,
        pool=pool.bank,
        background=None,
        exemplars=None,
        heat_weights=np.array([1, 0], np.float32),
        attention=_ATTENTION,
        n_hottest=_N_HOTTEST,
        subject=unscaled,
        frame=unscaled,
        strength=unscaled,
        offset=_OFFSET,
    )


def _labelled_among(pool: PatchPool, codes: IntArray, focus: Focus) -> _Labelled:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(codes != UNLABELLED))
    rows = thinned_by_class(rows, codes, max(_MAX_EXEMPLARS, codes.max() + 1))
    frames, patches = unpack(pool.records[rows])
    pair_distance = mean_pair_distance(sampled := frames_in(pool.records[pool.sample]))
    if codes.max() == 0:
        bursts = find_retakes(frames, sampled[codes[pool.sample] == UNLABELLED], pair_distance)
    else:
        bursts = find_bursts(frames, pair_distance)
    return _Labelled(rows, codes[rows], bursts, frames, patches, focus.whitened(patches))


def _standard(values: FloatArray, among: FloatArray) -> FloatArray:
    return (values - among.mean()) / max(float(among.std()), 1e-6)


def _oddness_against(
    pool: PatchPool, labelled: _Labelled, is_kept: BoolArray, apart: NDArray[Any]
) -> FloatArray:
    """Of each image's patches, against the kept images that are `apart` from it, or else all."""
    likeness = pool.likeness_to(labelled.rows[is_kept])
    apart[~apart.any(axis=1)] = 1

    def of(places: IntArray) -> FloatArray:
        counted = np.where(apart[places].T[..., None], likeness(labelled.rows[places]), -1)
        return 2 - 2 * counted.max(axis=0)

    return np.concatenate(in_blocks(np.arange(len(labelled.rows)), of))


def _exemplars(labelled: _Labelled, among: BoolArray, seeds: FloatArray) -> Exemplars:
    """An image's subject is what is odd in it, and then also what the others' subjects resemble."""
    whitened, seeds = labelled.whitened[among], seeds[among]
    first = attended(whitened, seeds, _FIRST_ATTENTION)
    others = labelled.apart(among)[among] @ first
    agreement = np.einsum("npw,nw->np", whitened, others)
    subjects = attended(whitened, _standard(agreement, agreement) + seeds / 2, _ATTENTION)
    directions = unit_rows(subjects).T
    usual = max(float((labelled.whitened[:64] @ directions).std()), 1e-6)
    return Exemplars(
        directions=np.ascontiguousarray(directions),
        lengths=np.sqrt(squared_lengths(subjects)),
        codes=labelled.codes[among],
        inverse_temperature=_EXEMPLAR_INVERSE_TEMPERATURE / usual,
    )


def _background_class(
    pool: PatchPool, labelled: _Labelled, seeds: FloatArray, n_labels: IntArray
) -> int:
    """The class whose images show least of a subject, which its others share, in most scenes."""
    codes, everyone = labelled.codes, np.ones(len(labelled.codes), bool)
    exemplars, apart = _exemplars(labelled, everyone, seeds), labelled.apart(everyone)

    def strength(heat: FloatArray) -> FloatArray:
        hottest = NUMPY.top(heat, _N_HOTTEST).mean(axis=1)
        return _standard(hottest, hottest)

    mean, closest = exemplars.evidence(labelled.whitened, weights=apart[:, None])
    of_any = strength((_standard(mean, mean) + _standard(closest, closest) + seeds) / 2)
    own_class = apart * (codes[:, None] == codes)
    own_class /= np.maximum(own_class.sum(axis=1, keepdims=True), 1)
    of_own = strength(exemplars.evidence(labelled.whitened, weights=own_class[:, None])[0])
    # Every class's images show the background too, so its patches are found in the others.
    is_kept = np.arange(len(codes)) < _MAX_BACKGROUND_IMAGES
    unshared = strength(_oddness_against(pool, labelled, is_kept, codes[:, None] != codes[is_kept]))
    classes = [codes == code for code in range(len(n_labels))]
    # One imagined ordinary image keeps a class with a single faint label from winning by luck.
    shown = np.array(
        [(of_any + of_own / 2 + unshared)[own].sum() / (own.sum() + 1) for own in classes]
    )
    variety = np.array([spread_of(labelled.frames[own]) ** 2 for own in classes])
    # People label most of what they see most.
    return int((shown - variety / variety.mean() / 2 - np.log(n_labels) / 2).argmin())


def _applied(
    focus: Focus,
    pool: PatchPool,
    labelled: _Labelled,
    left_out: list[FloatArray],
    plain_images: IntArray,
) -> list[FloatArray]:
    """Set the heat's scale from the pool. Returns every image's subject, frame and strength."""
    has_one_class = bool(focus.background and not focus.exemplars)
    likeness = pool.likeness_to(plain_images)
    places = np.full(len(pool.records), -1)
    places[labelled.rows] = np.arange(len(labelled.rows))

    def evidence_for(rows: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        frames, patches = unpack(pool.records[rows])
        whitened, kinds = focus.whitened(patches), [pool.oddness[rows]]
        kinds += [2 - 2 * likeness(rows).max(axis=0)] if focus.background else []
        kinds += focus.exemplars.evidence(whitened) if focus.exemplars else []
        for kind, own in zip(kinds[1:], left_out, strict=True):
            kind[places[rows] >= 0] = own[places[rows][places[rows] >= 0]]
        if has_one_class:  # the labelled images set the threshold, so nothing may flatter them
            for place in np.flatnonzero(places[rows] >= 0):
                kinds[0][place] = pool.oddness_as_new(rows[place])
        return frames, whitened, np.array(kinds)

    sampled = in_blocks(
        pool.sample[:: 1 + len(pool.sample) // 400], lambda rows: evidence_for(rows)[2]
    )
    kinds = np.concatenate(sampled, axis=1).reshape(len(left_out) + 1, -1)
    if has_one_class:  # distances stay as they are, so that a threshold on them is a ratio
        focus.n_hottest = _N_HOTTEST_WITH_ONE_CLASS
        weights, constant = np.array([_POOL_SHARE_WITH_ONE_CLASS, 1]), 0
        focus.attention /= max(float((weights @ kinds).std()), 1e-6)
    else:
        weights = np.array(_HEAT_SHARES if left_out else [1]) / kinds.std(axis=1).clip(1e-6)
        constant = -weights @ kinds.mean(axis=1)
    focus.heat_weights = np.r_[weights, constant].astype(np.float32)

    def parts_for(rows: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        frames, whitened, evidence = evidence_for(rows)
        return focus.parts(Seen(frames, whitened, focus.heat(list(evidence))))

    blocks = in_blocks(np.arange(len(pool.records)), parts_for)
    return list(map(np.concatenate, zip(*blocks, strict=True)))


def _subject_trust(
    labelled: _Labelled, subject: FloatArray, frame: FloatArray, strength: FloatArray
) -> float:
    """By how well a linear fit on each tells the class of labels whose burst is left out."""
    rows, codes, bursts = labelled.rows, labelled.codes, labelled.bursts
    targets = np.eye(codes.max() + 1)[codes]
    weights = class_balance(codes) * LeaveOneOut(rows, codes, bursts, targets).testable

    def margin(*parts: tuple[FloatArray, float]) -> float:
        features = np.column_stack(
            [_scaling(part, share).transform(part[rows]) for part, share in parts]
        )
        _, scores = ridge_classifier(features, codes=codes, bursts=bursts, penalty=_RIDGE)
        return float(weights @ ((scores * targets).sum(axis=1) - scores.mean(axis=1)))

    of_frame = margin((frame, 1))
    ratio = margin((subject, 1), (strength, _STRENGTH_SHARE)) / of_frame if of_frame > 0 else 1
    return float(np.interp(ratio, _MARGIN_RATIOS, [0, 1]))


def _scaling(rows: FloatArray, share: float) -> Scaling:
    return Scaling(rows.mean(axis=0), float(share) / spread_of(rows))
