"""What the default's 8-bit products cost against `--exact`, on folders with a subfolder per class.

"Moved" is a model fitted on 8-bit vectors and given exact ones, as on another kind of machine.
"""

import argparse
from pathlib import Path

import numpy as np
from common import class_images, keep_labels, print_table

from fewlabel import FewLabelClassifier, embed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", nargs="+", type=Path)
table = []
for folder in parser.parse_args().folders:
    paths, truth = class_images(folder)
    exact, rounded = (embed(paths, exact=choice).vectors for choice in (True, False))
    models = [FewLabelClassifier().fit(X, keep_labels(truth, 6, 99)) for X in (exact, rounded)]
    moved_views, runs = models[1].geometry_.views(exact), []
    for y in (keep_labels(truth, n, seed) for n in (2, 6) for seed in range(100, 108)):
        answers = [model.relabel(y).transduction_ for model in models]
        answers.append(
            (moved_views @ models[1].weights_[:-1] + models[1].weights_[-1]).argmax(axis=1)
        )
        shares = [*(answer == truth for answer in answers), answers[1] == answers[2]]
        runs.append([100 * share[y == -1].mean() for share in shares])
    table.append(
        [folder.name, f"{(exact * rounded).sum(axis=1).mean():.3f}", *np.mean(runs, axis=0)]
    )
print_table(["Set", "Cosine", "Exact", "Default", "Moved", "Moved, same answer"], table)
