"""The outcome of an evaluation: its tables, its tests and its plot."""

from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.stats import binom, chi2, wilcoxon

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.evaluation.plot import learning_curves
from fewlabel.files.atomic import replacing
from fewlabel.files.sheets import write_csv

_CLOSE_ENOUGH, _LEVEL = 0.02, 0.05


@dataclass(repr=False)
class Evaluation:
    """What `evaluate` found.

    Attributes
    ----------
    methods : list of str
    per_class : list of int
        The numbers of labels per class that were tried.
    accuracy, balanced_accuracy, seconds : ndarray of shape (n_methods, n_per_class, n_splits)
        On the images left unlabelled. The balanced one is the mean of the classes' recalls.
    wins : ndarray of shape (n_methods, n_methods, n_per_class, n_splits)
        How many images the first method got right and the second wrong.
    """

    methods: list[str]
    per_class: list[int]
    accuracy: FloatArray
    balanced_accuracy: FloatArray
    seconds: FloatArray
    wins: IntArray

    def table(self) -> list[list[str]]:
        """A header, and a row per method, best first: mean ± standard deviation, in percent."""
        rows = [["method", *(f"{n} per class" for n in self.per_class), "seconds"]]
        for i in self._best_first():
            cells = [
                f"{100 * runs.mean():.1f} ± {100 * runs.std():.1f}" for runs in self.accuracy[i]
            ]
            rows.append([self.methods[i], *cells, f"{self.seconds[i].mean():.2f}"])
        return rows

    def __repr__(self) -> str:
        return "\n".join(
            f"{row[0]:14}" + "".join(f"{cell:>14}" for cell in row[1:]) for row in self.table()
        )

    def fisher_test(self, method: str, other: str, per_class: int) -> tuple[float, float]:
        """X² and p for `method` beating `other`: a one-sided Wilcoxon test over the images of each
        split, combined over the splits by Fisher's method (Gu 2020, eq. 16)."""
        i, k = self.methods.index(method), self.methods.index(other)
        j = self.per_class.index(per_class)
        # An image is right or wrong, so all ranks tie, and the exact distribution is binomial.
        wins, losses = self.wins[i, k, j], self.wins[k, i, j]
        statistic = float(-2 * binom.logsf(wins - 1, wins + losses, 0.5).sum())
        return statistic, float(chi2.sf(statistic, 2 * len(wins)))

    def advice(self) -> list[str]:
        best, *others = self._best_first()
        name, means = self.methods[best], self.accuracy[best].mean(axis=1)
        sentences = [f"The best method on these images is {name}."]
        if others:
            rival = self.methods[others[0]]
            # Splits share their images, so eq. 16 overstates. Here each split counts once.
            leads = (self.accuracy[best] - self.accuracy[others[0]]).mean(axis=0)
            p_value = wilcoxon(leads).pvalue if leads.any() else 1.0
            verdict = "is" if p_value < _LEVEL else "is not"
            sentences.append(f"Its lead over {rival} {verdict} beyond chance (p = {p_value:.2g}).")
        if len(means) > 1:
            enough = int(np.argmax(means >= means[-1] - _CLOSE_ENOUGH))
            reached = f"{self.per_class[enough]} labels per class give {means[enough]:.0%}"
            if enough == len(means) - 1:
                sentences.append(f"{reached}, and it is still rising: more labels will help.")
            else:
                sentences.append(f"{reached}, within 2 points of what {self.per_class[-1]} give.")
        return sentences

    def write(self, folder: Path) -> None:
        rows: list[list[object]] = [
            ["method", "labels_per_class", "accuracy", "deviation", "balanced_accuracy", "seconds"]
        ]
        for i, j in np.ndindex(self.accuracy.shape[:2]):
            runs = self.accuracy[i, j]
            figures = (
                runs.mean(),
                runs.std(),
                self.balanced_accuracy[i, j].mean(),
                self.seconds[i, j].mean(),
            )
            rows.append(
                [self.methods[i], self.per_class[j], *(f"{value:.4f}" for value in figures)]
            )
        write_csv(folder / "accuracy.csv", rows)
        cases = [(*pair, n) for pair in permutations(self.methods, 2) for n in self.per_class]
        tests = [[*case, *(f"{value:.4g}" for value in self.fisher_test(*case))] for case in cases]
        write_csv(
            folder / "tests.csv", [["method", "better_than", "labels_per_class", "x2", "p"], *tests]
        )
        self._plot(folder / "accuracy.png")

    def _best_first(self) -> list[int]:
        return np.argsort(-self.accuracy.mean(axis=(1, 2)), kind="stable").tolist()

    def _plot(self, path: Path) -> None:
        percents = {self.methods[i]: 100 * self.accuracy[i] for i in self._best_first()}
        titles = "Labels per class", "Percent right on the other images"
        with replacing(path) as partial:
            learning_curves(self.per_class, percents, *titles).save(partial, "PNG")
