"""Writing files so that a reader, or a crash, sees the old whole or the new whole."""

import errno
import hashlib
import os
import shutil
import stat
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from io import BufferedReader
from pathlib import Path

from fewlabel.errors import FewLabelError
from fewlabel.files.addresses import address_of

_PARTIAL = ".fewlabel-partial"
_IS_WINDOWS = os.name == "nt"
# An indexer or a virus scanner holds a new file for a moment, and Windows then cannot rename it.
_SECONDS_BEFORE_TRIES = (0.05, 0.15, 0.4, 1.0)
_SAMPLED_BYTES = 4096


def _hidden_in(folder: Path) -> Path:
    """`tempfile` would retry for hours in a Windows folder that denies writes."""
    return folder / f".{uuid.uuid4().hex[:12]}{_PARTIAL}"


def _patiently(rename: Callable[[], object]) -> None:
    for seconds in _SECONDS_BEFORE_TRIES if _IS_WINDOWS else ():
        with suppress(PermissionError):
            rename()
            return
        time.sleep(seconds)
    rename()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path beside `path`. What is written there replaces `path` if the block succeeds."""
    partial = _hidden_in(path.parent)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        _patiently(lambda: partial.replace(path))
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
        except BaseException:
            shutil.rmtree(partial, ignore_errors=True)
            raise
        try:
            if path.exists():
                path.rmdir()
            _patiently(lambda: partial.rename(path))
        except OSError as error:
            raise FewLabelError(
                f"All is written, but another program keeps it from becoming {path} "
                f"({error.strerror}). Rename {partial} yourself."
            ) from None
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


def open_regular(path: Path) -> BufferedReader:
    """Opening a named pipe would wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "not a regular file", str(path))
    return path.open("rb")


def sha256(path: Path) -> str:
    with open_regular(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: Path) -> tuple[int, ...]:
    """It changes whenever the file does, which spares reading one that has not."""
    status = path.stat()
    # Unlike the modification time, the change time cannot be carried over by a copy.
    if not _IS_WINDOWS:
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    # Windows gives the creation time in its place, so a sample of the content stands in.
    with open_regular(path) as file:
        sample = file.read(_SAMPLED_BYTES)
        file.seek(status.st_size // 2)
        return status.st_size, status.st_mtime_ns, zlib.crc32(sample + file.read(_SAMPLED_BYTES))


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
    if address := address_of(folder):
        raise FewLabelError(f"Cannot write to {address}: only vectors go to object storage. {cure}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (probe := _hidden_in(folder)).write_bytes(b"probe")
        probe.unlink(missing_ok=True)
    except OSError as error:
        cause = "it is a file, not a folder" if folder.is_file() else error.strerror
        raise FewLabelError(f"Cannot write to {folder}: {cause}. {cure}") from None
