"""Classes from words beside SigLIP alone, which runs on the same engine: accuracy and time."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from common import class_images, keep_labels, print_table
from PIL import Image

from fewlabel import label
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.words import image_vectors, phrase_vectors
from fewlabel.progress import SILENT

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("words", type=Path, help='JSON: {"set": {"subfolder": "its words"}}')
parser.add_argument("folders", nargs="+", type=Path, help="sets, with a subfolder per class")
parser.add_argument("--grow", type=int, metavar="N", help="pools of N crops, with no labels")
parser.add_argument("--sample", type=int, metavar="N", help="run SigLIP alone on N, and scale up")
parser.add_argument("--cached", action="store_true", help="use the usual cache, and time nothing")
options = parser.parse_args()


def grown(paths, truth, folder):
    rng, sources = np.random.default_rng(0), np.arange(options.grow) % len(paths)
    for number, source in enumerate(sources):
        with Image.open(paths[source]) as picture:
            margins = rng.integers(0, min(picture.size) // 10, 4) * [1, 1, -1, -1]
            box = np.add(margins, [0, 0, *picture.size]).tolist()
            picture.crop(box).save(folder / f"{number:06}.jpg")
    return sorted(folder.glob("*.jpg")), truth[sources]


def siglip_alone(paths, words):
    images = image_vectors(Path, list(map(str, paths)), EmbeddingOptions(), SILENT)
    return (images @ phrase_vectors([f"a photo of {w}." for w in words], SILENT).T).argmax(axis=1)


def timed(work, scratch):
    """From a cache that holds the converted networks and no vector."""
    if not options.cached:
        (scratch / "cache/vectors-1.sqlite").unlink()
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def percent_right(result, truth, words):
    return 100 * np.mean((result.labels == np.array(words)[truth])[~result.is_given])


def row_for(folder, scratch):
    by_folder = json.loads(options.words.read_text())[folder.name]
    words, (paths, truth) = [by_folder[name] for name in sorted(by_folder)], class_images(folder)
    if options.grow:
        paths, truth = grown(paths, truth, Path(tempfile.mkdtemp(dir=scratch)))
    label(list(paths[:2]), classes=["one", "two"])  # converts the networks
    some = paths[: options.sample]
    alone, its_seconds = timed(lambda: siglip_alone(some, words), scratch)
    result, seconds = timed(lambda: label(list(paths), classes=words), scratch)
    row = [folder.name, 100 * np.mean(alone == truth[: len(some)])]
    row.append(percent_right(result, truth, words))
    row.append(
        "{:.0f} ({:.0f} to {:.0f})".format(*(100 * v for v in vars(result.accuracy).values()))
    )
    codes = [f"D{number + 11}" for number in range(len(words))]
    for classes in () if options.grow else (None, words, dict(zip(words, codes, strict=True))):
        scores = []
        for y in (keep_labels(truth, 2, seed) for seed in range(3)):
            given = {str(paths[i]): words[y[i]] for i in np.flatnonzero(y >= 0)}
            scores.append(percent_right(label(list(paths), given, classes=classes), truth, words))
        row.append(np.mean(scores))
    return row + ([] if options.cached else [its_seconds * len(paths) / len(some), seconds])


titles = ["Set", "SigLIP alone", "Words", "Their own estimate"]
titles += [] if options.grow else ["2 labels", "2 labels and words", "2 labels and codes"]
titles += [] if options.cached else ["SigLIP alone, s", "Words, s"]
with tempfile.TemporaryDirectory() as name:
    if not options.cached:
        os.environ["FEWLABEL_CACHE"] = str(Path(name, "cache"))
    print_table(titles, (row_for(folder, Path(name)) for folder in options.folders))
