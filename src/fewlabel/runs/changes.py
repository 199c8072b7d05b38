"""Weighing what one table, folder or person says against what the run already holds."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fewlabel.errors import counted, some_of
from fewlabel.files.given import Picked, folded
from fewlabel.files.label_table import LabelTable, TableRow
from fewlabel.files.retyping import may_be_retyped
from fewlabel.runs.journal import Event
from fewlabel.runs.ledger import OLD_PAGE, OLD_TABLE, Ledger, Record
from fewlabel.runs.source import Picture


@dataclass
class Imported:
    """What one table, folder or run did to a run's labels. The lists hold file names."""

    origin: str
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    taken_back: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    overruled: list[str] = field(default_factory=list)
    """Rows that were imported before, and that a later answer has replaced."""
    unplaced: list[str] = field(default_factory=list)
    """Labelled pictures that are not among the images. Their labels are kept."""
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        done = [
            f"{verb} {counted(len(names), 'label')}"
            for verb, names in (
                ("added", self.added),
                ("changed", self.changed),
                ("took back", self.taken_back),
            )
            if names
        ]
        done += [f'renamed "{old}" to "{new}"' for old, new in self.renamed.items()]
        return f"From {self.origin}: {', '.join(done) or 'nothing new'}."

    def warnings(self) -> list[str]:
        said = list(self.notes)
        if self.overruled:
            said.append(
                f"Kept the later answers for {counted(len(self.overruled), 'image')} "
                f"({some_of(self.overruled)}). To change those, edit the run's labels.csv."
            )
        if self.unplaced:
            said.append(
                f"Not among the images: {counted(len(self.unplaced), 'labelled picture')} "
                f"({some_of(self.unplaced)}). The labels are kept, and pass to no other picture."
            )
        return said


class Edit(NamedTuple):
    """A row that holds a person's label, or takes one back."""

    row: TableRow
    label: str
    picked: Picked | None
    is_copy: bool = False


class Statement(NamedTuple):
    """What one row says of one picture."""

    picture: Picture
    label: str
    """As it was typed. "" takes a label back."""
    picked: Picked | None = None
    edition: str = ""
    """For an edit to one of this run's own tables."""
    is_copy: bool = False
    """The row only passes on a label that some run held, so it may be out of date."""
    details: Mapping[str, str] = {}
    """For the journal."""
    written: str = ""
    """The given label that this run wrote in the row."""


