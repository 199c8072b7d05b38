"""Small subjects beside a linear probe, and good images alone beside anomalib's PatchCore.

Each FOLDER has a subfolder per class, and its largest class shows nothing of interest. A file's
name starts with its sequence and "_". PatchCore needs `pip install anomalib`.
"""

import os
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import class_images, linear_probe, print_table
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

import fewlabel
from fewlabel.embedding.libraries import import_torch

N_SPLITS, N_LABELS, N_GOOD = 5, 6, 30


def labels_from_few_sequences(truth, sequences, seed):
    rng, y = np.random.default_rng(100 + seed), np.full(len(truth), -1)
    for code in np.unique(truth):
        own = rng.permutation(np.unique(sequences[truth == code]))
        is_filmed = code != np.bincount(truth).argmax() and np.sum(truth == code) > 2 * len(own)
        rows = np.flatnonzero(
            np.isin(sequences, own[: 2 if is_filmed else N_LABELS]) & (truth == code)
        )
        y[rng.permutation(rows)[:N_LABELS]] = code
    return y


def timed(paths, y, **options):
    start, given = (
        time.perf_counter(),
        {str(p): f"{c:03}" for p, c in zip(paths, y, strict=True) if c >= 0},
    )
    return fewlabel.label(list(paths), given, **options), time.perf_counter() - start


def patchcore(paths, good):
    """With anomalib's defaults: Wide ResNet-50, 256 pixels, and a tenth of the patches."""
    torch = import_torch("PatchCore")
    from anomalib.models.image.patchcore.torch_model import PatchcoreModel
    from torchvision.transforms import Compose, Normalize, Resize, ToTensor

    normalised = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    prepare = Compose([fewlabel.read_image, Resize((256, 256)), ToTensor(), normalised])
    model = PatchcoreModel(layers=["layer2", "layer3"])

    def outputs(files):
        with torch.no_grad():
            parts = np.array_split(files, 1 + len(files) // 8)
            return [model(torch.stack(list(map(prepare, part)))) for part in parts]

    start = time.perf_counter()
    model.train().feature_extractor.eval()
    outputs(paths[good])
    model.subsample_embedding(0.1)
    model.eval()
    return torch.cat(
        [one.pred_score for one in outputs(paths)]
    ).numpy(), time.perf_counter() - start


few_labels, good_only = [], []
for folder in map(Path, sys.argv[1:]):
    paths, truth = class_images(folder)
    sequences, plain = np.array([p.name.split("_")[0] for p in paths]), np.bincount(truth).argmax()
    good = np.random.default_rng(100).permutation(np.flatnonzero(truth == plain))[:N_GOOD]
    is_good = np.isin(np.arange(len(truth)), good)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FEWLABEL_CACHE"] = cache
        alone, seconds = timed(paths, is_good - 1)
        ranked = [
            (alone.novelty, seconds),
            *([patchcore(paths, good)] if find_spec("anomalib") else []),
        ]
        cells = [(100 * roc_auc_score(truth[~is_good] != plain, s[~is_good]), t) for s, t in ranked]
        good_only.append([f"{folder.name} ({len(truth):,})", *np.ravel(cells)])
        frames, runs = fewlabel.embed(paths).vectors, []
        for seed in range(N_SPLITS):
            y = labels_from_few_sequences(truth, sequences, seed)
            tested = ~np.isin(sequences, sequences[y >= 0])
            chances = [
                timed(paths, y, detail=d)[0].probabilities[tested] for d in ("frame", "auto")
            ]
            answers = [linear_probe(frames, y)[tested], *(p.argmax(axis=1) for p in chances)]
            present, known = np.unique(truth[tested]), truth[tested]
            scores = [
                accuracy_score(known, one)
                + recall_score(known, one, labels=present, average="macro")
                for one in answers
            ]
            finding = [100 * roc_auc_score(known == plain, p[:, plain]) for p in chances]
            runs.append([*50 * np.array(scores), *finding])
        few_labels.append([folder.name, *np.mean(runs, axis=0)])
print_table(["Set", "Probe", "Frames", "Default", "AUROC, frames", "AUROC, default"], few_labels)
print_table(["Set", "fewlabel", "Seconds", "PatchCore", "Seconds"], good_only)
