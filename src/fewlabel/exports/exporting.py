"""What `fewlabel export` does."""

import os
from pathlib import Path

from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.exports.camtrap_dp import write_tables
from fewlabel.exports.folders import write_folders
from fewlabel.exports.forms import EXPORT_FORMS
from fewlabel.exports.label_studio import write_tasks
from fewlabel.exports.megadetector import write_results
from fewlabel.exports.stored_run import Omitted, StoredRun
from fewlabel.exports.tables import write_parquet, write_xlsx
from fewlabel.exports.targets import require_suffix
from fewlabel.exports.xmp import write_sidecars
from fewlabel.files.atomic import require_writable
from fewlabel.progress import SILENT, Progress
from fewlabel.runs import run_folder
from fewlabel.runs.open_run import open_run
from fewlabel.runs.predicting import model_from
from fewlabel.runs.source import PathLike, require_outside
from fewlabel.runs.storage import read_manifest


def export(
    run: PathLike,
    to: str,
    out: PathLike,
    *,
    min_confidence: float = 0,
    without_cleared: bool = False,
    link: bool = False,
    empty: str | None = None,
    images: PathLike | None = None,
    weights: PathLike | None = None,
    progress: Progress = SILENT,
) -> list[Path]:
    """Export a run's folder, with any edits to its `labels.csv`. Returns what was written.

    For "onnx", `run` may also be a file from `save`.

    Parameters
    ----------
    to : {"folders", "xlsx", "parquet", "label-studio", "megadetector", "camtrap-dp", "xmp", "onnx"}
    min_confidence : float
        Predictions below it are left out. Given labels never are.
    without_cleared : bool
        Leave out the images that the run has cleared.
    link : bool
        For "folders": link in place of copying.
    empty : str, optional
        For "megadetector" and "camtrap-dp": the class that shows nothing, or "" for none. By
        default a class with a name such as "empty", or else the one that the run clears.
    images : path, optional
        The folder of images, where it has moved or the run was made from a vectors file.
    weights : path, optional
        For "onnx" and "megadetector": the backbone's weights, where they cannot be had otherwise.
    """
    run, out = Path(run), Path(out)
    if to not in EXPORT_FORMS:
        raise FewLabelError(f'Cannot export to "{to}". Choose from {", ".join(EXPORT_FORMS)}.')
    if not 0 <= min_confidence <= 1:
        raise FewLabelError(
            f"--min-confidence is from 0 to 1, such as 0.9, not {min_confidence:g}."
        )
    if link and to != "folders":
        raise FewLabelError("--link goes with --to folders. Leave it out.")
    if (min_confidence or without_cleared) and to == "onnx":
        option = "--min-confidence" if min_confidence else "--without-cleared"
        raise FewLabelError(f"{option} does not apply to a model. Leave it out.")
    if weights and to not in ("onnx", "megadetector"):
        raise FewLabelError("--weights goes with --to onnx or megadetector. Leave it out.")
    if empty is not None and to not in ("megadetector", "camtrap-dp"):
        raise FewLabelError("--empty goes with --to megadetector or camtrap-dp. Leave it out.")
    is_in_memory = not isinstance(images, str | os.PathLike | None)
    has_no_place = images is None and run_folder.read_summary(run).get("has_place") is False
    if is_in_memory or (has_no_place and to not in ("xlsx", "parquet", "onnx")):
        raise FewLabelError(
            'Images that Python handed over lie in no folder. Export "parquet" or "xlsx" without '
            "them, or add the result's `labels` to your dataset as a column."
        )
    if source := images or (run.is_dir() and read_manifest(run).find_images(run)):
        require_outside(Path(source), out)
    if to == "onnx":
        from fewlabel.exports.onnx import write_onnx

        require_suffix(out, ".onnx")
        model = model_from(run)
        require_writable(out.parent)
        progress.advance("Converting")
        write_onnx(model, out, EmbeddingOptions(weights=weights), progress)
        return [out]
    omitted = Omitted(min_confidence, without_cleared)
    with open_run(run, images, {}, only_reads=True, progress=progress) as opened:
        if run_folder.is_sharded(run):
            from fewlabel.exports.large import ShardedExport

            table = ShardedExport(run, opened.holdings, omitted)
            if to in ("xlsx", "parquet"):
                (table.write_xlsx if to == "xlsx" else table.write_parquet)(out)
                return [out]
            stored = table.stored_run(
                to, opened.source.path if opened.source.has_pictures else None
            )
        elif to in ("xlsx", "parquet"):
            (write_xlsx if to == "xlsx" else write_parquet)(run, opened.holdings, out, omitted)
            return [out]
        else:
            stored = StoredRun.of(run, opened.holdings, omitted)
    if to == "label-studio":
        return list(write_tasks(stored, out))
    if to == "megadetector":
        write_results(stored, model_from(run), out, empty, weights or opened.settings.weights)
    elif to == "camtrap-dp":
        write_tables(stored, out, empty)
    elif to == "xmp":
        write_sidecars(stored, out)
    else:
        write_folders(stored, out, link)
    return [out]
