"""What `fewlabel evaluate` does."""

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.arrays import IntArray, unit_rows
from fewlabel.errors import FewLabelError, counted
from fewlabel.evaluation.comparators import require_room
from fewlabel.evaluation.contenders import Contender, contenders, own_methods
from fewlabel.evaluation.findings import Evaluation
from fewlabel.files.atomic import require_writable
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.labels import UNLABELLED
from fewlabel.methods.names import COMPARATORS, CONTENDERS, USUAL_CONTENDERS
from fewlabel.methods.protocol import Lesson
from fewlabel.methods.regions.view import View
from fewlabel.neighbours.bursts import find_bursts, mean_pair_distance
from fewlabel.progress import SILENT, Progress
from fewlabel.runs.learning import encode, require_labelled_classes
from fewlabel.runs.open_run import open_run
from fewlabel.runs.source import PathLike
from fewlabel.threads import for_each

_PER_CLASS = (2, 6, 12, 24)
_MAX_ROWS_SIDE_BY_SIDE = 10_000


def evaluate(
    images: Any,
    labels: Any = None,
    *,
    out: PathLike | None = None,
    methods: Sequence[str] | None = None,
    per_class: Sequence[int] | None = None,
    splits: int = 25,
    file_column: str | None = None,
    label_column: str | None = None,
    progress: Progress = SILENT,
    **embedding: Any,
) -> Evaluation:
    """Hide all but a few labels per class, many times over, and see how each method does.

    Images without a label stay in the pool, and are not scored.

    Parameters
    ----------
    images, labels, file_column, label_column, **embedding
        As for `label`.
    out : path, optional
        A folder for `accuracy.csv`, `tests.csv` and `accuracy.png`.
    methods : list of str, optional
        By default "auto", "sthp", "hp", "sthp-raw", "hp-raw", "probe", "svm", "1-nn", "lgc" and
        "self-training". "cospace" takes minutes for each split. Gu's comparators are "agr",
        "agrl", "lgc-raw", "ggmc", "lapsvm1", "lapsvm2", "lapsvm3", "ssdrb" and "drb".
    per_class : list of int, optional
        By default those of 2, 6, 12 and 24 that leave every class something to test on.
    """
    methods = [methods] if isinstance(methods, str) else methods
    methods = list(dict.fromkeys(methods or USUAL_CONTENDERS))
    if unknown := [name for name in methods if name not in CONTENDERS]:
        raise FewLabelError(
            f'There is no method "{unknown[0]}". Choose from {", ".join(CONTENDERS)}.'
        )
    if min([splits, *(per_class or ())]) < 1:
        raise FewLabelError("The splits and the labels per class must be 1 or more.")
    chosen_settings = embedding | {"class_folders": True if labels is None else None}
    with open_run(None, images, chosen_settings, progress=progress) as run:
        source, options = run.source, run.settings.embedding
        ours = own_methods(options)
        on_pixels = [name for name in methods if name in ours and ours[name].needs_pixels]
        if on_pixels and (source.stored or source.is_sharded):
            raise FewLabelError(f"{on_pixels[0]} trains on pictures. Give the folder of images.")
        run.give(labels, file_column, label_column)
        run.begin()
        if run.settings.tags:
            raise FewLabelError("evaluate needs one class per image, not tags. Give such a table.")
        source = run.source  # of a pool in shards, only now with its labelled rows and a sample
        for name in methods:
            if name in COMPARATORS:
                require_room(name, len(source.names))
        # Every label is held out in turn here, so those of a test split serve too.
        held = run.holdings.given()
        given = GivenLabels(
            {n: c for n, c in held.labels.items() if held.picked.get(n) != Picked.REVIEWED}
        )
        if n_accepted := len(held.labels) - len(given.labels):
            progress.note(
                f"Left out {counted(n_accepted, 'label')} that followed the model's guess."
            )
        _feasible(per_class, *encode(given, source.names))
        if out is not None:
            source.require_outside(Path(out))
            require_writable(Path(out))
        embedded, closely, view = run.embed(options), run.look(), None
        if closely.grid:
            view = View(source.vectors_of(embedded.file_names, closely).vectors, is_fine=True)
    classes, truth = encode(given, embedded.file_names)
    X, known = unit_rows(embedded.vectors), truth != UNLABELLED
    bursts = np.full(len(X), -1)
    bursts[known] = find_bursts(X[known], mean_pair_distance(X))
    available = contenders(X, options)
    pictures = list(map(source.find, embedded.file_names)) if on_pixels else []
    chosen = {name: available[name] for name in methods}
    evaluation = compare(
        chosen,
        Lesson(X, truth, images=pictures, view=view),
        _feasible(per_class, classes, truth),
        splits,
        bursts,
        progress,
    )
    if out is not None:
        evaluation.write(Path(out))
    return evaluation


