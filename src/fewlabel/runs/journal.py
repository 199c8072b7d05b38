"""The append-only record of what people said: one JSON object per line."""

import hashlib
import json
import os
from datetime import datetime
from pathlib import Path
from typing import Any

from fewlabel.errors import FewLabelError

Event = dict[str, Any]
FIRST_EDITION, _NO_RUN = "0", "1"
_EDITION_LENGTH = 8
# Left out of an edition's name, so that equal answers give equal tables anywhere.
_CIRCUMSTANCES = ("by", "images")


class Journal:
    """Each event's `id` is a hash of all that was said up to it. Tables name it as their edition.

    Where `writable` is false, new events stay in memory, and get no edition of their own.
    """

    def __init__(self, path: Path | None, writable: bool) -> None:
        self._path = path if writable else None
        content = path.read_bytes() if path and path.exists() else b""
        *lines, unfinished = content.split(b"\n")
        self.events = [parse_event(path, number, line) for number, line in enumerate(lines, 1)]
        self.edition = self.events[-1]["id"] if self.events else FIRST_EDITION
        if path is None:  # no run will know what its tables showed, so they speak for themselves
            self.edition = _NO_RUN
        if unfinished and self._path:  # cut off by a crash, and so never confirmed
            os.truncate(self._path, len(content) - len(unfinished))

    def append(self, event: Event) -> None:
        """It is on the disk when this returns."""
        said = json.dumps({key: event[key] for key in event if key not in _CIRCUMSTANCES})
        last = self.events[-1]["id"] if self.events else FIRST_EDITION
        edition = hashlib.sha256((last + said).encode()).hexdigest()[:_EDITION_LENGTH]
        time = datetime.now().astimezone().isoformat(timespec="seconds")
        event = {"id": edition, "at": time} | event
        if self._path:
            _append_line(self._path, as_line(event))
            self.edition = edition
        self.events.append(event)


def as_line(event: Event) -> bytes:
    return json.dumps(event).encode() + b"\n"


def parse_event(path: Path | None, number: int, line: bytes) -> Event:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError) as error:
        raise FewLabelError(
            f"{path}, line {number} is damaged ({error}). Mend that line, or delete it."
        ) from None


def _append_line(path: Path, line: bytes) -> None:
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
        except OSError as error:  # half a line would spoil the next one
            file.truncate(size)
            raise OSError(error.errno, error.strerror, str(path)) from error
