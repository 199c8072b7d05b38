"""Labelling new images with a saved model."""

import os
from pathlib import Path
from typing import Any

from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.inference.model import Model
from fewlabel.inference.store import load
from fewlabel.progress import SILENT, Progress
from fewlabel.runs import run_folder
from fewlabel.runs.open_run import open_run
from fewlabel.runs.result import Result
from fewlabel.runs.settings import require_nothing_to_embed
from fewlabel.runs.source import PathLike
from fewlabel.runs.summary import summarise


def model_from(model: Any) -> Model:
    """From a run, a model's file, or a fitted estimator."""
    model = load(model) if isinstance(model, str | os.PathLike) else model
    if isinstance(model, Model):
        return model
    from fewlabel.methods.as_model import as_model

    return as_model(model)


def predict(
    model: Any,
    images: Any,
    *,
    out: PathLike | None = None,
    weights: PathLike | None = None,
    device: str = Device.AUTO,
    ray: str | None = None,
    progress: Progress = SILENT,
) -> Result:
    """Label images, in any form that `label` takes, with a model, a model file or a run.

    The images are embedded as the model says. `weights` is needed only on a machine that
    cannot get the backbone's weights otherwise.
    """
    model = model_from(model)
    last_method = None if out is None else run_folder.read_summary(Path(out)).get("method")
    refusal = FewLabelError(f"{out} holds a run with given labels. Choose another --out.")
    if last_method not in (None, "predict"):
        raise refusal
    with open_run(out, images, {"class_folders": False}, progress=progress) as run:
        source, held = run.source, run.holdings
        if last_method is None and held.ledger.labelled():
            raise refusal
        if source.stored:
            require_nothing_to_embed(source, {"weights": weights, "ray": ray})
        recipe = None if source.stored else model.require_recipe()
        embedded = source.embed(EmbeddingOptions(weights=weights, device=device, ray=ray), recipe)
        model.require_fitting(embedded, source)
        chances, novelty, flags = model.assess(embedded, progress)
        result = Result(source, embedded, chances, novelty, flags, model, held.given())
        result.summary = summarise(result, "predict")
        if out is not None:
            run.embed_as(recipe, weights)
            run.write(result)
    return result
