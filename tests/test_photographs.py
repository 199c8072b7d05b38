"""The whole way from JPEG files to labels, on crops of the photographs that scikit-image ships."""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageEnhance
from support import keep_labels, probe_answers

from fewlabel import label

PHOTOGRAPHS = (
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "motorcycle_left.png",
    "ihc.png",
    "gravel.png",
)
CROPS_EACH = 15


def write_crops(folder):
    """Each shows another part of its photograph, turned and lit otherwise, and in grey."""
    rng, truth = np.random.default_rng(0), np.repeat(range(len(PHOTOGRAPHS)), CROPS_EACH)
    for row, kind in enumerate(truth):
        whole = Image.open(Path(skimage.data.data_dir, PHOTOGRAPHS[kind])).convert("L")
        side = int(min(whole.size) * rng.uniform(0.25, 0.5))
        left, top = rng.integers(np.array(whole.size) - side).tolist()
        crop = whole.crop((left, top, left + side, top + side)).rotate(90 * int(rng.integers(4)))
        ImageEnhance.Brightness(crop).enhance(rng.uniform(0.6, 1.3)).save(folder / f"{row:03}.jpg")
    return truth


def test_one_label_per_photograph_finds_its_other_crops_better_than_a_probe(tmp_path):
    truth, ours, probes = write_crops(tmp_path), [], []
    for seed in range(4):
        y = keep_labels(truth, 1, seed)
        result = label(tmp_path, {f"{row:03}.jpg": kind for row, kind in enumerate(y)})
        ours.append(np.mean((result.labels.astype(int) == truth)[y == -1]))
        probes.append(np.mean((probe_answers(result.vectors, y) == truth)[y == -1]))
    assert min(ours) > 0.97
    assert np.mean(ours) > np.mean(probes) + 0.02
