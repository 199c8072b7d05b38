"""What a run holds now, which is what replaying its journal gives.

An event names who spoke (`by`) and has any of these parts, which apply in this order:

tags     whether labels are sets of tags from here on
moves    [name, digest, new name, new digest] for pictures that were found elsewhere
rename   new names by old ones, all at once
read_as  [edition, old name, new name] for each renaming that was read from a table
answers  per picture: its `name` and `digest`, and what was said of it (see `Ledger._answer`)
class    a class that has no label yet
deleted  a class that is gone. The event's answers take its labels back.
skips    names of images that the person passed over. Format 1 had one `skip` per event.
ask      names that were put to the person, with how they were `picked`. A draw also has their
         digests as `drawn`, their `chances` where those differ, and what it was `for`.
         One that is `whole` is answered in any order, and so counts only once it is done.
cohort   keys of the pictures that have joined the pool since the last one (see `draws`)
class_level  the depth of the folders that are classes
undo     the number of an event that no longer counts
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fewlabel.errors import FewLabelError
from fewlabel.files.given import Picked, folded
from fewlabel.files.schemes import ONE_OF, TAGS
from fewlabel.runs.journal import FIRST_EDITION, Event, Journal
from fewlabel.runs.source import Picture

PAGE, PYTHON, FOLDERS = "<page>", "<python>", "<folders>"
OLD_TABLE, OLD_PAGE = "<format 1>", "<format 1 page>"
PURPOSES = LEARN, MEASURE, CLEAR, AT_RANDOM = "learn", "measure", "clear", "random"


class Ask(NamedTuple):
    at: int
    pictures: list[Picture]
    picked: Picked
    chances: list[float] | None
    purpose: str
    is_whole: bool


@dataclass(eq=False, slots=True)
class Record:
    """All that was ever said of one picture."""

    picture: Picture
    folder: str
    """Where the images were when it was last seen."""
    label: str = ""
    picked: Picked | None = None
    is_guest: bool = False
    """It is another run's: it teaches, and has no row."""
    given_by: str = ""
    is_confirmed: bool = False
    """The person has looked at it again, and kept the label."""
    labelled_at: int = -1
    changed_at: int = -1
    """The number of the last event that changed `picked` or `own_cells`."""
    own_cells: dict[str, str] = field(default_factory=dict)
    last_said: dict[tuple[str, str], str] = field(default_factory=dict)
    """By table and the edition that it was made from: its label when it was last imported."""
    heard: set[tuple[str, str]] = field(default_factory=set)
    """(edition, label) for every row that was imported."""
    earlier: set[tuple[str, str]] = field(default_factory=set)
    """(title, text) for every own cell that it has had, and ("", label) for every label."""


