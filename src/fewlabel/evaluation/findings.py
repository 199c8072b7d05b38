"""The outcome of an evaluation: its tables, its tests and its plot."""

from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import numpy as np
from scipy.stats import combine_pvalues, wilcoxon

from fewlabel.arrays import FloatArray
from fewlabel.files.atomic import replacing
from fewlabel.files.sheets import write_csv

_CLOSE_ENOUGH, _LEVEL = 0.02, 0.05


@dataclass(repr=False)
class Evaluation:
    """Attributes
    ----------
    methods : list of str
    per_class : list of int
        The numbers of labels per class that were tried.
    accuracy, balanced_accuracy, seconds : ndarray of shape (n_methods, n_per_class, n_splits)
        On the images left unlabelled. The balanced one is the mean of the classes' recalls.
    """

    methods: list[str]
    per_class: list[int]
    accuracy: FloatArray
    balanced_accuracy: FloatArray
    seconds: FloatArray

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

    def fisher_test(self, method: str, other: str) -> tuple[float, float]:
        """X² and p for `method` beating `other`: a one-sided Wilcoxon test over the splits at each
        number of labels, combined by Fisher's method (Gu 2020, eq. 16)."""
        leads = self.accuracy[self.methods.index(method)] - self.accuracy[self.methods.index(other)]
        p_values = [wilcoxon(d, alternative="greater").pvalue if d.any() else 1.0 for d in leads]
        combined = combine_pvalues(p_values, "fisher")
        return float(combined.statistic), float(combined.pvalue)

    def advice(self) -> list[str]:
        best, *others = self._best_first()
        name, means = self.methods[best], self.accuracy[best].mean(axis=1)
        sentences = [f"The best method on these images is {name}."]
        if others:
            rival = self.methods[others[0]]
            p_value = self.fisher_test(name, rival)[1]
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
        tests = [
            [*pair, *(f"{v:.4g}" for v in self.fisher_test(*pair))]
            for pair in permutations(self.methods, 2)
        ]
        write_csv(folder / "tests.csv", [["method", "better_than", "x2", "p"], *tests])
        self._plot(folder / "accuracy.png")

    def _best_first(self) -> list[int]:
        return np.argsort(-self.accuracy.mean(axis=(1, 2)), kind="stable").tolist()

    def _plot(self, path: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 4.8), layout="constrained")
        axes = figure.subplots()
        for rank, i in enumerate(self._best_first()):
            mean, spread = 100 * self.accuracy[i].mean(axis=1), 100 * self.accuracy[i].std(axis=1)
            style = {
                "linewidth": 2.5 if rank == 0 else 1.2,
                "marker": "os^vD"[rank % 5],
                "markersize": 4,
            }
            axes.plot(self.per_class, mean, label=self.methods[i], **style)  # type: ignore[arg-type]
            if rank == 0:
                axes.fill_between(
                    self.per_class, mean - spread, mean + spread, alpha=0.12, linewidth=0
                )
        axes.set(xscale="log", xlabel="Labels per class", ylabel="Accuracy on the other images (%)")
        axes.set_xticks(self.per_class, map(str, self.per_class))
        axes.minorticks_off()
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside right upper", frameon=False)
        with replacing(path) as partial:
            figure.savefig(partial, format="png", dpi=130)
