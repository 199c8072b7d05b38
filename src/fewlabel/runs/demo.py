"""An example folder: handwritten digits from the UCI repository, as scikit-learn ships them."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from fewlabel.files.atomic import replacing, require_writable
from fewlabel.files.sheets import write_csv

_N_IMAGES, _LABELS_PER_CLASS = 600, 6


def write_example(images: Path, table: Path) -> dict[str, str]:
    """Write the images and a few labels, keeping what exists. Returns every image's true label."""
    require_writable(images)
    digits = load_digits()
    truth = {f"{n:03}.png": str(digit) for n, digit in enumerate(digits.target[:_N_IMAGES])}
    for name, ink in zip(truth, digits.images, strict=False):
        if not (images / name).exists():
            picture = Image.fromarray(np.pad(255 - ink * 255 / 16, 1, constant_values=255))
            with replacing(images / name) as partial:
                picture.convert("L").resize((80, 80), Image.Resampling.BICUBIC).save(partial, "PNG")
    if not table.exists():
        shuffled = np.random.default_rng(0).permutation(list(truth)).tolist()
        chosen = [
            name
            for digit in set(truth.values())
            for name in [n for n in shuffled if truth[n] == digit][:_LABELS_PER_CLASS]
        ]
        write_csv(table, [("file_name", "label"), *((n, truth[n]) for n in sorted(chosen))])
    return truth
