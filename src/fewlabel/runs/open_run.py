"""The one door through which the command line, the page and Python reach a run."""

import copy
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewlabel.embedding.backbones import UNTRAINED
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files.atomic import locked, require_writable
from fewlabel.files.given import Picked
from fewlabel.files.label_table import read_label_table
from fewlabel.files.vectors import Embeddings, Recipe
from fewlabel.progress import SILENT, Progress
from fewlabel.runs import run_folder, storage
from fewlabel.runs.changes import Imported
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.ledger import FOLDERS, PYTHON
from fewlabel.runs.settings import OF_EMBEDDING, Settings, require_nothing_to_embed, settings_of
from fewlabel.runs.source import PathLike, Source
from fewlabel.runs.teachers import Teachers, teachers_for

if TYPE_CHECKING:
    from fewlabel.runs.result import Result


@contextmanager
def open_run(
    folder: PathLike | None,
    images: Any,
    chosen: dict[str, Any],
    *,
    only_reads: bool = False,
    start_over: bool = False,
    progress: Progress = SILENT,
) -> Iterator["OpenRun"]:
    """The run under its lock, brought up to date with its images and with edits to its table.

    With no `folder` it lives in memory. With `only_reads` it needs no lock, and what it is told
    stays in memory. `chosen` settings are remembered, unless the work ends in an error.
    """
    run = None if folder is None else Path(folder)
    stored = None if only_reads else run
    source = storage.find_source(run, images, only_reads, progress)
    if source.holds_vectors:  # Ray has work to do on shards, also where nothing is to embed
        require_nothing_to_embed(source, chosen | ({"ray": None} if source.is_sharded else {}))
    # A mistake in the settings is found before anything is made or moved.
    Settings(**({} if start_over else storage.read_manifest(run).settings)).changed(chosen)
    with ExitStack() as stack:
        if stored:
            source.require_outside(stored)
            require_writable(stored)
            run_folder.require_room(stored)
            refusal = f"Another fewlabel is using {stored}. Stop it, or go on in its page."
            stack.enter_context(locked(stored / run_folder.LOCK, refusal))
        holdings = storage.open_holdings(run, source, writable=bool(stored))
        if stored and start_over:
            with suppress(FewLabelError):  # a table that cannot be read is still copied aside
                holdings.take_in_edits()
            if old := storage.start_over(stored):
                progress.tell(f"Started over. The earlier labels are kept in {old}.")
            holdings = storage.open_holdings(run, source, writable=True)
        as_found = copy.copy(holdings.manifest)
        # The journal has the last word on tags, since they decide what its labels mean.
        remembered: dict[str, Any] = as_found.settings | {"tags": holdings.ledger.scheme.has_tags}
        kind = source.kind_of_run() or OpenRun
        opened = kind(stored, holdings, Settings(**remembered).changed(chosen))
        opened.remember()
        try:
            opened.catch_up()
            yield opened
        except FewLabelError:
            if stored:
                holdings.manifest.go_back_to(as_found)
                holdings.manifest.write(stored)
            raise


