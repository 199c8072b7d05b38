"""How often an audit's 95% intervals hold the truth, and how often a promise of clearing does."""

import tempfile
from pathlib import Path

import numpy as np
from common import keep_labels, print_table, vector_sets

import fewlabel

SEEDS = range(100, 112)


class Person:
    """Knows every true class, and works with a run on the first `n_present` rows."""

    def __init__(self, folder, X, truth, rng, **settings):
        self.pool, self.X, self.rng = Path(folder, "pool.npz"), X, rng
        self.truth, self.said = truth.astype(str), {}
        self.show(len(X))
        self.run = fewlabel.Run(Path(folder, "run"), self.pool, **settings)

    def show(self, n_present):
        np.savez(self.pool, file_name=np.arange(n_present).astype(str), vectors=self.X[:n_present])

    def answer(self, names):
        if labels := {str(name): self.truth[int(name)] for name in names}:
            self.run.give(labels)
        return len(labels)

    def audit(self, n):
        self.answer(self.run.ask(n, "measure"))

    def accept(self, n, attentive):
        result = self.run.fit()
        rows = self.rng.permutation(np.flatnonzero(~result.is_given))[:n]
        labels = (self.truth if attentive else result.predicted)[rows]
        lines = [f"{row},{label},reviewed" for row, label in zip(rows, labels, strict=True)]
        table = self.pool.with_name("accepted.csv")
        table.write_text("\n".join(["file_name,label,picked", *lines]))
        self.run.give(table)


def in_rounds(person):
    for _ in range(4):
        person.audit(50)
        person.answer(person.run.ask(25))


def stopped_half_way(person):
    person.answer(person.run.ask(400, "measure")[:200])


def hardest_skipped(person):
    names, result = person.run.ask(200, "measure"), person.run.fit()
    wrong = [name for name in names if result.predicted[int(name)] != person.truth[int(name)]]
    person.answer(name for name in names if name not in wrong[:10])


def images_added(person):
    last = max(map(int, person.run.labels))
    person.show(max(len(person.X) // 2, last + 1))
    person.audit(100)
    person.show(len(person.X))
    person.audit(100)


SITUATIONS = {
    "200 answers": lambda person: person.audit(200),
    "40 answers": lambda person: person.audit(40),
    "A plain sample of 200": lambda person: person.answer(person.run.ask(200, "random")),
    "Four rounds, with learning between": in_rounds,
    "Stopped half way": stopped_half_way,
    "Ten wrong ones skipped": hardest_skipped,
    "The pool doubled between two rounds": images_added,
    "Nine tenths of the pool audited": lambda person: person.audit(len(person.X) * 9 // 10),
    "Then 400 guesses checked": lambda p: (p.audit(200), p.accept(400, attentive=True)),
    "Then 400 guesses accepted blindly": lambda p: (p.audit(200), p.accept(400, attentive=False)),
}


def covers(estimate, true):
    return estimate.low - 1e-9 <= true <= estimate.high + 1e-9


def audit_once(X, truth, situation, seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(X))[: min(2000, len(X) * 4 // 5)]
    rows = rows[np.argsort(keep_labels(truth[rows], 3, seed) < 0, kind="stable")]
    with tempfile.TemporaryDirectory() as folder:
        person = Person(folder, X[rows], truth[rows], rng)
        person.answer(range(3 * len(np.unique(truth[rows]))))
        situation(person)
        result = person.run.fit()
    right, truth, accuracy = result.labels == person.truth, person.truth, result.accuracy
    true, classes = right[~result.is_given].mean(), result.classes
    return [
        covers(accuracy, true),
        np.mean([covers(result.counts[c], np.sum(truth == c)) for c in classes]),
        np.mean([covers(result.recall[c], right[truth == c].mean()) for c in classes]),
        np.mean([covers(result.precision[c], right[result.labels == c].mean()) for c in classes]),
        accuracy.high - accuracy.low,
        accuracy.value - true,
    ]


def clear_once(X, truth, seed):
    """A tenth of the classes are wanted. A third of the set comes later, as new images."""
    rng, sizes = np.random.default_rng(seed), np.bincount(truth)
    rare = rng.permutation(np.delete(np.arange(len(sizes)), sizes.argmax()))
    order = rng.permutation(len(X))
    X, wanted, n = (
        X[order],
        np.isin(truth[order], rare[: max(1, len(sizes) // 10)]),
        len(X) * 2 // 3,
    )
    with tempfile.TemporaryDirectory() as folder:
        person = Person(folder, X[:n], np.where(wanted[:n], "wanted", "dull"), rng, clear="dull")
        person.answer([*np.flatnonzero(wanted)[:3], *np.flatnonzero(~wanted)[:3]])
        while person.answer(person.run.ask(200, "clear")):
            pass
        result = person.run.fit()
    missed = (result.cleared & wanted[:n]).sum() / wanted[:n].sum()
    later = result.model.cleared(X[n:]) if result.model.clearing else None
    return [
        result.is_given.mean(),
        result.cleared.mean(),
        result.cleared.any(),
        missed > 0.05,
        later is not None,
        np.nan if later is None else later[~wanted[n:]].mean(),
        np.nan if later is None else later[wanted[n:]].mean(),
    ]


sets = list(vector_sets(__doc__))
print_table(
    ["Audit", "Accuracy", "Counts", "Recall", "Precision", "Accuracy's width", "Its bias"],
    (
        [title, *100 * np.mean([audit_once(*s[1:], how, seed) for s in sets for seed in SEEDS], 0)]
        for title, how in SITUATIONS.items()
    ),
)
print_table(
    ["Set", "Seen", "Cleared", "Promised", "Broken", "With threshold", "New cleared", "New missed"],
    (
        [name, *100 * np.nanmean([clear_once(X, truth, seed) for seed in SEEDS], axis=0)]
        for name, X, truth in sets
    ),
)
