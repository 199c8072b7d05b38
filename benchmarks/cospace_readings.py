"""What Deep Co-Space's transformation matrix M adds to mining, under several readings of eq. 5.

40% of the rows have labels, as in the paper. To spare a GPU, the network that is fine-tuned is one
residual layer on the given vectors. Each of three rounds mines a tenth of the rows by the published
criterion, and every reading is judged on those same rounds: by the percent right in its own tenth.
"""

from unittest.mock import patch

import numpy as np
import torch
from common import keep_labels, print_table, vector_sets
from torch import nn
from torch.nn import functional

from fewlabel.methods.cospace import mining
from fewlabel.methods.cospace.rounds import fit_last_layer

MAX_ROWS, N_ROUNDS = 3500, 3


def readings(before, after, weights):
    """The label, and per reading the keys that rank the rows, the last key first."""
    labels, cosine = mining.criterion(before, after, weights)
    lead = np.minimum(mining.lead(before, labels), mining.lead(after, labels))
    product = (weights * before * after).sum(axis=1)
    lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    return labels, {
        "Ours": (lead, cosine.round(2)),
        "R alone": (cosine,),
        "M outside the lengths": (product / np.maximum(lengths, 1e-30),),
        "No lengths": (product,),
    }


def judged(spaces, y, truth, rng):
    """Per reading, graph and matrix: the rows that it takes, and their labels."""
    rows, luck = np.flatnonzero(y == -1), rng.random(np.sum(y == -1))
    matrices = {"M": mining.transformation_diagonals(*spaces, y)}
    matrices["no eq. 2"], matrices["none"] = 1.0 * (matrices["M"] > 0), np.ones_like(matrices["M"])
    for k in (mining.N_NEIGHBOURS, 300):
        with patch.object(mining, "N_NEIGHBOURS", k):
            soft = [mining.propagate(mining.transitions(s), y)[rows].astype(float) for s in spaces]
        for matrix, weights in matrices.items():
            labels, rankings = readings(*soft, weights)
            for reading, keys in rankings.items():
                best = np.lexsort((luck, *keys))[::-1][: len(truth) // 10]
                yield (f"{reading}, k = {k}", matrix), (rows[best], labels[best])


def rounds(X, truth):
    torch.manual_seed(0)
    rng, x = np.random.default_rng(0), torch.tensor(X)
    y = keep_labels(truth, np.maximum(0.4 * np.bincount(truth), 1).astype(int), seed=0)
    layer = nn.Sequential(nn.Linear(X.shape[1], 256), nn.GELU(), nn.Linear(256, X.shape[1]))
    for parameter in layer[2].parameters():
        nn.init.zeros_(parameter)

    def features(rows):
        return functional.normalize(rows + layer(10 * rows) / 10)

    for number in range(N_ROUNDS):
        head = torch.tensor(fit_last_layer(X, y), requires_grad=True)
        optimiser = torch.optim.AdamW([*layer.parameters(), head])
        for batch in rng.choice(np.flatnonzero(y != -1), (60, 32)):
            scores = features(x[batch]) @ head[:-1] + head[-1]
            optimiser.zero_grad()
            functional.cross_entropy(scores, torch.tensor(y[batch]), label_smoothing=0.1).backward()
            optimiser.step()
        before, X = X, features(x).detach().numpy()
        taken = dict(judged(mining.co_space(before, X, number), y, truth, rng))
        yield {case: 100 * np.mean(labels == truth[rows]) for case, (rows, labels) in taken.items()}
        rows, labels = next(iter(taken.values()))
        y[rows] = labels


names, table = [], {}
for name, X, truth in vector_sets(__doc__):
    found = list(rounds(X[:MAX_ROWS], np.unique(truth[:MAX_ROWS], return_inverse=True)[1]))
    names.append(name)
    for reading, matrix in found[0]:
        mean = np.mean([figures[reading, matrix] for figures in found])
        table.setdefault(reading, {}).setdefault(name, []).append(f"{mean:.0f}")
print_table(
    ["With M / with its zeros alone / without", *names],
    [[reading, *map(" / ".join, cells.values())] for reading, cells in table.items()],
)