@dataclass
class OpenRun:
    folder: Path | None
    """None where nothing may be written."""
    holdings: Holdings
    settings: Settings
    _why_detail: str = ""

    @property
    def source(self) -> Source:
        return self.holdings.source

    def remember(self) -> None:
        manifest, images = self.holdings.manifest, self.source.path
        manifest.settings = self.settings.remembered()
        if self.source.is_place:
            manifest.images = str(images.absolute())
            manifest.images_from_here = run_folder.seen_from(self.folder, images)
        if self.folder:
            manifest.write(self.folder)

    def embed_as(self, recipe: Recipe | None, weights: PathLike | None) -> None:
        """So that a later fit in this run can use the vectors that a model's recipe made."""
        if recipe is not None and recipe.weights != UNTRAINED:
            self.settings = self.settings.changed(settings_of(recipe) | {"weights": weights})
            self.remember()

    def catch_up(self) -> None:
        held = self.holdings
        held.ledger.named = list(self.settings.classes)
        held.follow_moves(self.settings.embedding)
        has_folders = self.source.is_place and FOLDERS in held.ledger.first_heard
        if has_folders and self.settings.class_folders is not False:
            held.give_folders()
        held.take_in_edits()
        held.ledger.use_tags(self.settings.tags)

    def use_tags(self, has_tags: bool) -> None:
        self.settings = self.settings.changed({"tags": has_tags})
        self.holdings.ledger.use_tags(has_tags)
        self.remember()

    def give(
        self,
        labels: Any,
        file_column: str | None = None,
        label_column: str | None = None,
        is_answer: bool = False,
    ) -> list[Imported]:
        """`labels` is a table, a run, the folder of images, or a list of these."""
        return [self._give(one, file_column, label_column, is_answer) for one in as_list(labels)]

    def _give(
        self, labels: Any, file_column: str | None, label_column: str | None, is_answer: bool
    ) -> Imported:
        held, path = self.holdings, Path(labels) if isinstance(labels, str | os.PathLike) else None
        if path and storage.is_run(path):
            return self._give_run(path)
        if path and path.is_dir() and path.samefile(self.source.path):
            return held.give_folders()
        if path and held.has_taken_in(path):
            return Imported(str(path))
        table = read_label_table(
            path or labels, file_column, label_column, scheme=held.ledger.scheme
        )
        return held.give_table(table, path, is_answer)

    def _give_run(self, folder: Path) -> Imported:
        held = self.holdings
        if held.folder and held.folder.samefile(folder):
            return Imported(str(folder))
        with open_run(folder, None, {"device": self.settings.device}, only_reads=True) as other:
            if other.settings.tags and not self.settings.tags and held.ledger.labelled():
                raise FewLabelError(f"{folder} holds tags, and this run classes. Add --tags.")
            self.use_tags(self.settings.tags or other.settings.tags)
            # Only vectors that are made as the other run's were can stand beside those.
            if not held.ledger.records and self.settings.embeds_by_default():
                self.settings = self.settings.changed(
                    {
                        name: getattr(other.settings, name)
                        for name in (*OF_EMBEDDING, "grid", "why_detail")
                    }
                )
                self.remember()
            return held.give_run(other.holdings, other.settings.embeddings_to_keep)

    def begin(self) -> list[str]:
        """Tell what the run holds, before the long work. Returns the labels that it can learn."""
        held, progress = self.holdings, self.source.progress
        self._read_folders()
        learnable = [r for r in held.ledger.labelled() if r.picked != Picked.HELD_OUT]
        here = Counter(r.label for r in learnable if held.name_of(r) in self.source.rows)
        absent = [
            r for r in learnable if r.picture.digest and held.name_of(r) not in self.source.rows
        ]
        scheme, n_open = held.ledger.scheme, self.source.n_images - here.total()
        counts = Counter(name for label in here.elements() for name in scheme.classes_in(label))
        progress.found(dict(sorted(counts.items())), here.total(), n_open, scheme.noun)
        if absent:
            progress.tell(f"  and {counted(len(absent), 'label')} of pictures that are not there")
        if self.settings.classes:
            from fewlabel.runs.words import begin_with_words

            begin_with_words(held.ledger, self.source, self.settings.class_folders)
        in_words = map(held.ledger.name_now, held.ledger.named)
        return sorted({*here, *(record.label for record in absent), *in_words})

    def teachers(self, embedded: Embeddings, options: EmbeddingOptions) -> Teachers:
        teachers = teachers_for(self.holdings, embedded, options)
        if self.settings.classes:
            from fewlabel.runs.words import read_words

            words = read_words(self.settings.classes, self.source, embedded, options)
            teachers.words = words.as_named_in(self.holdings.ledger)
        return teachers

    def ask(self, n: int, purpose: str) -> list[str]:
        from fewlabel.runs.asking import ask

        return ask(self, n, purpose)

    def class_to_clear(self) -> str:
        """As it is called now, or "" for none."""
        ledger, name = self.holdings.ledger, self.settings.clear
        if name and (name := ledger.spelling(name)) not in ledger.classes():
            return ledger.renamed_since(name, -1)
        return name

    def goal(self) -> tuple[str, float] | None:
        """The class to clear, and the share of the rest that may be missed."""
        if not (name := self.class_to_clear()):
            return None
        classes = {r.label for r in self.holdings.ledger.labelled() if r.picked != Picked.HELD_OUT}
        classes.update(map(self.holdings.ledger.name_now, self.settings.classes))
        if name in classes:
            return name, self.settings.max_missed
        raise FewLabelError(
            f'No image is labelled "{name}", which --clear names. Label some, or choose from '
            f"{some_of(sorted(classes), 8)}."
        )

    def fit(self, embedded: Embeddings | None = None, *, measures: bool = True) -> "Result":
        """`embedded` spares a caller that has all images' vectors from making them again."""
        from fewlabel.runs.draws import Draws
        from fewlabel.runs.learning import learn, require_labelled_classes

        held, method, options = (
            self.holdings,
            self.settings.chosen_method(),
            self.settings.embedding,
        )
        if method.needs_pixels and self.source.stored:
            raise FewLabelError(
                f"--method {method.name} trains on pictures. Give the folder of images."
            )
        if method.needs_pixels and options.ray:
            raise FewLabelError(f"--method {method.name} trains on one machine. Leave --ray out.")
        require_labelled_classes(self.begin(), method.fewest_classes)
        goal = self.goal() if measures else None
        if method.needs_pixels:
            embedded = self._noting_unreadable(self.source.readable(options))
        elif embedded and embedded.recipe:
            options = replace(options, grid=embedded.recipe.grid)
        else:
            embedded = self.embed(options := self.look())
        teachers = self.teachers(embedded, options)
        checkpoint = self.folder and self.folder / run_folder.CHECKPOINT
        draws = Draws.of(embedded, held, measures)
        result = learn(
            method, self.source, embedded, draws, teachers, goal=goal, checkpoint=checkpoint
        )
        result.summary["detail"] = {"grid": options.grid, "reason": self._why_detail}
        result.n_renamings, result.device = len(held.ledger.renamings), options.device
        return result

    def write(self, result: "Result") -> None:
        from fewlabel.runs.outputs import write_outputs

        assert self.folder is not None
        held = self.holdings
        self._read_folders()
        held.take_in_edits()
        if (detail := result.summary.get("detail")) and detail["grid"]:
            self._keep_to(detail["grid"], detail["reason"])
        if not (result.embedded.recipe and result.embedded.recipe.tuning):
            held.keep_from(result.embedded)
        held.keep_vectors(self.settings.embeddings_to_keep)
        self.note_cohort(result.embedded)
        write_outputs(result, held, self.folder)

    def note_cohort(self, embedded: Embeddings) -> None:
        """So that random labels are not taken to speak for images that are added after them."""
        from fewlabel.runs.draws import DRAWN, Draws

        draws = Draws.of(embedded, self.holdings)
        if draws.picked(*DRAWN).any() and (cohort := draws.new_cohort()):
            self.holdings.ledger.record({"by": PYTHON, "cohort": cohort})

    def look(self, *, is_labelling: bool = False) -> EmbeddingOptions:
        """How to embed the images: as whole frames, or in fine detail where they need it."""
        from fewlabel.runs.detailing import decide_detail

        grid, self._why_detail = decide_detail(self.holdings, self.settings, is_labelling)
        if grid and not self.settings.grid:
            self.source.progress.tell(
                f"Looking at patches, since {self._why_detail}. The first time, that takes about "
                "four times as long as --detail frame."
            )
            self._keep_to(grid, self._why_detail)
        return replace(self.settings.embedding, grid=grid)

    def _keep_to(self, grid: tuple[int, int] | None, reason: str) -> None:
        self.settings = self.settings.changed({"grid": grid, "why_detail": reason})
        self.remember()

    def embed(self, options: EmbeddingOptions) -> Embeddings:
        embedded = self.source.embed(options)
        self.holdings.keep_from(embedded)
        return self._noting_unreadable(embedded)

    def _noting_unreadable(self, embedded: Embeddings) -> Embeddings:
        labels = self.holdings.given().labels
        if names := [name for name in embedded.skipped if name in labels]:
            files = counted(len(names), "labelled image")
            self.source.progress.note(
                f"Cannot read {files} ({some_of(names)}). The labels are kept."
            )
        return embedded

    def _read_folders(self) -> None:
        if self.settings.class_folders:
            self.holdings.give_folders()
        elif self.settings.classes:
            return  # a run that needs no labels more likely has subfolders for sites or dates
        elif self.settings.class_folders is None and self.source.is_place:
            self.holdings.begin_with_folders()


def as_list(labels: Any) -> list[Any]:
    if not isinstance(labels, list | tuple):
        return [] if labels is None else [labels]
    if all(isinstance(one, str | os.PathLike) or hasattr(one, "items") for one in labels):
        return list(labels)
    return [labels]
