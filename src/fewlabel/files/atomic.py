"""Writing files so that a reader, or a crash, sees the old whole or the new whole."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from fewlabel.errors import FewLabelError

_PARTIAL = ".fewlabel-partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path beside `path`. What is written there replaces `path` if the block succeeds."""
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}{_PARTIAL}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A hidden folder that becomes `path`, which is absent or empty, if the block succeeds."""
    path = path.resolve()
    require_writable(path.parent)
    partial = path.with_name(f".{path.name}{_PARTIAL}-folder")
    lock = partial.with_name(f"{partial.name}.lock")
    with locked(lock, f"Another fewlabel is writing {path}. Wait for it, or change --out."):
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            yield partial
            if path.exists():
                path.rmdir()
            partial.rename(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    with suppress(OSError):
        lock.unlink()


@contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """The system lets go of the lock when its process dies, so none is ever stale."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise FewLabelError(refusal) from None
    try:
        yield
    finally:
        lock.release()


def remove_leftovers(folder: Path) -> None:
    """Delete what a killed process was writing in `folder`, whose lock the caller holds."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        partial.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: Path) -> tuple[int, ...]:
    """It changes whenever the file does, which spares reading one that has not."""
    status = path.stat()
    # Unlike the modification time, the change time cannot be carried over by a copy.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def unused_sibling(path: Path, tag: str) -> Path:
    """A name beside `path` that nothing has yet, such as `labels.edited-20270103-141500.csv`."""
    stem = f"{path.stem}.{tag}-{datetime.now():%Y%m%d-%H%M%S}"
    sibling, number = path.with_name(stem + path.suffix), 1
    while sibling.exists():
        number += 1
        sibling = path.with_name(f"{stem}-{number}{path.suffix}")
    return sibling


def copy_aside(path: Path, tag: str) -> Path:
    copy = unused_sibling(path, tag)
    with replacing(copy) as partial:
        shutil.copyfile(path, partial)
    return copy


def require_writable(folder: Path, cure: str = "Choose another --out.") -> None:
    """Make `folder` and write to it, so that a wrong one is found before the long work."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(b"probe")
    except OSError as error:
        cause = "it is a file, not a folder" if folder.is_file() else error.strerror
        raise FewLabelError(f"Cannot write to {folder}: {cause}. {cure}") from None