def _feasible(per_class: Sequence[int] | None, classes: list[str], truth: IntArray) -> list[int]:
    require_labelled_classes(classes, 2)
    sizes = np.bincount(truth[truth != UNLABELLED])
    wanted = sorted(set(per_class or [n for n in _PER_CLASS if n < sizes.min()] or [1]))
    if wanted[-1] >= sizes.min():
        raise FewLabelError(
            f'Class "{classes[sizes.argmin()]}" has {sizes.min()} labelled, which leaves none to '
            f"test on after {wanted[-1]}. Label more of it, or lower --per-class."
        )
    return wanted


def compare(
    methods: Mapping[str, Contender],
    whole: Lesson,
    per_class: list[int],
    n_splits: int,
    bursts: IntArray | None = None,
    progress: Progress = SILENT,
) -> Evaluation:
    """Every method gets the same splits. Frames of a labelled burst are not scored."""
    truth = whole.codes
    bursts = np.arange(len(truth)) if bursts is None else bursts
    members = [np.flatnonzero(truth == code) for code in range(truth.max() + 1)]
    figures = np.empty((3, len(methods), len(per_class), n_splits))
    wins = np.empty((len(methods), *figures.shape[1:]), int)
    finished = itertools.count(1)

    def run(split: int, j: int) -> None:
        rng, y = np.random.default_rng(split), np.full(len(truth), UNLABELLED)
        shown = np.concatenate([rng.permutation(rows)[: per_class[j]] for rows in members])
        y[shown] = truth[shown]
        tested = (truth != UNLABELLED) & ~np.isin(bursts, bursts[shown])
        if not tested.any():
            raise FewLabelError(
                "All labelled images are near-copies of a few. Label more varied ones."
            )
        sizes = np.bincount(truth[tested])
        right = np.empty((len(methods), tested.sum()), np.float32)
        trial = replace(whole, codes=y)
        for i, method in enumerate(methods.values()):
            start, trial.spared_seconds = time.perf_counter(), 0
            right[i] = (method(trial) == truth)[tested]
            seconds = time.perf_counter() - start + trial.spared_seconds
            recalls = np.bincount(truth[tested], right[i])[sizes > 0] / sizes[sizes > 0]
            figures[:, i, j, split] = right[i].mean(), recalls.mean(), seconds
        wins[:, :, j, split] = right @ (1 - right).T
        progress.advance("Evaluating", next(finished), figures[0, 0].size)

    cases = list(np.ndindex(n_splits, len(per_class)))
    progress.advance("Evaluating", 0, len(cases))
    if whole.images or len(truth) > _MAX_ROWS_SIDE_BY_SIDE:  # each fit fills the machine
        for case in cases:
            run(*case)
    else:
        for_each(lambda case: run(*case), cases)
    accuracy, balanced_accuracy, seconds = figures
    return Evaluation(list(methods), per_class, accuracy, balanced_accuracy, seconds, wins)
