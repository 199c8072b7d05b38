"""Labelling new images with a saved model."""

import os
from pathlib import Path
from typing import Any

from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.models.model import Model
from fewlabel.models.store import load
from fewlabel.progress import SILENT, Progress
from fewlabel.workflow import run_folder
from fewlabel.workflow.inputs import PathLike, Source, require_outside
from fewlabel.workflow.methods import assess_in_blocks
from fewlabel.workflow.outputs import write_run
from fewlabel.workflow.result import Result
from fewlabel.workflow.summary import summarise


def predict(
    model: Any,
    images: PathLike,
    *,
    out: PathLike | None = None,
    weights: PathLike | None = None,
    device: str = Device.AUTO,
    ray: str | None = None,
    progress: Progress = SILENT,
) -> Result:
    """Label a folder of images, or a vectors file, with a model or a model file.

    The images are embedded as the model says. `weights` is needed only on a machine that
    cannot get the backbone's weights otherwise.
    """
    model = Model.around(load(model) if isinstance(model, str | os.PathLike) else model)
    source = Source.open(images)
    recipe = None if source.stored else model.require_recipe()
    if out is not None:
        require_outside(source.path, Path(out))
        if run_folder.read_summary(Path(out)).get("n_given"):
            raise FewLabelError(f"{out} holds a run with given labels. Choose another --out.")
        run_folder.prepare_run_folder(Path(out))

    embedded = source.embed(
        EmbeddingOptions(weights=weights, device=device, ray=ray), progress, recipe
    )
    model.require_fitting(embedded, source.path)
    chances, novelty, flags = assess_in_blocks(model, embedded.vectors, progress)
    result = Result(source.path, embedded, chances, novelty, flags, model)
    result.summary = summarise(result, "predict")
    if out is not None:
        write_run(result, Path(out), progress)
    return result
