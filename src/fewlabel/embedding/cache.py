"""The cache of vectors, keyed by a file's content and the recipe, in SQLite."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import platformdirs

from fewlabel.arrays import FloatArray
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import require_writable, sha256, stamp_of
from fewlabel.progress import Progress

# The number rises when the schema changes, which starts a fresh cache.
_FILE_NAME = "vectors-1.sqlite"
_CURE = "Set FEWLABEL_CACHE to a folder that has room and can be written."
# Each commit waits for the disk, and a GPU finishes dozens of batches in a second.
_SECONDS_BETWEEN_COMMITS = 0.25
# Room for 64 MB of pages holds the keys of a million vectors, which are read in no order.
_SCHEMA = """
    PRAGMA page_size = 16384;
    PRAGMA cache_size = -65536;
    CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB);
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT);
"""


class DamagedCache(FewLabelError):
    pass


def cache_folder() -> Path:
    chosen = os.environ.get("FEWLABEL_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("fewlabel")


def discard_cache() -> None:
    for ending in ("", "-journal"):
        (cache_folder() / (_FILE_NAME + ending)).unlink(missing_ok=True)


def _sealed(key: bytes, content: bytes) -> bytes:
    """SQLite notices damage to its structure, and none inside a value."""
    return content + zlib.crc32(content, zlib.crc32(key)).to_bytes(4)


def _unsealed(key: bytes, blob: bytes | None) -> bytes | None:
    return blob[:-4] if blob and _sealed(key, blob[:-4]) == blob else None


def _blanks(values: Sequence[bytes]) -> str:
    return f"({','.join('?' * len(values))})"


def _or_error[Value](read: Callable[[Path], Value], path: Path) -> Value | OSError:
    try:
        return read(path)
    except OSError as error:
        return error


class Cache:
    """Safe to share between threads, and between processes, which take turns to write.

    Without `grows` it takes no new files and vectors: for a caller that keeps them in shards.
    """

    def __init__(self, grows: bool = True) -> None:
        self.folder, self._grows = cache_folder(), grows
        require_writable(self.folder, _CURE)
        self._lock = threading.Lock()
        self._new_files: list[tuple[bytes, str, bytes]] = []
        self._new_vectors: list[tuple[bytes, bytes]] = []
        self._committed_at = time.monotonic()
        # The default journal, not WAL: that needs shared memory, which network homes lack.
        self._db = sqlite3.connect(self.folder / _FILE_NAME, timeout=120, check_same_thread=False)
        try:
            with self._transaction() as db:
                db.executescript(_SCHEMA)
        except FewLabelError:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.DatabaseError as error:
            path, kind = self.folder / _FILE_NAME, getattr(error, "sqlite_errorcode", 1) & 0xFF
            if kind in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise DamagedCache(f"The cache {path} is damaged ({error}). Delete it.") from None
            raise FewLabelError(f"Cannot use the cache {path}: {error}. {_CURE}") from None

    def digest(self, path: Path) -> str:
        """The SHA-256 of a file. An untouched file is not read again."""
        [digest] = self.digests([path])
        if isinstance(digest, OSError):
            raise digest
        return digest

    def digests(self, paths: Sequence[Path]) -> list[str | OSError]:
        """`digest` of each, or why it failed."""
        here = os.fsencode(Path.cwd())
        keys = [os.path.join(here, os.fsencode(path)) for path in paths]  # noqa: PTH118
        query = f"SELECT path, stamp, CAST(digest AS BLOB) FROM files WHERE path IN {_blanks(keys)}"
        # One thread at a time: at each of these short calls, several would fight for the GIL.
        with self._transaction() as db:
            stamps = [_or_error(stamp_of, path) for path in paths]
            known = {(key, stamp): blob for key, stamp, blob in db.execute(query, keys)}

        def digest(path: Path, key: bytes, stamp: tuple[int, ...] | OSError) -> str | OSError:
            if isinstance(stamp, OSError):
                return stamp
            if intact := _unsealed(key, known.get((key, repr(stamp)))):
                return intact.hex()
            if isinstance(found := _or_error(sha256, path), str):
                with self._lock:
                    self._new_files.append((key, repr(stamp), _sealed(key, bytes.fromhex(found))))
            return found

        return list(map(digest, paths, keys, stamps, strict=True))

    def vectors(self, keys: Sequence[bytes], dtype: str) -> dict[bytes, FloatArray]:
        """Those that are stored, and intact."""
        query = f"SELECT key, CAST(vector AS BLOB) FROM vectors WHERE key IN {_blanks(keys)}"
        with self._transaction() as db:
            found = {key: _unsealed(key, blob) for key, blob in db.execute(query, keys)}
        return {key: np.frombuffer(blob, dtype) for key, blob in found.items() if blob is not None}

    def add(self, vectors: Mapping[bytes, FloatArray]) -> None:
        """Store `vectors`: at once, unless the last commit was only a moment ago."""
        sealed = [(key, _sealed(key, v.tobytes())) for key, v in vectors.items()]
        with self._lock:
            self._new_vectors += sealed
        if time.monotonic() > self._committed_at + _SECONDS_BETWEEN_COMMITS:
            self.commit()

    def commit(self) -> None:
        with self._transaction() as db:
            if self._grows:
                db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", self._new_vectors)
                db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", self._new_files)
            self._new_vectors, self._new_files = [], []
        self._committed_at = time.monotonic()

    def recall(self, name: str) -> str | None:
        with self._transaction() as db:
            row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row and row[0]

    def remember(self, name: str, value: str) -> None:
        with self._transaction() as db:
            db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))


def with_cache[Result](work: Callable[[Cache], Result], progress: Progress) -> Result:
    """Do `work`, and do it again on a fresh cache if the old one turns out damaged."""
    try:
        with Cache() as cache:
            return work(cache)
    except DamagedCache:
        progress.note("The cache of vectors was damaged, and is being rebuilt.")
        discard_cache()
    with Cache() as cache:
        return work(cache)