class Ledger:
    """Not safe between threads by itself."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.named: list[str] = []
        """The classes that the settings give in words. They are no part of the journal."""
        self._replay()

    def record(self, event: Event) -> int:
        """Returns the event's number."""
        self.journal.append(event)
        number = len(self.journal.events) - 1
        self._replay() if "undo" in event else self._apply(number, self.journal.events[number])
        return number

    def undo(self, number: int | None) -> Event | None:
        """Take back an answer on the page, by default the last that stands, and return it."""
        standing = {n: e for n, e in self._standing().items() if e["by"] in (PAGE, OLD_PAGE)}
        number = max(standing, default=None) if number is None else number
        if number is None or number not in standing:
            return None
        self.record({"by": PAGE, "undo": number})
        return standing[number]

    def skip(self, names: list[str]) -> int:
        return self.record({"by": PAGE, "skips": names})

    def delete_class(self, name: str) -> int:
        self._require_class(name)
        if name in map(self.name_now, self.named):
            raise FewLabelError(f'"{name}" is one of --classes. Leave it out there first.')
        answers = [
            record.picture._asdict() | {"label": rest}
            for record in self.labelled()
            if (rest := self.scheme.renamed(record.label, {name: ""})) != record.label
        ]
        return self.record({"by": PAGE, "deleted": name, "answers": answers})

    def rename(self, old: str, new: str) -> int:
        """From the page. Renaming to another class's name merges the two."""
        self._require_class(old)
        return self.record({"by": PAGE, "rename": {old: self.spelling(new, ignoring=old)}})

    def labelled(self) -> list[Record]:
        return [record for record in self.records.values() if record.label]

    def find(self, picture: Picture) -> Record | None:
        """Also by a name that it once had."""
        return self.records.get(picture) or self.former.get(picture)

    def classes(self) -> list[str]:
        """Those in words, and then the others in the order of their first use."""
        in_use = self._classes_in_use()
        return list(dict.fromkeys([*(self._name_among(n, in_use) for n in self.named), *in_use]))

    def name_now(self, name: str) -> str:
        """Of a class that a setting names."""
        return self._name_among(name, self._classes_in_use())

    def _name_among(self, name: str, in_use: list[str]) -> str:
        alike = (c for c in in_use if folded(c) == folded(name))
        return next(alike, None) or self.renamed_since(name, -1)

    def _classes_in_use(self) -> list[str]:
        labels = {record.label for record in self.records.values()}
        in_use = self._made_empty.union(*map(self.scheme.classes_in, labels))
        return [name for name in self._class_order if name in in_use]

    def classes_at(self, number: int | None) -> list[str]:
        """All that had been named after that event, or ever, by their names now."""
        return [name for name, at in self._class_order.items() if number is None or at <= number]

    def use_tags(self, has_tags: bool) -> None:
        if has_tags == self.scheme.has_tags:
            return
        if not has_tags and any([r.label] != TAGS.classes_in(r.label) for r in self.labelled()):
            raise FewLabelError("This run's labels are tags. Go on with them, or use --start-over.")
        self.record({"by": PYTHON, "tags": has_tags})

    def spelling(self, label: str, ignoring: str | None = None) -> str:
        """A class's own spelling, where `label` differs from it only in case or spacing."""
        label = self.scheme.checked_name(label)
        alike = (c for c in self.classes() if c != ignoring and folded(c) == folded(label))
        return next(alike, label)

    def renamed_since(self, name: str, number: int) -> str:
        """What the class that had `name` after event `number` is called now."""
        for at, new_names in self.renamings:
            if at > number:
                name = new_names.get(name, name)
        return name

    def names_now(self, names: Iterable[str], n_renamings: int) -> list[str]:
        """Of classes that had these `names` after that many renamings."""
        later = self.renamings[n_renamings:]
        return [self.renamed_since(name, later[0][0] - 1) if later else name for name in names]

    def _require_class(self, name: str) -> None:
        if name not in self.classes():
            raise FewLabelError(f'There is no class "{name}" any more.')

    def _standing(self) -> dict[int, Event]:
        events = self.journal.events
        undone = {event["undo"] for event in events if "undo" in event}
        return {n: e for n, e in enumerate(events) if n not in undone and "undo" not in e}

    def _replay(self) -> None:
        self.records: dict[Picture, Record] = {}
        self.former: dict[Picture, Record] = {}
        self.last_named: dict[str, str] = {}
        """By name: the digest of the last picture that had it."""
        self.by_cell: dict[tuple[str, str], Record] = {}
        """By table and the text that named the picture there."""
        self.first_heard: dict[str, int] = {}
        """By who spoke: the number of their first event with answers."""
        self.renamings: list[tuple[int, dict[str, str]]] = []
        self.read_as: set[tuple[str, str, str]] = set()
        self.skipped: dict[str, int] = {}
        """By name: the number of the last event that passed it over."""
        self.asked: dict[str, Picked] = {}
        self.asks: list[Ask] = []
        """Those that figures or promises rest on."""
        self.cohorts: list[str] = []
        self.class_level = 1
        self.editions = {FIRST_EDITION: -1}
        self.editions |= {event["id"]: n for n, event in enumerate(self.journal.events)}
        self.scheme = ONE_OF
        self._class_order: dict[str, int] = {}
        """The number of the event that first named each."""
        self._made_empty: set[str] = set()
        for number, event in self._standing().items():
            self._apply(number, event)

    def _apply(self, number: int, event: Event) -> None:
        self.editions[event["id"]] = number
        if "tags" in event:
            self._change_scheme(event["tags"])
        for name, digest, *place in event.get("moves", ()):
            self._move(Picture(name, digest), Picture(*place), event["images"])
        if new_names := event.get("rename"):
            self._rename(number, new_names)
        self.read_as.update(map(tuple, event.get("read_as", ())))
        self._meet(number, [answer.get("label", "") for answer in event.get("answers", ())])
        for answer in event.get("answers", ()):
            self.first_heard.setdefault(event["by"], number)
            self._answer(number, event, answer)
        if "class" in event:
            self._class_order.setdefault(event["class"], number)
            self._made_empty.add(event["class"])
        self._made_empty.discard(event.get("deleted", ""))
        self._class_order.pop(event.get("deleted", ""), None)
        for name in [event["skip"]] if "skip" in event else event.get("skips", ()):
            self.skipped[name] = number
        if "ask" in event:
            self.asked |= dict.fromkeys(event["ask"], Picked(event["picked"]))
        if "drawn" in event:
            pictures, picked = (
                list(map(Picture, event["ask"], event["drawn"], strict=True)),
                event["picked"],
            )
            chances, purpose = event.get("chances"), event.get("for", MEASURE)
            self.asks.append(
                Ask(number, pictures, Picked(picked), chances, purpose, "whole" in event)
            )
        self.class_level = event.get("class_level", self.class_level)
        if "cohort" in event:
            self.cohorts.append(event["cohort"])

    def _change_scheme(self, has_tags: bool) -> None:
        self.scheme, self._class_order = TAGS if has_tags else ONE_OF, {}
        for record in self.labelled():
            record.label = self.scheme.renamed(record.label, {})
            self._class_order |= dict.fromkeys(self.scheme.classes_in(record.label), -1)

    def _meet(self, number: int, labels: list[str]) -> None:
        named = (name for label in dict.fromkeys(labels) for name in self.scheme.classes_in(label))
        if new := {name: number for name in named if name not in self._class_order}:
            self._class_order |= new
            for record in self.records.values():
                record.label = self.scheme.beside_new(record.label, new)

    def _move(self, old: Picture, new: Picture, folder: str) -> None:
        if record := self.records.pop(old, None):
            if there := self.records.get(new):
                record.own_cells |= there.own_cells
            record.picture, record.folder, record.is_guest = new, folder, False
            self.records[new] = self.former[old] = record
            self.last_named[new.name] = new.digest

    def _rename(self, number: int, new_names: dict[str, str]) -> None:
        self.renamings.append((number, new_names))
        for record in self.records.values():
            if (label := self.scheme.renamed(record.label, new_names)) != record.label:
                record.label = label
                record.earlier.add(("", folded(label)))
        order, self._class_order = self._class_order, {}
        for name, at in order.items():
            self._class_order.setdefault(new_names.get(name, name), at)
        self._made_empty = {new_names.get(c, c) for c in self._made_empty}

    def _answer(self, number: int, event: Event, answer: dict[str, Any]) -> None:
        """`label` is what holds from now on, or "" for none. `said` is what a table's row held,
        whether or not that changed anything, and `cell` how the row named the picture."""
        picture, by = Picture(answer["name"], answer["digest"]), event["by"]
        if not (record := self.records.get(picture)):
            folder, is_guest = answer.get("guest_from") or event["images"], "guest_from" in answer
            record = self.records[picture] = Record(picture, folder, is_guest=is_guest)
            if not is_guest:
                self.last_named[picture.name] = picture.digest
        if (label := answer.get("label")) is not None:
            record.labelled_at = record.labelled_at if record.label else number
            record.label, record.given_by, record.is_confirmed = label, by, False
            record.earlier.add(("", folded(label)))
            if not label:
                record.picked = None
        record.is_confirmed |= "confirmed" in answer
        if "picked" in answer:
            record.picked = Picked(answer["picked"]) if answer["picked"] else None
            record.changed_at = number
        if (said := answer.get("said")) is not None:
            edition = answer.get("edition", "")
            record.last_said[by, edition] = said
            record.heard.add((edition, folded(said)))
        if "cell" in answer:
            self.by_cell[by, answer["cell"]] = record
        if own_cells := answer.get("own_cells"):
            record.own_cells |= own_cells
            record.earlier.update(own_cells.items())
            record.changed_at = number
