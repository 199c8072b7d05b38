"""One sitting at the page: the run, the lock around it, and what it holds right now."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from fewlabel.errors import FewLabelError
from fewlabel.files.images import Rendering
from fewlabel.review.preferences import Preferences
from fewlabel.runs.draws import DRAWN
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.open_run import OpenRun


class Closed(Exception):
    """Ends a background thread."""


class NoSuchImage(LookupError):
    pass


class Session:
    """Images go by their numbers, which are positions in `source.names`."""

    def __init__(self, run: OpenRun, folder: Path) -> None:
        self.run, self.held, self.source, self.folder = run, run.holdings, run.source, folder
        self.rendering = Rendering(run.settings.value_range, run.settings.bands)
        self.preferences = Preferences.read(folder)
        self.lock, self.is_closed = threading.Condition(), False
        self.version, self.epoch = -1, 0
        """These count all changes, and those after which a class's name means something else."""
        self._renamings = list(self.held.ledger.renamings)
        with self.lock:
            self.note_change()

    def close(self) -> None:
        with self.lock:
            self.is_closed = True
            self.lock.notify_all()

    def change[Value](self, edit: Callable[[Holdings], Value]) -> Value:
        """Make an edit, which is on disk when this returns, and start learning from it."""
        with self.lock:
            self.take_in_edits()
            value = edit(self.held)
            self.note_change()
            return value

    def take_in_edits(self) -> None:
        """Before each answer, so that corrections saved in the table count in their turn."""
        n_events = len(self.held.ledger.journal.events)
        with suppress(FewLabelError, OSError):  # it may be half saved; Finish says what is wrong
            self.held.take_in_edits(only_if_touched=True)
        if len(self.held.ledger.journal.events) > n_events:
            self.note_change()

    def note_change(self) -> None:
        ledger, rows = self.held.ledger, self.source.rows
        self.given, self.classes = self.held.given(), ledger.classes()
        self.is_open = np.ones(len(rows), bool)
        self.is_open[[rows[name] for name in self.given.labels if name in rows]] = False
        self.is_set_aside = np.zeros(len(rows), bool)
        self.is_set_aside[[rows[name] for name in ledger.skipped if name in rows]] = True
        self.is_drawn = np.zeros(len(rows), bool)
        self.note_draws()
        self.epoch += ledger.renamings != self._renamings
        self._renamings = list(ledger.renamings)
        self.preferences.assign_keys(self.classes, ledger.renamings)
        self.version += 1
        self.lock.notify_all()

    def note_draws(self) -> None:
        """Drawn images are shown with no guess in every view, so that any answer is evidence."""
        asked, rows = self.held.ledger.asked, self.source.rows
        drawn = [rows[name] for name, how in asked.items() if how in DRAWN and name in rows]
        drawn += [rows[name] for name in self.source.set_aside if name in rows]
        self.is_drawn[drawn] = self.is_open[drawn]

    def wait_for(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        with self.lock:
            self.lock.wait_for(lambda: self.is_closed or condition(), seconds)
            if self.is_closed:
                raise Closed

    def name_of(self, image: int) -> str:
        if image not in range(len(self.source.names)):
            raise NoSuchImage(f"no image {image}")
        return self.source.names[image]