class Changes:
    """Gathers one event. Only what a source has not said before changes a label."""

    def __init__(self, ledger: Ledger, by: str, origin: str) -> None:
        self.ledger, self.by, self.imported = ledger, by, Imported(origin)
        self.parts: Event = {}
        self._answers: dict[Picture, dict[str, Any]] = {}
        self._moved: dict[Picture, Record] = {}
        self._followed: dict[tuple[str, int], str] = {}

    def record_of(self, picture: Picture) -> Record | None:
        return self.ledger.records.get(picture) or self._moved.get(picture)

    def move(self, record: Record, picture: Picture) -> None:
        self.parts.setdefault("moves", []).append([*record.picture, *picture])
        self._moved[picture] = record

    def rename(self, old: str, new: str) -> None:
        self.imported.renamed[old] = self.parts.setdefault("rename", {})[old] = new

    def set(self, picture: Picture, **parts: Any) -> None:
        self._answers.setdefault(picture, picture._asdict()).update(parts)

    def decide(self, picture: Picture, label: str, picked: Picked | None) -> None:
        """From now on the picture has `label`."""
        record, imported = self.record_of(picture), self.imported
        held = self._held(record)
        if label != held:
            self.set(picture, label=label)
            kind = imported.changed if held and label else imported.added
            (kind if label else imported.taken_back).append(picture.name)
        # Mending a label does not change how its image was picked. An audit's answer to an image
        # whose guess was accepted meanwhile is evidence all the same.
        is_first = not held or (
            picked == Picked.AUDIT and record and record.picked == Picked.REVIEWED
        )
        if label and is_first and (picked := picked or self.ledger.asked.get(picture.name)):
            self.set(picture, picked=picked)

    def edits_in(self, table: LabelTable) -> list[Edit]:
        """The rows that a person stands behind."""
        from fewlabel.runs.edits import class_edits

        return class_edits(table, self)

    def answer(
        self,
        labels: Mapping[Picture, tuple[str, Picked | None]],
        of: Collection[str] | None = None,
    ) -> None:
        """Each counts, whatever the run has heard before. `of` are the tags that were on screen."""
        classes = self.classes_meant(label for label, _ in labels.values())
        for picture, (label, picked) in labels.items():
            self.decide(picture, classes[label], picked)

    def weigh(self, statements: list[Statement]) -> None:
        in_use = {statement.label for statement in statements}
        predates = self._predates_format_2(statements)
        since = -1 if predates else self.ledger.first_heard.get(self.by)
        classes = self.classes_meant(s.label for s in statements)
        for statement in statements:
            picture, typed, edition = statement.picture, statement.label, statement.edition
            record = self.record_of(picture)
            label = self._class_now(classes[typed], self.ledger.editions.get(edition, since))
            last = record.last_said.get((self.by, edition)) if record else None
            repeats = last is not None and (
                folded(last) == folded(typed)
                or (last not in in_use and may_be_retyped(last, typed))
            )
            if not repeats:
                self.set(picture, said=typed, **statement.details)
                if edition:
                    self.set(picture, edition=edition)
            if record and (repeats or (last is None and is_stale(statement, record, predates))):
                at = self.ledger.first_heard.get(self.by, -1)
                meant = (label, self.ledger.renamed_since(last or typed, at))
                if self._held(record) not in meant:
                    self.imported.overruled.append(picture.name)
            else:
                self.decide(picture, label, statement.picked)

    def keep_cells(self, picture: Picture, cells: dict[str, str], written_at: int | None) -> None:
        """The user's own columns. Only a table that showed the latest cells can empty one."""
        record = self.record_of(picture)
        held, earlier = (record.own_cells, record.earlier) if record else ({}, set())
        is_current = written_at is not None and (not record or record.changed_at <= written_at)
        changed = {
            title: text
            for title, text in cells.items()
            if text != (old := held.get(title, "")) and not may_be_retyped(old, text)
            if is_current or (text and (title, text) not in earlier)
        }
        if changed:
            self.set(picture, own_cells=changed)

    def classes_meant(self, labels: Iterable[str]) -> dict[str, str]:
        """`Cat`, `cat` and `cat ` are one class: spelled as in the run, or else as most often."""
        known = {folded(name): name for name in self._classes}
        spellings = defaultdict(list)
        for label, _ in Counter(labels).most_common():
            spellings[folded(label)].append(label)
        chosen, noun = dict[str, str](), self.ledger.scheme.noun
        for key, alike in spellings.items():
            kept = known.get(key) or alike[0].strip()
            chosen |= dict.fromkeys(alike, kept)
            if len(found := dict.fromkeys([*alike, kept])) > 1:
                quoted = " and ".join(f'"{label}"' for label in found)
                self.imported.notes.append(f'Merged {quoted} into the one {noun} "{kept}".')
        return chosen

    def event(self, images: str) -> Event | None:
        parts = self.parts | ({"answers": list(self._answers.values())} if self._answers else {})
        return {"by": self.by, "images": images} | parts if parts else None

    def commit(self, images: str) -> None:
        if event := self.event(images):
            self.ledger.record(event)

    @property
    def _classes(self) -> list[str]:
        return [self.imported.renamed.get(name, name) for name in self.ledger.classes()]

    def _held(self, record: Record | None) -> str:
        return self.ledger.scheme.renamed(record.label, self.imported.renamed) if record else ""

    def _class_now(self, label: str, since: int | None) -> str:
        """A table from before a renaming still uses the old name."""
        if since is None or not self.ledger.renamings:
            return label
        if (label, since) not in self._followed:
            is_known = label in self._classes
            self._followed[label, since] = (
                label if is_known else self.ledger.renamed_since(label, since)
            )
        return self._followed[label, since]

    def _predates_format_2(self, statements: list[Statement]) -> bool:
        """Format 1 kept no record of its imports. A table that it mostly holds was one of them."""
        spoken = self.ledger.first_heard
        if self.by in spoken or not spoken.keys() & {OLD_TABLE, OLD_PAGE}:
            return False
        held = [
            folded(self._held(self.record_of(s.picture))) == folded(s.label) for s in statements
        ]
        return spoken.keys() == {OLD_PAGE} or sum(held) > len(held) / 2


def is_stale(statement: Statement, record: Record, predates: bool = False) -> bool:
    """Whether a source that is new to this picture only repeats what the run has had before."""
    label = folded(statement.label)
    if statement.is_copy and ("", label) in record.earlier:
        return True
    if predates and (record.given_by == OLD_PAGE or (OLD_TABLE, "") in record.last_said):
        return True
    return (statement.edition, label) in record.heard
