"""The main job: images and a few labels in, every image labelled and a model out."""

from pathlib import Path
from typing import Any

from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.progress import SILENT, Progress
from fewlabel.workflow import run_folder
from fewlabel.workflow.inputs import (
    Labels,
    PathLike,
    Source,
    encode,
    note_unreadable_labelled,
    require_outside,
    require_something_unlabelled,
    require_two_labelled_classes,
)
from fewlabel.workflow.methods import Method, learn
from fewlabel.workflow.outputs import write_run
from fewlabel.workflow.result import Result


def label(
    images: PathLike,
    labels: Labels = None,
    *,
    out: PathLike | None = None,
    method: str = "auto",
    adapt: bool = True,
    rounds: int | None = None,
    trained_share: float | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    progress: Progress = SILENT,
    **embedding: Any,
) -> Result:
    """Label every image, from the few that have a label.

    Parameters
    ----------
    images : path
        A folder of images, or a vectors file.
    labels : path, DataFrame or dict, optional
        A table, or labels by file name. Without it, each first-level subfolder is a class.
    out : path, optional
        The folder for `labels.csv`, the model and the rest. Without it nothing is written.
    method : {"auto", "sthp", "hp", "cospace"}
    adapt : bool
        False runs "sthp" and "hp" on the raw vectors, as published.
    rounds, trained_share : optional
        For "cospace": see `DeepCoSpace`.
    file_column, label_column : str, optional
        The table's columns, where their titles are not recognised.
    **embedding
        `backbone`, `weights`, `device`, `value_range`, `bands`, `exact` and `ray`: see
        `EmbeddingOptions`.
    """
    options = EmbeddingOptions(**embedding)
    classifier = Method(method, adapt, rounds, trained_share).classifier(options)
    source = Source.open(images)
    if method == "cospace" and source.stored:
        raise FewLabelError("--method cospace trains on pictures. Give the folder of images.")
    if method == "cospace" and options.ray:
        raise FewLabelError("--method cospace trains on one machine. Leave --ray out.")
    if method == "cospace" and out is not None:
        classifier.set_params(checkpoint=Path(out, run_folder.CHECKPOINT))
    if out is not None:
        require_outside(source.path, Path(out))
    given = source.given_labels(labels, file_column, label_column, progress)
    require_two_labelled_classes(encode(given, source.names)[0])
    if labels is None:
        require_something_unlabelled(given, source.names)
    if out is not None:
        run_folder.prepare_run_folder(Path(out))
        if Path(out, run_folder.ANSWERS).exists():
            raise FewLabelError(
                f"{out} holds answers from `fewlabel review` that are not in its table yet. "
                "Run that again and press Finish, or choose another --out."
            )

    embedded = (source.readable if method == "cospace" else source.embed)(options, progress)
    note_unreadable_labelled(given, embedded, progress)
    result = learn(classifier, method, source, embedded, given, progress)
    if out is not None:
        write_run(result, Path(out), progress)
    return result
