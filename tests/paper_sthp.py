"""Gu (2020), Algorithms 1 and 2, transcribed one row and one prototype at a time."""

from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from math import cos, exp, inf

import numpy as np


@dataclass
class Prototype:
    centre: np.ndarray
    rows: list
    children: list = field(default_factory=list)


def distance(a, b):
    return float(((a - b) ** 2).sum())


class PaperSTHP:
    def __init__(self, n_classes, n_layers, theta, gamma, conditions):
        self.radii = [2 * (1 - cos(theta / 2**h)) for h in range(n_layers)]
        self.apexes = [[] for _ in range(n_classes)]
        self.gamma, self.conditions = gamma, conditions
        self.pool, self.taken, self.n_seen, self.since_retry = {}, {}, 0, 0

    def layer(self, label, h):
        prototypes = self.apexes[label]
        for _ in range(h):
            prototypes = [child for parent in prototypes for child in parent.children]
        return prototypes

    def learn(self, row, x, label):
        family = self.apexes[label]
        for h, radius in enumerate(self.radii):
            nearest = min(family, key=lambda p: distance(x, p.centre), default=None)
            if nearest is None or distance(x, nearest.centre) > radius:
                for _ in self.radii[h:]:
                    family.append(Prototype(x, [row]))
                    family = family[-1].children
                return
            mean = (len(nearest.rows) * nearest.centre + x) / (len(nearest.rows) + 1)
            nearest.centre = mean / np.linalg.norm(mean)
            nearest.rows.append(row)
            family = nearest.children

    def distances(self, x, h):
        x = x / np.linalg.norm(x)
        return [
            min((distance(x, p.centre) for p in self.layer(label, h)), default=inf)
            for label in range(len(self.apexes))
        ]

    def scores(self, x, h):
        return [exp(-d) for d in self.distances(x, h)]

    def judge(self, x):
        """The turn (a layer, or the number of layers for Condition 3) and the pseudo-label."""
        for h, radius in enumerate(self.radii if 2 in self.conditions else []):
            inside = [label for label, d in enumerate(self.distances(x, h)) if d <= radius]
            if len(inside) == 1:
                return h, inside[0]
        scores = self.scores(x, 0)
        *_, second, best = sorted(scores)
        if 3 in self.conditions and best > self.gamma * second:
            return len(self.radii), scores.index(best)
        return None

    def chunk(self, X, y):
        self.primed = getattr(self, "primed", None) or deepcopy(self)
        for row, (x, label) in enumerate(zip(X, y, strict=True), self.n_seen):
            if label == -1:
                self.pool[row] = x / np.linalg.norm(x)
            else:
                self.learn(row, x / np.linalg.norm(x), label)
                self.primed.learn(row, x / np.linalg.norm(x), label)
        self.n_seen += len(X)
        # Not in the paper: earlier rows are tried again only once enough new ones have come.
        self.since_retry += len(X)
        resting = {row: x for row, x in self.pool.items() if row < self.n_seen - len(X)}
        if retrying := max(y) != -1 or self.since_retry >= 25:
            resting, self.since_retry = {}, 0
        self.pool = {row: x for row, x in self.pool.items() if row not in resting}
        for cycle in count(1) if retrying else [1]:
            judge = self.primed.judge if cycle == 1 else self.judge
            chosen = [(j[0], row, j[1]) for row, x in self.pool.items() if (j := judge(x))]
            if not chosen and cycle > 1:
                break
            for turn, row, label in sorted(chosen):
                self.learn(row, self.pool.pop(row), label)
                self.taken[row] = (cycle, 2, turn + 1) if turn < len(self.radii) else (cycle, 3, -1)
        self.pool = dict(list((resting | self.pool).items())[-25:])
        return self
