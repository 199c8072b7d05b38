"""A run's journal beside its images as they are today, for the length of one piece of work."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError, some_of
from fewlabel.files.atomic import sha256, stamp_of
from fewlabel.files.folders import class_level_of, labels_from_folders
from fewlabel.files.given import GivenLabels, Picked
from fewlabel.files.label_table import LabelTable, read_label_table
from fewlabel.files.plain_names import shows_no_subject
from fewlabel.files.vectors import Embeddings
from fewlabel.runs import run_folder
from fewlabel.runs.changes import Changes, Imported
from fewlabel.runs.edits import with_what_was_written
from fewlabel.runs.importing import import_folders, import_run, import_table
from fewlabel.runs.kept import KeptVectors, recipe_name
from fewlabel.runs.ledger import FOLDERS, OLD_PAGE, PAGE, PYTHON, Ledger, Record
from fewlabel.runs.placing import find_moved
from fewlabel.runs.run_folder import Manifest
from fewlabel.runs.source import Picture, Source
from fewlabel.runs.tag_changes import TagChanges


class Holdings:
    """The labels that a run holds, and the only way in which they change."""

    def __init__(
        self,
        folder: Path | None,
        manifest: Manifest,
        ledger: Ledger,
        kept: KeptVectors,
        source: Source,
    ) -> None:
        self.folder, self.manifest, self.source = folder, manifest, source
        self.ledger, self.kept = ledger, kept
        self._tables_read = dict(manifest.tables)
        self._stamps: dict[str, object] = {}

    def given(self) -> GivenLabels:
        given = GivenLabels(scheme=self.ledger.scheme, background=self._background())
        for record in self.ledger.labelled():
            if not record.is_guest:
                given.labels[name := self.name_of(record)] = record.label
                given.labelled_at[name] = record.labelled_at
                if record.is_confirmed:
                    given.confirmed.add(name)
                if record.picked:
                    given.picked[name] = record.picked
        return given

    def _background(self) -> str:
        """By its name, or else the class that may go unseen."""
        named = list(filter(shows_no_subject, self.ledger.classes()))
        cleared = self.manifest.settings.get("clear")
        return named[0] if len(named) == 1 else self.ledger.name_now(cleared) if cleared else ""

    def name_of(self, record: Record) -> str:
        """No two pictures share one, so that a join on names cannot hand a label on."""
        name, digest = record.picture
        if record.is_guest:
            return f"{Path(record.folder).name}/{name} (another run's)"
        current = self.source.pictures([name])[0].digest or self.ledger.last_named[name]
        if digest != current:
            return f"{name} (replaced, {digest[-6:] or 'unseen'})"
        return name

    def follow_moves(self, options: EmbeddingOptions) -> None:
        """Also files whose metadata was rewritten around the same pixels."""
        changes = self._changes("<moves>", "")
        moved = find_moved(self.ledger, self.source)
        moved |= self._retagged(options, moved)
        for record, picture in moved.items():
            changes.move(record, picture)
        self._commit(changes)

    def _retagged(
        self, options: EmbeddingOptions, moved: Mapping[Record, Picture]
    ) -> dict[Record, Picture]:
        source, taken = self.source, {*moved.values(), *(r.picture for r in self.ledger.labelled())}
        replaced = [
            record
            for record in self.ledger.labelled()
            if record.picture.name in source.rows and not (record.is_guest or record in moved)
            if source.pictures([record.picture.name])[0] not in taken
        ]
        if not replaced:
            return {}
        now = source.vectors_of(sorted({record.picture.name for record in replaced}), options)
        rows, found = {name: row for row, name in enumerate(now.file_names)}, {}
        for record in replaced:
            name, digest = record.picture
            then = self.kept.vectors.get((recipe_name(now), digest)) if name in rows else None
            if then is not None and np.array_equal(then, now.vectors[rows[name]]):
                found[record] = source.pictures([name])[0]
        return found

    def take_in_edits(self, only_if_touched: bool = False) -> None:
        """What the person has saved in the run's own tables since they were written."""
        for name, digest in self._tables_read.items():
            if not (path := (self.folder or Path()) / name).is_file():
                continue
            if self._stamps.get(name) == (stamp := stamp_of(path)) and only_if_touched:
                continue
            self._stamps[name] = stamp
            if (now := sha256(path)) != digest:
                table = with_what_was_written(
                    read_label_table(path, scheme=self.ledger.scheme), path.parent
                )
                self.give_table(table, path, is_own=True)
                self._tables_read[name] = now

    def table_written(self, name: str) -> None:
        self._tables_read[name] = self.manifest.tables[name]

    def has_taken_in(self, path: Path) -> bool:
        is_own = self.folder and path.resolve().parent == self.folder.resolve()
        return bool(is_own) and path.name in self._tables_read and path.is_file()

    def give_table(
        self, table: LabelTable, path: Path | None, is_answer: bool = False, is_own: bool = False
    ) -> Imported:
        by = run_folder.seen_from(self.folder, path) if path else PYTHON
        changes = self._changes(by, str(path or "Python"))
        import_table(table, changes, self.source, is_answer)
        return self._commit(changes, always_tell=not is_own)

    def give_folders(self) -> Imported:
        changes = self._changes(FOLDERS, "the subfolders")
        import_folders(changes, self.source, self._class_level())
        changes.imported.overruled.clear()  # nobody expects a correction to move the file
        return self._commit(changes)

    def _class_level(self) -> int:
        if chosen := self.manifest.settings.get("class_level"):
            return int(chosen)
        is_settled = FOLDERS in self.ledger.first_heard
        return self.ledger.class_level if is_settled else class_level_of(self.source.names)

    def give_run(self, other: "Holdings", ways: list[EmbeddingOptions]) -> Imported:
        """`ways` are the other run's."""
        folder = other.folder or other.source.path
        changes = self._changes(run_folder.seen_from(self.folder, folder), str(folder))
        import_run(other.ledger, changes, self.source)
        with suppress(FewLabelError):  # what cannot be had now is asked for again when it is needed
            other.keep_vectors(ways)
        self.kept.add(other.kept.vectors.items())
        return self._commit(changes, always_tell=True)

    def answer(
        self,
        names: list[str],
        label: str,
        picked: Picked | None,
        skips: Sequence[str] = (),
        of: Sequence[str] | None = None,
    ) -> int:
        """From the page. Giving a label again confirms it. Returns the event's number."""
        for name in [label] if of is None else of:
            self.ledger.scheme.checked_name(name)
        changes, pictures = self._changes(PAGE, ""), self.source.pictures(names)
        drawn = {
            p for p in pictures if self.ledger.asked.get(p.name) in (Picked.AUDIT, Picked.RANDOM)
        }
        changes.answer({p: (label, None if p in drawn else picked) for p in pictures}, of)
        changed = {*changes.imported.added, *changes.imported.changed}
        for picture in (picture for picture in pictures if picture.name not in changed):
            changes.set(picture, confirmed=True)
        changes.parts |= {"skips": list(skips)} if skips else {}
        return self.ledger.record(changes.event(self._images) or {})

    def take_back(self, names: list[str]) -> Imported:
        records = {self.name_of(record): record for record in self.ledger.labelled()}
        if unknown := [name for name in names if name not in records]:
            raise FewLabelError(f"There is no label for {some_of(unknown)}. See `labels`.")
        changes = self._changes(PYTHON, "Python")
        for name in names:
            changes.decide(records[name].picture, "", None)
        return self._commit(changes)

    def _changes(self, by: str, origin: str) -> Changes:
        return (TagChanges if self.ledger.scheme.has_tags else Changes)(self.ledger, by, origin)

    @property
    def _images(self) -> str:
        return str(self.source.path.absolute())

    def _commit(self, changes: Changes, always_tell: bool = False) -> Imported:
        changes.commit(self._images)
        done, progress = changes.imported, self.source.progress
        if always_tell or done.added or done.changed or done.taken_back or done.renamed:
            progress.tell(str(done))
            for warning in done.warnings():
                progress.note(warning)
        return done

    def begin_with_folders(self) -> None:
        """A run that has had no labels from anywhere else takes its subfolders for classes."""
        if self.ledger.first_heard.keys() - {OLD_PAGE}:
            return
        labels = labels_from_folders(self.source.names, self._class_level()).learnable()
        # A folder of good parts alone is no date or site: it makes a model that finds the others.
        is_all_plain = all(map(shows_no_subject, {*labels.values()}))
        if len(labels) == len(self.source.names) and not is_all_plain:
            raise FewLabelError(
                "Nothing is left to label: every image is in a subfolder, and so counts as "
                f"labelled. Put the others in unlabelled/, or add --labels {self.source} to check "
                "these labels and make a model. If the subfolders are no classes, give --labels a "
                "table, or --no-labels to `review` or `suggest` (class_folders=False in Python)."
            )
        self.give_folders()

    def keep_vectors(self, ways: list[EmbeddingOptions]) -> None:
        """Of labelled pictures that have none yet, while their files are still here."""
        for options in ways[:1] if self.source.stored else ways:
            known, here = self.kept.digests(in_detail=bool(options.grid)), self.source
            wanted = [r.picture for r in self.ledger.labelled() if r.picture.digest not in known]
            if wanted := [picture for picture in wanted if picture.digest and here.holds(picture)]:
                self.keep_from(here.vectors_of([picture.name for picture in wanted], options))

    def keep_from(self, embedded: Embeddings) -> None:
        self.kept.keep(embedded, {record.picture.digest for record in self.ledger.labelled()})

    def absent_from(self, embedded: Embeddings) -> list[Record]:
        """Labelled pictures that could teach, and have no row in `embedded`."""
        present = {*self.source.names} - embedded.skipped.keys()
        return [
            record
            for record in self.ledger.labelled()
            if record.picture.digest and record.picked != Picked.HELD_OUT
            if self.name_of(record) not in present
        ]

    def elsewhere(self, records: list[Record]) -> list[tuple[Source, list[Record]]]:
        """Those of `records` that still lie where they were last seen, by that place."""
        by_place, found = defaultdict[str, list[Record]](list), []
        for record in records:
            by_place[record.folder].append(record)
        for place, own in by_place.items():
            with suppress(FewLabelError):
                path, names = Path(place), [record.picture.name for record in own]
                there = Source.open(path) if path.is_file() else Source(path, names)
                seen = set(there.pictures(names))
                found.append((there, [record for record in own if record.picture in seen]))
        return [(there, own) for there, own in found if own]
