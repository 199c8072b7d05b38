"""What a pool's patches are like, learned with no label."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.embedding.details import N_PATCHES, WIDTH, Records, frames_in, unpack
from fewlabel.inference.focus import Bank
from fewlabel.neighbours.search import nearest
from fewlabel.threads import for_each

# On camera traps, a bank of 1,000 found animals 4 points of AUROC worse than one of 3,000.
_BANK_SIZE, _SAMPLED_IMAGES, _IMAGES_PER_BLOCK = 4000, 1000, 32
_MAX_PAIRS_KEPT = 2_000_000  # 200 MB
_RIDGE = 0.1  # of the mean variance; from 0.1 to 0.5 made no difference
_SCENE_FRAMES, _SCENE_CLOSEST, _MAX_SCENE_CANDIDATES = 12, 6, 20_000


def in_blocks(rows: IntArray, work: Callable[[IntArray], Any]) -> list[Any]:
    """On all cores, and so few images at a time that their patches stay small."""
    starts = range(0, len(rows), _IMAGES_PER_BLOCK)
    results: dict[int, Any] = {}

    def fill(start: int) -> None:
        results[start] = work(rows[start : start + _IMAGES_PER_BLOCK])

    for_each(fill, starts)
    return [results[start] for start in starts]


@dataclass
class PatchPool:
    records: Records
    sample: IntArray
    patch_mean: FloatArray
    whitening: FloatArray
    bank: Bank
    owners: IntArray
    """The image of each patch in `bank`."""
    oddness: FloatArray
    """Of every patch against `bank`, shape (n_images, N_PATCHES)."""
    _likenesses: dict[int, FloatArray] = field(default_factory=dict)
    _scene_oddness: dict[int, FloatArray] = field(default_factory=dict)
    """Both by image. The fits for an audit's folds, or on the page, share most of their labels."""

    @classmethod
    def of(cls, records: Records) -> "PatchPool":
        rng, everything = np.random.default_rng(0), np.arange(len(records))
        sample = np.sort(rng.permutation(everything)[:_SAMPLED_IMAGES])
        patches = unpack(records[sample]).patches.reshape(-1, WIDTH)
        # The nearest may be the patch itself, so it does not count.
        ranks = np.array([0, 1, 1, 1], np.float32) / 3
        banked = rng.permutation(len(patches))[:_BANK_SIZE]
        bank = Bank(patches[banked].astype(np.float16), ranks)
        mean = patches.mean(axis=0)
        patches -= mean
        variances, directions = np.linalg.eigh((patches.T @ patches).astype(float) / len(patches))
        damped = variances.clip(0) + _RIDGE * variances.mean() + 1e-9
        # Turning back makes the result unique, where the directions' signs are not.
        whitening = (directions / np.sqrt(damped)) @ directions.T
        whitening /= np.sqrt(max((variances.clip(0) / damped).sum(), 1e-9))
        oddness = in_blocks(everything, lambda rows: bank.oddness(unpack(records[rows]).patches))
        return cls(
            records=records,
            sample=sample,
            patch_mean=mean,
            whitening=whitening.astype(np.float32),
            bank=bank,
            owners=sample[banked // N_PATCHES],
            oddness=np.concatenate(oddness),
        )

    def oddness_as_new(self, row: int) -> FloatArray:
        """Against the bank without the image's own patches, as a new image would have it."""
        if (is_own := self.owners == row).all():
            return self.oddness[row]
        others = replace(self.bank, patches=self.bank.patches[~is_own])
        return others.oddness(unpack(self.records[[row]]).patches)[0]

    def likeness_to(self, images: IntArray) -> Callable[[IntArray], FloatArray]:
        """From rows to how like each of their patches is to its nearest in each of `images`.

        That has the shape (len(images), len(rows), N_PATCHES).
        """
        if all(image in self._likenesses for image in images):
            return lambda rows: np.array([self._likenesses[image][rows] for image in images], "f4")
        bank = unpack(self.records[images]).patches.transpose(1, 0, 2).reshape(-1, WIDTH)

        def likeness(rows: IntArray) -> FloatArray:
            products = bank @ unpack(self.records[rows]).patches.reshape(-1, WIDTH).T
            return products.reshape(N_PATCHES, len(images), len(rows), N_PATCHES).max(axis=0)

        return likeness

    def keep_likeness_to(self, images: IntArray) -> None:
        new = np.setdiff1d(images, list(self._likenesses))
        if len(new) and (len(self._likenesses) + len(new)) * len(self.records) <= _MAX_PAIRS_KEPT:
            likeness, everything = self.likeness_to(new), np.arange(len(self.records))
            parts = in_blocks(everything, lambda rows: likeness(rows).astype(np.float16))
            self._likenesses.update(zip(new.tolist(), np.concatenate(parts, axis=1), strict=True))

    def scene_oddness(self, rows: IntArray) -> FloatArray:
        """How unlike each patch is to the most similar frames: what moved before a fixed camera."""
        if len(new := np.setdiff1d(rows, list(self._scene_oddness))):
            self._scene_oddness.update(zip(new.tolist(), self._against_scenes(new), strict=True))
        return np.array([self._scene_oddness[row] for row in rows])

    def _against_scenes(self, rows: IntArray) -> FloatArray:
        step = 1 + len(self.records) // _MAX_SCENE_CANDIDATES
        frames = frames_in(self.records[rows]), frames_in(self.records[::step])
        alike = nearest(*frames, _SCENE_FRAMES + 1)[0][:, 1:] * step

        def of(row: int, others: IntArray) -> FloatArray:
            own, theirs = (
                unpack(self.records[[row]]).patches[0],
                unpack(self.records[others]).patches,
            )
            distances = 2 - 2 * (theirs @ own.T).max(axis=1, initial=-1)
            return np.sort(distances, axis=0)[:_SCENE_CLOSEST].mean(axis=0)

        found = in_blocks(np.arange(len(rows)), lambda part: [of(rows[i], alike[i]) for i in part])
        return np.concatenate(found).reshape(-1, N_PATCHES)
