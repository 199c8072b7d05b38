"""What `fewlabel export` does."""

from pathlib import Path

from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import require_writable
from fewlabel.models.model import Model
from fewlabel.models.store import load
from fewlabel.progress import SILENT, Progress
from fewlabel.workflow import run_folder
from fewlabel.workflow.choices import EXPORT_FORMS
from fewlabel.workflow.export.folders import write_folders
from fewlabel.workflow.export.label_studio import write_tasks
from fewlabel.workflow.export.stored_run import StoredRun
from fewlabel.workflow.inputs import PathLike, require_outside


def export(
    run: PathLike,
    to: str,
    out: PathLike,
    *,
    min_confidence: float = 0,
    link: bool = False,
    images: PathLike | None = None,
    weights: PathLike | None = None,
    progress: Progress = SILENT,
) -> list[Path]:
    """Export a run's folder, with any edits to its `labels.csv`. Returns what was written.

    For "onnx", `run` may also be a file from `save`.

    Parameters
    ----------
    to : {"folders", "label-studio", "onnx"}
    min_confidence : float
        Predictions below it are left out. Given labels never are.
    link : bool
        For "folders": link in place of copying.
    images : path, optional
        The folder of images, where it has moved or the run was made from a vectors file.
    weights : path, optional
        For "onnx": the backbone's weights, on a machine that cannot get them otherwise.
    """
    run, out = Path(run), Path(out)
    if to not in EXPORT_FORMS:
        raise FewLabelError(f'Cannot export to "{to}". Choose from {", ".join(EXPORT_FORMS)}.')
    if not 0 <= min_confidence <= 1:
        raise FewLabelError(
            f"--min-confidence is from 0 to 1, such as 0.9, not {min_confidence:g}."
        )
    if source := images or run_folder.read_summary(run).get("images"):
        require_outside(Path(source), out)
    if to == "onnx":
        from fewlabel.models.onnx import write_onnx

        if out.suffix.lower() != ".onnx":
            raise FewLabelError(f"Give --out a name that ends in .onnx, not {out}.")
        model = Model.around(load(run))
        require_writable(out.parent)
        progress.advance("Converting")
        write_onnx(model, out, EmbeddingOptions(weights=weights), progress)
        return [out]
    stored = StoredRun.read(run, Path(images) if images else None, min_confidence, progress)
    if to == "label-studio":
        return list(write_tasks(stored, out))
    write_folders(stored, out, link, progress)
    return [out]
