"""Labelling new images with a saved model."""

import filecmp
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from fewlabel.embedding.options import Device, EmbeddingOptions
from fewlabel.embedding.pipeline import embed_named
from fewlabel.errors import FewLabelError
from fewlabel.inference.model import Model
from fewlabel.inference.store import load
from fewlabel.progress import SILENT, Progress
from fewlabel.runs import run_folder
from fewlabel.runs.draws import Draws, evidence_of
from fewlabel.runs.events import Sharing, capture_times, find_events
from fewlabel.runs.explanations import Explanation
from fewlabel.runs.open_run import open_run
from fewlabel.runs.result import Result
from fewlabel.runs.settings import require_nothing_to_embed
from fewlabel.runs.source import PathLike
from fewlabel.runs.storage import is_run
from fewlabel.runs.summary import summarise
from fewlabel.runs.teachers import Teachers

if TYPE_CHECKING:
    from fewlabel.runs.large.open_run import ShardedRun
    from fewlabel.runs.large.result import ShardedResult

_EXAMPLES_PER_CLASS = 12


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
    origin = Path(model) if isinstance(model, str | os.PathLike) and is_run(Path(model)) else None
    model = model_from(model)
    last_method = None if out is None else run_folder.read_summary(Path(out)).get("method")
    refusal = FewLabelError(f"{out} holds a run with given labels. Choose another --out.")
    if last_method not in (None, "predict"):
        raise refusal
    with open_run(out, images, {"class_folders": False}, progress=progress) as run:
        source, held = run.source, run.holdings
        if last_method is None and held.ledger.labelled():
            raise refusal
        run.use_tags(model.decision.scheme.has_tags)
        if source.holds_vectors:
            require_nothing_to_embed(
                source, {"weights": weights, "ray": None if source.is_sharded else ray}
            )
        recipe = None if source.holds_vectors else model.require_recipe()
        options = EmbeddingOptions(weights=weights, device=device, ray=ray)
        if source.is_sharded:
            model = cast("ShardedRun", run).load_for(model, options)
            source = run.source
        embedded = source.embed(options, recipe)
        model.require_fitting(embedded, source)
        answers, draws = model.assess(embedded, progress), Draws.of(embedded, held)
        events = find_events(embedded, times := capture_times(source, embedded))
        if sharing := Sharing.of(events, model, answers.probabilities):
            answers = sharing.applied(answers, np.full(len(times), -1), model)
        chances, novelty, flags = answers
        result = Result(source, embedded, chances, novelty, flags, model, draws.given, times=times)
        result.evidence = evidence_of(model, chances, novelty, draws)
        if model.clearing:
            result.cleared = model.clearing.cleared(answers) & ~result.is_given
        if origin and recipe:
            result.teachers = _examples_in(origin, model, replace(options, ray=None))
        result.summary = summarise(result, "predict")
        result.summary["model"] = origin and str(origin.absolute())
        if source.is_sharded:
            result = cast(Result, cast("ShardedRun", run).over_the_pool(result))
        if out is not None:
            run.embed_as(recipe, weights)
            run.write(result)
    return result


def _examples_in(run: Path, model: Model, options: EmbeddingOptions) -> Teachers:
    """A few of the pictures that the model learned from, if they are still there, to compare by."""
    with suppress(FewLabelError), open_run(run, None, {}, only_reads=True) as old:
        source, labels, names = old.source, old.holdings.given().learnable(), list[str]()
        classes_in = model.decision.scheme.classes_in
        for label in model.classes if source.path.is_dir() else ():
            own = [name for name in labels if label in classes_in(labels[name])]
            names += [n for n in own if n in source.rows and n not in names][:_EXAMPLES_PER_CLASS]
        if names:
            found = embed_named(source.path, names, {}, options, SILENT, model.recipe)
            return Teachers(
                names=[f"{source.path.name}/{name} (the model's)" for name in found.file_names],
                labels=[labels[name] for name in found.file_names],
                vectors=found.vectors,
                paths=[source.path / name for name in found.file_names],
            )
    return Teachers()


def explain_in_run(run: Path, file_names: list[str], progress: Progress) -> list[Explanation]:
    """By the run's saved model, or by fitting again where only that tells how it learned."""
    summary = run_folder.read_summary(run)
    with open_run(run, None, {}, only_reads=True, progress=progress) as opened:
        unknown = [name for name in file_names if name not in opened.source.rows]
        if unknown and not opened.source.is_sharded:
            raise FewLabelError(f'No image is named "{unknown[0]}". See file_name in labels.csv.')
        if summary.get("method") not in ("predict", "cospace"):
            result = opened.fit(measures=False)
        else:
            origin = Path(summary.get("model") or run)
            is_same = (origin / run_folder.MODEL).is_file() and filecmp.cmp(
                origin / run_folder.MODEL, run / run_folder.MODEL
            )
            result = predict(
                origin if is_same else run, opened.source, weights=opened.settings.weights
            )
            if opened.source.is_sharded:
                result = cast("ShardedResult", result).with_rows(file_names)
            teachers = Teachers() if summary["method"] == "cospace" else result.teachers
            result = replace(result, given=opened.holdings.given(), teachers=teachers)
    return [result.explain(name) for name in file_names]
