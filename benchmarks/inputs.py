"""Seconds for whole commands on inputs of unusual shapes. FOLDER has a subfolder per class."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from common import class_images, keep_labels, measured, print_table
from PIL import Image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
paths, truth = class_images(parser.parse_args().folder.resolve())
rng, rows = np.random.default_rng(), []


def write_labels(names, classes, per_class):
    given = np.flatnonzero(keep_labels(classes, per_class, 0) != -1)
    Path("given.csv").write_text("".join(f"{names[i]},c{classes[i]}\n" for i in given))


def label(title, source):
    rows.append([title, measured("label", source, "--labels", "given.csv", "-o", "run")])


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    for title, size in (("12-megapixel photographs", (4000, 3000)), ("64-pixel tiles", (64, 64))):
        Path(title).mkdir()
        grain = rng.integers(0, 12, (size[1], size[0], 3), np.uint8)  # and so never in the cache
        for n, path in enumerate(paths[:200]):
            picture = np.asarray(Image.open(path).convert("RGB").resize(size, 2)).clip(0, 243)
            Image.fromarray(picture + grain).save(f"{title}/{n}.jpg", quality=90)
        write_labels([f"{n}.jpg" for n in range(200)], truth[:200], 1)
        label(f"200 {title}", title)

    for n_rows, width, n_classes in ((25_000, 768, 256), (25_000, 4096, 10)):
        classes, names = rng.integers(n_classes, size=n_rows), [f"{n}.jpg" for n in range(n_rows)]
        X = rng.normal(size=(n_classes, width))[classes] + 2 * rng.normal(size=(n_rows, width))
        write_labels(names, classes, 6)
        np.savez("pool.npz", file_name=names, vectors=X.astype(np.float32))
        label(f"{n_rows:,} vectors of {width:,} numbers, {n_classes} classes", "pool.npz")
    os.chdir("..")
print_table(["Input", "`fewlabel label`"], rows)
