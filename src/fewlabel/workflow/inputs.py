"""What a command is pointed at: images or their vectors, and the labels given for them."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.arrays import IntArray
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.embedding.pipeline import embed_files
from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files.atomic import require_writable
from fewlabel.files.folders import find_images, labels_from_folders
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.images import Rendering, why_unreadable
from fewlabel.files.label_table import read_label_table
from fewlabel.files.matching import Matcher
from fewlabel.files.vectors import Embeddings, Recipe, read_vectors
from fewlabel.labels import UNLABELLED
from fewlabel.progress import Progress
from fewlabel.threads import threaded_map
from fewlabel.workflow.run_folder import read_scores, read_summary

PathLike = str | os.PathLike[str]
Labels = PathLike | Mapping[Any, Any] | None


@dataclass
class Source:
    """A folder of images, or a vectors file that stands for one."""

    path: Path
    names: list[str]
    skipped: dict[str, str]
    stored: Embeddings | None = None

    @classmethod
    def open(cls, images: PathLike) -> "Source":
        if not isinstance(images, str | os.PathLike):
            raise FewLabelError(
                f"The images are a {type(images).__name__}. Give the path of a folder or of an "
                ".npz file. For vectors in memory, use FewLabelClassifier."
            )
        path = Path(images)
        if not path.is_file():
            return cls(path, *find_images(path))
        stored = read_vectors(path)
        return cls(path, stored.file_names, stored.skipped, stored)

    def embed(
        self, options: EmbeddingOptions, progress: Progress, recipe: Recipe | None = None
    ) -> Embeddings:
        if self.stored is not None:
            if options != EmbeddingOptions(device=options.device, ray=options.ray):
                raise FewLabelError(
                    f"{self.path} already holds vectors, so the options for embedding would do "
                    "nothing. Leave them out, or give the folder of images."
                )
            return self.stored
        return self._with_some(
            embed_files(self.path, self.names, self.skipped, options, progress, recipe)
        )

    def readable(self, options: EmbeddingOptions, progress: Progress) -> Embeddings:
        """Which images can be read, with no vectors: for a method that makes its own."""
        rendering, skipped = Rendering(options.value_range, options.bands), dict(self.skipped)
        reasons = threaded_map(lambda name: why_unreadable(self.path / name, rendering), self.names)
        for done, (name, reason) in enumerate(zip(self.names, reasons, strict=True), 1):
            progress.advance("Checking", done, len(self.names))
            if reason:
                skipped[name] = reason
        names = [name for name in self.names if name not in skipped]
        return self._with_some(Embeddings(names, np.empty((len(names), 0)), skipped))

    def _with_some(self, embedded: Embeddings) -> Embeddings:
        if not embedded.file_names:
            name, reason = next(iter(embedded.skipped.items()))
            raise FewLabelError(f"No image in {self.path} can be read. {name}: {reason}.")
        return embedded

    def prepare_output_file(self, out: Path) -> None:
        require_outside(self.path, out)
        if out.is_dir():
            raise FewLabelError(f"{out} is a folder. Give --out the name of a file.")
        require_writable(out.parent)

    def given_labels(
        self,
        labels: Labels,
        file_column: str | None,
        label_column: str | None,
        progress: Progress,
    ) -> GivenLabels:
        """The labels in the table `labels`, or else in the folders' names. Reports the counts."""
        if labels is None:
            given = labels_from_folders(self.names)
        else:
            table = Path(labels) if isinstance(labels, str | os.PathLike) else labels
            known = read_summary(table.parent).get("classes", ()) if isinstance(table, Path) else ()
            matcher = Matcher(self.names, self.path)
            given = read_label_table(table, matcher, file_column, label_column, known)
            if given.from_a_run and isinstance(table, Path) and (run := read_scores(table.parent)):
                # In the table alone, a confirmed prediction looks like any other given label.
                for name in given.labels.keys() & set(run["file_name"][~run["is_given"]].tolist()):
                    given.picked.setdefault(name, Picked.REVIEWED)
        learnable = given.learnable()
        counts = Counter(learnable[name] for name in self.names if name in learnable)
        progress.found(dict(sorted(counts.items())), len(self.names) - counts.total())
        for note in given.notes:
            progress.note(note)
        return given


def require_outside(images: Path, out: Path) -> None:
    if out.resolve().is_relative_to(images.resolve()):
        raise FewLabelError(f"{out} lies in {images}, which is only read. Move --out.")


def encode(given: GivenLabels, names: list[str]) -> tuple[list[str], IntArray]:
    """The classes that can be learned among `names`, and each name's position in them."""
    learnable = given.learnable()
    classes = sorted({learnable[name] for name in names if name in learnable})
    positions: dict[str | None, int] = {label: i for i, label in enumerate(classes)}
    return classes, np.array([positions.get(learnable.get(n), UNLABELLED) for n in names])


def require_two_labelled_classes(classes: list[str]) -> None:
    if not classes:
        raise FewLabelError(
            "No image has a label. Give a table with --labels, or move a few images into a "
            "subfolder per class. `fewlabel suggest` lists the best ones to start with."
        )
    if len(classes) == 1:
        raise FewLabelError(
            f'All labelled images are of the one class "{classes[0]}". Label a few of another '
            "class too. `fewlabel suggest` helps to find some."
        )


def require_something_unlabelled(given: GivenLabels, names: list[str]) -> None:
    """For labels from folders, which may well be dates or sites."""
    if len(given.learnable()) == len(names):
        raise FewLabelError(
            "Nothing is left to label: every image is in a subfolder, and so counts as labelled. "
            "Put the others in unlabelled/. If the subfolders are no classes, give --labels, or "
            "--no-labels to `review` or `suggest`."
        )


def note_unreadable_labelled(given: GivenLabels, embedded: Embeddings, progress: Progress) -> None:
    if unreadable := [name for name in embedded.skipped if name in given.labels]:
        files = counted(len(unreadable), "labelled image")
        progress.note(f"Cannot read {files} ({some_of(unreadable)}). The labels are kept.")
