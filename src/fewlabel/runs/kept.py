"""The vectors of labelled pictures, which go on teaching when the files are gone."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from fewlabel.arrays import FloatArray
from fewlabel.errors import FewLabelError
from fewlabel.files.vectors import Embeddings, Recipe

_SCHEMA = """CREATE TABLE IF NOT EXISTS vectors
    (recipe TEXT, digest TEXT, vector BLOB, PRIMARY KEY (recipe, digest))"""
Key = tuple[str, str]


def recipe_name(embedded: Embeddings) -> str:
    """Of another program's vectors, only the width tells how they were made."""
    return embedded.recipe.to_json() if embedded.recipe else f"{embedded.vectors.shape[1]} numbers"


class KeptVectors:
    """By recipe and digest. Where `writable` is false, new ones stay in memory."""

    def __init__(self, path: Path | None, writable: bool) -> None:
        self._path = path if writable else None
        self.vectors: dict[Key, FloatArray] = {}
        if path and path.exists():
            with _opened(path) as db:
                for recipe, digest, blob in db.execute("SELECT * FROM vectors"):
                    self.vectors[recipe, digest] = np.frombuffer(blob, _dtype(recipe))

    def add(self, vectors: Iterable[tuple[Key, FloatArray]]) -> None:
        new = {key: np.asarray(v, _dtype(key[0])) for key, v in vectors if key not in self.vectors}
        if new and self._path:
            with _opened(self._path) as db:
                rows = ((*key, vector.tobytes()) for key, vector in new.items())
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
        self.vectors |= new

    def keep(self, embedded: Embeddings, digests: set[str]) -> None:
        recipe, rows = recipe_name(embedded), enumerate(embedded.digests or ())
        self.add(((recipe, d), embedded.vectors[row].copy()) for row, d in rows if d in digests)

    def digests(self, in_detail: bool | None = None) -> set[str]:
        """Of the pictures that have a vector: any, in fine detail, or of the whole frame."""
        return {d for recipe, d in self.vectors if in_detail in (None, _dtype(recipe) == "u1")}


@cache
def _dtype(recipe: str) -> str:
    return "u1" if recipe.startswith("{") and Recipe.from_json(recipe).grid else "<f4"


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=30)) as db, db:
            db.execute(_SCHEMA)
            yield db
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise OSError(None, str(error), str(path)) from error
        raise FewLabelError(
            f"{path} is damaged ({error}). Restore it, or delete it: labelled pictures that are "
            "gone then no longer teach."
        ) from None
