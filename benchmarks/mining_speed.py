"""One round of mining on 25,000 made-up rows of 256 classes, 40% of them labelled."""

import time

import numpy as np
from sklearn.preprocessing import normalize

from fewlabel.methods.cospace.selection import candidates

rng = np.random.default_rng(0)
truth = rng.integers(0, 256, 25_000)
before = rng.normal(size=(256, 768))[truth] + 2 * rng.normal(size=(len(truth), 768))
features = [normalize(f).astype("f4") for f in (before, before + rng.normal(size=before.shape))]
codes = np.where(rng.random(len(truth)) < 0.4, truth, -1)
for criterion in ("published", "guided"):
    start = time.perf_counter()
    found = candidates(criterion, features, None, codes, codes, seed=0)
    right = np.mean(found.labels == truth[found.rows])
    print(f"{criterion}: {time.perf_counter() - start:.0f} s, {right:.0%} right")
