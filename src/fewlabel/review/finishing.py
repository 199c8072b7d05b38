"""Writing the run from the page, and keeping its folder per class up to date."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.errors import FewLabelError
from fewlabel.exports.exporting import export
from fewlabel.exports.folders import is_as_written
from fewlabel.files.atomic import unused_sibling
from fewlabel.report import wording
from fewlabel.review.background import Background, Judged
from fewlabel.review.session import Session

_SORTED, _UNREADABLE_SHOWN = "sorted", 8


def finish(session: Session, background: Background) -> dict[str, Any]:
    """Write the usual run folder. No answer can come in meanwhile, and so be missed."""
    with session.lock:
        if background.complete is None:
            raise FewLabelError(
                background.problem or "The images are still being read. Go on labelling meanwhile."
            )
        session.held.take_in_edits()
        result = session.run.fit(background.complete)
        session.run.write(result)
        result = result.sample
        session.note_change()
        images = np.array([session.source.rows[name] for name in result.file_names])
        background.judged = Judged(result, images, session.version, session.epoch)
        background.judged_version = session.version
    session.source.progress.tell(f"Wrote the run to {session.folder}.")
    sentences, sorting = wording.page_findings(result.summary), session.preferences.sorting
    if sorting and (session.folder / _SORTED).is_dir():
        sorting["without_cleared"] &= bool(result.summary["clearing"])
        sentences.append(sort_into_folders(session, **sorting))
    return {
        "run": str(session.folder.resolve()),
        "sentences": sentences,
        "n_cleared": int(result.cleared.sum()),
        "n_unreadable": len(result.skipped),
        "unreadable": sorted(result.skipped.items())[:_UNREADABLE_SHOWN],
    }


def sort_into_folders(session: Session, min_confidence: float, without_cleared: bool) -> str:
    """Earlier folders are replaced, or moved aside if the person has changed anything in them."""
    out: Path = session.folder.resolve() / _SORTED
    options: dict[str, Any] = {"min_confidence": min_confidence, "without_cleared": without_cleared}
    export(session.folder, "folders", new := unused_sibling(out, "new"), **options)
    sentence = f"The folders in {out} are up to date."
    if out.exists() and is_as_written(out):
        shutil.rmtree(out)
    elif out.exists():
        kept = out.rename(unused_sibling(out, "changed"))
        sentence += f" You had changed the earlier ones, so they are kept as {kept.name}."
    new.rename(out)
    session.preferences.sorting = options
    session.preferences.write()
    return sentence
