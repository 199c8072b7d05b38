"""An open run whose pool lies in shards. The pool is not touched until some work needs it."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.files.label_table import PREDICTED, read_label_table
from fewlabel.files.vectors import Embeddings
from fewlabel.inference.model import Model
from fewlabel.runs import run_folder, storage
from fewlabel.runs.changes import Imported
from fewlabel.runs.draws import Draws
from fewlabel.runs.journal import Journal
from fewlabel.runs.large.draws import ShardedDraws
from fewlabel.runs.large.outputs import write_outputs
from fewlabel.runs.large.result import ShardedResult
from fewlabel.runs.large.source import ShardedSource
from fewlabel.runs.large.table import Index
from fewlabel.runs.ledger import LEARN, Ledger
from fewlabel.runs.open_run import OpenRun, as_list
from fewlabel.runs.result import Result
from fewlabel.shards.survey import Role

MAX_NAMED_ROWS = 100_000  # they stay in memory, and their records in the journal


@dataclass
class ShardedRun(OpenRun):
    _roles: set[Role] = field(default_factory=lambda: {Role.FITTED, Role.RARE})
    _names: set[str] = field(default_factory=set)
    _loaded: set[str] | None = None

    @property
    def source(self) -> ShardedSource:
        assert isinstance(self.holdings.source, ShardedSource)
        return self.holdings.source

    def remember(self) -> None:
        """Every change of settings comes through here, the page's too."""
        self._refuse_what_needs_the_whole_pool()
        if not (place := self.source.place).is_remote:
            super().remember()
            return
        manifest = self.holdings.manifest
        manifest.images, manifest.images_from_here = str(place), ""
        manifest.settings = self.settings.remembered()
        if self.folder:
            manifest.write(self.folder)

    def _refuse_what_needs_the_whole_pool(self) -> None:
        chosen, self.settings = self.settings, replace(self.settings, clear="")
        cures = {
            ("--clear", 'Give --clear "".'): chosen.clear,
            ("--detail fine", "Give --detail frame."): chosen.detail == "fine",
            ("--method cospace", "Give --method auto."): chosen.method == "cospace",
            ("--tags", "Give each image one class, in a new run."): chosen.tags,
            ("--classes", 'Give --classes "", and some labels.'): getattr(chosen, "classes", None),
            (
                "Reading classes from subfolders",
                "Give --labels, in a new run.",
            ): chosen.class_folders or chosen.class_level,
        }
        for option, cure in filter(cures.get, cures):
            raise FewLabelError(
                f"{option} does not work on a pool in shards, as {self.source} is. {cure}"
            )

    def catch_up(self) -> None:
        """`load` does that, once the rows are there."""

    def load(self, names: Collection[str] = ()) -> None:
        """Bring into memory the sample, every row that the journal knows, and `names`."""
        held, ledger = self.holdings, self.holdings.ledger
        self._names.update(names)
        named = self._names.union(ledger.asked, (picture.name for picture in ledger.records))
        if len(named) > MAX_NAMED_ROWS:
            raise FewLabelError(
                f"A pool in shards takes labels and notes for {MAX_NAMED_ROWS:,} images at most, "
                f"and this makes {len(named):,}. Give fewer rows."
            )
        if self.source.working_set is None:
            held.source = self.source.connected(self.settings.embedding, None, held.folder)
        working_set = self.source.working_set
        assert working_set is not None
        if (wanted := named.union(working_set.names_of(*self._roles))) == self._loaded:
            return
        is_first, self._loaded = self._loaded is None, wanted
        digests = {record.picture.name: record.picture.digest for record in ledger.labelled()}
        held.source = self.source.holding(working_set.rows(wanted, digests))
        if is_first:
            held.follow_moves(self.settings.embedding)
            held.take_in_edits()

    def load_for(self, model: Model, options: EmbeddingOptions) -> Model:
        """For `predict`. Returns the model as it serves here."""
        source = self.source
        if model.focus:
            raise FewLabelError(
                f"This model looks at patches, and a pool in shards, as {source} is, has only "
                "whole frames. Make the model with --detail frame."
            )
        if model.clearing:
            source.progress.note("Nothing is cleared in a pool in shards.")
        self.holdings.source = source.connected(options, model.recipe, self.holdings.folder)
        self.load()
        return replace(model, clearing=None)

    def widen(self, *, to_learn: bool, to_measure: bool) -> None:
        """With the rows that the last result found notable, or those set aside for audits."""
        if to_learn and self.holdings.folder:
            self._names.update(Index.read(self.holdings.folder).notable)
        if to_measure:
            self._roles.add(Role.SET_ASIDE)

    def give(
        self,
        labels: Any,
        file_column: str | None = None,
        label_column: str | None = None,
        is_answer: bool = False,
    ) -> list[Imported]:
        before = set(self._names)
        self.load(
            [n for one in as_list(labels) for n in self._names_in(one, file_column, label_column)]
        )
        done = super().give(labels, file_column, label_column, is_answer)
        self._names = before  # the journal has those that count, so the next fit has the same rows
        return done

    def _names_in(self, labels: Any, *columns: str | None) -> Iterator[str]:
        path = Path(labels) if isinstance(labels, str | os.PathLike) else None
        if path and storage.is_run(path):
            other = Ledger(Journal(path / run_folder.JOURNAL, writable=False))
            yield from (picture.name for picture in other.records)
        elif path and path.is_dir():
            raise FewLabelError(
                f"{path} is a folder, and no run. Give --labels one table, of the labelled or "
                "corrected rows."
            )
        else:
            for row in read_label_table(path or labels, *columns).rows:
                is_unchanged = row.source == PREDICTED and row.label == row.predicted
                if (row.label and not is_unchanged) or any(row.own_cells):
                    yield row.file

    def begin(self) -> list[str]:
        self.load()
        return super().begin()

    def ask(self, n: int, purpose: str) -> list[str]:
        self.widen(to_learn=purpose == LEARN, to_measure=purpose != LEARN)
        return super().ask(n, purpose)

    def fit(self, embedded: Embeddings | None = None, *, measures: bool = True) -> Any:
        if not self.holdings.ledger.labelled():
            raise FewLabelError(
                "No image has a label. Give a table with --labels. `fewlabel suggest` lists the "
                "best ones to start with."
            )
        return self.over_the_pool(super().fit(embedded, measures=measures), measures)

    def over_the_pool(self, sample: Result, measures: bool = True) -> ShardedResult:
        draws = Draws.of(sample.embedded, self.holdings, measures)
        assert isinstance(draws, ShardedDraws)
        return ShardedResult(sample, self.source, draws)

    def write(self, result: Any) -> None:
        assert self.folder is not None
        if not isinstance(result, ShardedResult):
            raise FewLabelError(f"That result is not of {self.source}. Call `fit` again.")
        if self._loaded is None:
            self.holdings.source = result.source
        self.holdings.keep_from(result.sample.embedded)
        self.note_cohort(result.sample.embedded)
        write_outputs(result, self.holdings, self.folder)

    def look(self, *, is_labelling: bool = False) -> EmbeddingOptions:
        return self.settings.embedding

    def _read_folders(self) -> None:
        """Subfolders are no classes here, since every image in them would be a label."""
