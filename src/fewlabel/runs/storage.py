"""From a run's folder, of any format, to what the run holds."""

import shutil
from pathlib import Path
from typing import Any

from fewlabel.errors import FewLabelError
from fewlabel.files.addresses import address_of
from fewlabel.files.atomic import copy_aside, remove_leftovers, replacing
from fewlabel.progress import Progress
from fewlabel.runs import format_1, run_folder
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.journal import Journal, as_line
from fewlabel.runs.kept import KeptVectors
from fewlabel.runs.ledger import Ledger
from fewlabel.runs.run_folder import Manifest
from fewlabel.runs.source import Source


def is_run(folder: Path) -> bool:
    return (folder / run_folder.JOURNAL).is_file() or format_1.is_format_1(folder)


def read_manifest(folder: Path | None) -> Manifest:
    if folder is None:
        return Manifest()
    return format_1.manifest_of(folder) if format_1.is_format_1(folder) else Manifest.read(folder)


def find_source(folder: Path | None, images: Any, only_reads: bool, progress: Progress) -> Source:
    """The images that were named, or else those that the run remembers."""
    if images is not None:
        return images if isinstance(images, Source) else Source.open(images, progress)
    if folder is None or not is_run(folder):
        raise FewLabelError(f"{folder} holds no run. Give the --out of `fewlabel label`.")
    images = read_manifest(folder).find_images(folder)
    if only_reads:
        return _last_seen(folder, images or folder / "images", progress)
    if images is None or not (images.exists() or address_of(images)):
        raise FewLabelError(f"The images of {folder} are not where they were. Give their folder.")
    return Source.open(images, progress)


def open_holdings(folder: Path | None, source: Source, writable: bool) -> Holdings:
    """For `writable`, the caller holds the lock."""
    manifest = read_manifest(folder)
    journal, kept = (folder and folder / name for name in (run_folder.JOURNAL, run_folder.KEPT))
    if folder and format_1.is_format_1(folder):
        ledger = format_1.ledger_of(folder, _as_it_was(folder, manifest, source))
        if not writable:
            return Holdings(folder, manifest, ledger, KeptVectors(None, False), source)
        _store_migrated(folder, manifest, ledger)
    if folder and writable:
        remove_leftovers(folder)
        if not (folder / run_folder.JOURNAL).exists():
            (folder / run_folder.JOURNAL).touch()
    ledger = Ledger(Journal(journal, writable))
    return Holdings(folder, manifest, ledger, KeptVectors(kept, writable), source)


def _as_it_was(folder: Path, manifest: Manifest, source: Source) -> Source:
    """Format 1 knew only names, so they are looked up where that run's images lay."""
    then = manifest.find_images(folder)
    if then is None or not then.exists() or then.samefile(source.path):
        return source
    return _last_seen(folder, then, source.progress)


def _store_migrated(folder: Path, manifest: Manifest, ledger: Ledger) -> None:
    """The journal's arrival is the one step that makes it a run of format 2."""
    manifest.write(folder)
    with replacing(folder / run_folder.JOURNAL) as partial:
        partial.write_bytes(b"".join(map(as_line, ledger.journal.events)))
    if (folder / format_1.ANSWERS).exists():
        shutil.move(folder / format_1.ANSWERS, folder / format_1.ANSWERS_AFTERWARDS)


def _last_seen(folder: Path, images: Path, progress: Progress) -> Source:
    """The run's images or, where they are gone, what its last result says of them."""
    try:
        return Source.open(images, progress)
    except FewLabelError:
        scores = run_folder.read_scores(folder)
        names = scores["file_name"].tolist() if scores else []
        digests = scores["digest"].astype(str).tolist() if "digest" in scores else []
        return Source(images, names, known_digests=dict(zip(names, digests, strict=False)))


def start_over(folder: Path) -> Path | None:
    """Begin an empty journal with default settings. Returns where the old one is kept."""
    journal = folder / run_folder.JOURNAL
    old = copy_aside(journal, "old") if journal.stat().st_size else None
    Manifest().write(folder)
    with replacing(journal) as partial:
        partial.touch()
    return old
