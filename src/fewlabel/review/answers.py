"""A person's answers: a journal on disk, and the labels that replaying it gives."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import unused_sibling
from fewlabel.files.given import GivenLabels, Picked, folded

Event = dict[str, Any]
"""One of: `label` (and `names`, `picked`), `skip`, `rename` (and `to`), `undo`."""


class Answers:
    """Not safe between threads by itself."""

    def __init__(self, journal: Path, start: GivenLabels) -> None:
        self._journal, self._start = journal, start
        self._events = self._read()
        self._replay()

    @property
    def n_events(self) -> int:
        return len(self._events)

    def label(self, names: list[str], label: str, picked: Picked | None) -> int:
        """With no `names` it only makes the class. Returns the event's number, as do the others."""
        return self._record({"label": self._spelling(label), "names": names, "picked": picked})

    def skip(self, name: str) -> int:
        return self._record({"skip": name})

    def rename(self, old: str, new: str) -> int:
        """Renaming to another class's name merges the two."""
        if old not in self.classes:
            raise FewLabelError(f'There is no class "{old}" any more.')
        return self._record({"rename": old, "to": self._spelling(new, ignoring=old)})

    def undo(self, number: int | None) -> Event:
        """Take back an event, by default the last that still stands, and return it."""
        standing = self._standing()
        number = max(standing, default=None) if number is None else number
        if number is None or number not in standing:
            raise FewLabelError("There is nothing to undo.")
        self._record({"undo": number})
        return standing[number]

    def archive(self) -> None:
        """Start a new journal, once the run's table holds everything in this one."""
        if self._journal.exists():
            self._journal.rename(unused_sibling(self._journal, "finished"))
        self._start, self._events = self.snapshot(), []

    def snapshot(self) -> GivenLabels:
        return replace(self.given, labels=dict(self.given.labels), picked=dict(self.given.picked))

    def _spelling(self, label: str, ignoring: str | None = None) -> str:
        if not (label := label.strip()):
            raise FewLabelError("A class needs a name.")
        return next(
            (c for c in self.classes if c != ignoring and folded(c) == folded(label)), label
        )

    def _read(self) -> list[Event]:
        content = self._journal.read_bytes() if self._journal.exists() else b""
        *lines, unfinished = content.split(b"\n")
        if unfinished:  # cut off by a crash, and so never confirmed
            os.truncate(self._journal, len(content) - len(unfinished))
        try:
            return [json.loads(line) for line in lines]
        except ValueError as error:
            raise FewLabelError(
                f"{self._journal} is damaged ({error}). Mend it or move it."
            ) from None

    def _record(self, event: Event) -> int:
        line = json.dumps(event).encode() + b"\n"
        with self._journal.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:  # half a line would spoil the next one
                file.truncate(size)
                raise
        self._events.append(event)
        self._replay() if "undo" in event else self._apply(event)
        return len(self._events) - 1

    def _standing(self) -> dict[int, Event]:
        undone = {event["undo"] for event in self._events if "undo" in event}
        return {n: e for n, e in enumerate(self._events) if n not in undone and "undo" not in e}

    def _replay(self) -> None:
        self.given = self._start
        self.given = self.snapshot()
        self.classes, self.skipped = sorted(set(self.given.labels.values())), set[str]()
        for event in self._standing().values():
            self._apply(event)

    def _apply(self, event: Event) -> None:
        match event:
            case {"label": label, "names": names, "picked": picked}:
                self.classes += [] if label in self.classes else [label]
                for name in names:
                    # Mending a label does not change how its image was picked.
                    if picked and name not in self.given.labels:
                        self.given.picked[name] = Picked(picked)
                    self.given.labels[name] = label
            case {"skip": name}:
                self.skipped.add(name)
            case {"rename": old, "to": new}:
                self.given.rename({old: new})
                self.classes = list(dict.fromkeys(new if c == old else c for c in self.classes))
