"""Progress on standard error, and results on standard output."""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fewlabel.errors import counted, printable, some_of
from fewlabel.progress import Progress

_CLASSES_LISTED = 30
_SECONDS_BETWEEN_UPDATES, _SECONDS_BETWEEN_LOG_LINES = 0.1, 15


class Terminal(Progress):
    def __init__(self) -> None:
        plain = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}
        self._out, self._err = Console(**plain), Console(stderr=True, **plain)  # type: ignore[arg-type]
        self._bar = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TextColumn("{task.fields[status]}"),
            console=self._err,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not self._err.is_terminal,
        )
        self._stage, self._logged_at = "", time.monotonic()
        self._updated_at = 0.0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        for console in (self._out, self._err):  # a Windows pipe cannot encode every name
            if hasattr(console.file, "reconfigure"):
                console.file.reconfigure(errors="backslashreplace")
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_bar()

    def say(self, *lines: str, style: str | None = None) -> None:
        self._hide_bar()
        for line in lines:
            self._out.print(printable(line), style=style)

    def table(self, titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """The first column holds names, and the others numbers."""
        self._hide_bar()
        table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
        for position, title in enumerate(titles):
            table.add_column(Text(printable(title)), justify="right" if position else "left")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self._out.print(table)

    def tell(self, message: str) -> None:
        self.say(message)

    def note(self, message: str) -> None:
        self._err.print(printable(message), style="yellow")

    def found(
        self, per_class: Mapping[str, int], n_given: int, n_unlabelled: int, noun: str
    ) -> None:
        images, classes = n_given + n_unlabelled, counted(len(per_class), noun)
        labelled = f"{n_given:,} labelled, in {classes}, and {n_unlabelled:,} not"
        self.say(f"Found {counted(images, 'image')}: {labelled if n_given else 'none labelled'}.")
        if counts := [f"{name} ({count:,})" for name, count in per_class.items()]:
            self.say(f"  {some_of(counts, _CLASSES_LISTED)}")

    def advance(self, stage: str, done: int = 0, total: int | None = None) -> None:
        now = time.monotonic()
        if stage == self._stage and now < self._updated_at + _SECONDS_BETWEEN_UPDATES:
            return  # an update takes longer than exporting an image
        with self._lock:
            self._updated_at = now
            if stage != self._stage:
                self._hide_bar()
                self._stage = stage
                self._bar.add_task(stage, total=total, completed=done, status="")
                self._bar.start()
            [task] = self._bar.tasks
            self._bar.update(task.id, completed=done)
            status = f"{done:,} of {total:,}" if total else f"{done:,}" if done else ""
            if task.time_remaining:
                status += f", {timedelta(seconds=task.time_remaining)} left"
            self._bar.update(task.id, status=status)
            if (
                self._bar.disable
                and time.monotonic() > self._logged_at + _SECONDS_BETWEEN_LOG_LINES
            ):
                self._logged_at = time.monotonic()
                self._err.print(f"{stage} {status}")

    def _hide_bar(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
        self._stage = ""
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
