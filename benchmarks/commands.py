"""Seconds and peak memory of every command, and of the page, on pools of several sizes.

FOLDER has a subfolder per class. Each file of a pool is one of its pictures with a few bytes more,
and its vector, a noisy blend of two real ones of that class, is put into a cache of its own. So
these are the times after the first embedding, which `embedding_speed.py` measures.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import blended, class_images, keep_labels, measured, print_table
from sklearn.preprocessing import normalize

from fewlabel import embed
from fewlabel.embedding.cache import Cache, cache_folder
from fewlabel.embedding.embedder import vector_key

COMMANDS = {
    "`label`": "label pool --labels given.csv -o run",
    "`label` again": "label pool -o run",
    "`suggest`": "suggest pool --labels run -o next.xlsx",
    "`suggest --for measure`": "suggest pool --labels run --for measure -n 200 -o audit.csv",
    "`predict`": "predict run pool -o new",
    "`explain`": "explain run {name}",
    "`counts --by folder`": "counts run --by folder",
    "`embed`": "embed pool -o vectors.npz",
    "`export --to parquet`": "export run --to parquet -o labels.parquet",
    "`export --to xlsx`": "export run --to xlsx -o labels.xlsx",
    "`export --to megadetector`": "export run --to megadetector -o detections.json",
    "`export --to folders --link`": "export run --to folders --link -o sorted",
}


def write_pool(n, paths, truth, real):
    """In the working folder, with six labels per class. Returns one image's name."""
    vectors, classes = blended(real.vectors, truth, n, rng := np.random.default_rng(0))
    # Or blends that share an end would lie as close as copies do.
    vectors = normalize(vectors + 0.012 * rng.standard_normal(vectors.shape, np.float32))
    pictures = [
        [path.read_bytes() for path in paths[truth == c][:50]] for c in range(truth.max() + 1)
    ]
    names = [f"c{c}/{row:06}.jpg" for row, c in enumerate(classes)]
    with Cache() as cache:
        for name, c, vector in zip(names, classes, vectors.astype("<f2"), strict=True):
            content = pictures[c][rng.integers(len(pictures[c]))] + f"{n} {name}".encode()
            Path("pool", name).parent.mkdir(parents=True, exist_ok=True)
            Path("pool", name).write_bytes(content)
            key = vector_key(real.recipe.to_json(), hashlib.sha256(content).hexdigest())
            cache.add({key: vector})
        cache.commit()
    given = np.flatnonzero(keep_labels(classes, 6, 0) != -1)
    Path("given.csv").write_text("".join(f"{names[row]},c{classes[row]}\n" for row in given))
    return names[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", nargs="+", type=int, default=[200, 20_000, 200_000])
    options = parser.parse_args()
    paths, truth = class_images(options.folder.resolve())
    real, columns = embed(paths.tolist()), []
    page = Path(__file__).resolve().with_name("review_page.py")
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(cache_folder() / "networks", Path(scratch, "cache/networks"))
        os.environ["FEWLABEL_CACHE"] = f"{scratch}/cache"
        for n in options.sizes:
            (folder := Path(scratch, str(n))).mkdir()
            os.chdir(folder)
            name = write_pool(n, paths, truth, real)
            columns.append([measured(*c.format(name=name).split()) for c in COMMANDS.values()])
            subprocess.run([sys.executable, page, "pool", "--answers", "15"], check=True)
    header = ["Command", *(f"{n:,} images" for n in options.sizes)]
    print_table(header, zip(COMMANDS, *columns, strict=True))


if __name__ == "__main__":
    main()
