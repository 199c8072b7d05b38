"""The main job: images and a few labels in, every image labelled and a model out."""

from typing import Any

from fewlabel.files.in_memory import is_dataset, labels_of_dataset
from fewlabel.progress import SILENT, Progress
from fewlabel.runs.open_run import open_run
from fewlabel.runs.result import Result
from fewlabel.runs.source import PathLike


def label(
    images: Any,
    labels: Any = None,
    *,
    out: PathLike | None = None,
    start_over: bool = False,
    file_column: str | None = None,
    label_column: str | None = None,
    progress: Progress = SILENT,
    **settings: Any,
) -> Result:
    """Label every image, from the few that have a label.

    Parameters
    ----------
    images : path, list, Embeddings or Dataset
        A folder of images or a vectors file; a list of paths, bytes, PIL images or arrays; what
        `embed` gave; or a Hugging Face dataset, whose `label` column serves if `labels` is None.
        A path is named as it was given, and any other image by its position, from "0".
        Parquet files, an `s3://` address and a folder of over five million images are a pool in
        shards. Its result has the same figures, and reads its rows lazily: see its `batches`.
    labels : path, DataFrame, dict or Run, or a list of these, optional
        Tables, labels by file name, or other runs. They add to what `out` holds.
    out : path, optional
        The run's folder. Without it nothing is written.
    start_over : bool
        Forget the labels and settings that `out` holds. Its old journal is kept.
    file_column, label_column : str, optional
        The table's columns, where their titles are not recognised.
    method : {"auto", "sthp", "hp", "cospace"}
        This and the rest are settings, which `out` remembers.
    tags : bool
        An image may have several labels: a list or "cars; trees" in one cell, where a tag that is
        left out is absent and "trees?" is unknown, or a column per tag.
    classes : list of str, or dict, optional
        The classes in words, which then need no labels. A dict gives each name a description.
        Subfolders are then no classes, unless `class_folders` says so.
    adapt : bool
        False runs "sthp" and "hp" on the raw vectors, as published.
    rounds, trained_share : optional
        For "cospace": see `DeepCoSpace`.
    detail : {"auto", "frame", "fine"}
        "fine" looks at patches too, for subjects that are small in the frame. It takes about four
        times as long. "auto" chooses from the images.
    clear : str, optional
        The class, such as "empty", whose images may be dropped unseen: see `Result.cleared`.
    max_missed : float
        With `clear`: the share of all other images that may be dropped with them. 0.05 by default.
    class_folders : bool, optional
        Whether each first-level subfolder is a class. By default it is, in a run that began with
        no other labels.
    class_level : int, optional
        The depth of the folders that are classes: 2 for `station/species/`. By default the layout
        tells, or a message asks.
    backbone, weights, value_range, bands, exact, device, ray
        See `EmbeddingOptions`. The last two are not remembered.
    """
    if labels is None and is_dataset(images):
        labels, label_column = labels_of_dataset(images, label_column), None
    with open_run(out, images, settings, start_over=start_over, progress=progress) as run:
        run.give(labels, file_column, label_column)
        result = run.fit()
        if out is not None:
            run.write(result)
    return result
