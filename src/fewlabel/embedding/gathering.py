"""Gathering files' outcomes, which may come in any order, into one array."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fewlabel.arrays import FloatArray, IntArray, blocks
from fewlabel.embedding.embedder import Outcome
from fewlabel.files.vectors import Embeddings, Recipe

_MAX_BYTES_IN_MEMORY = 1 << 30


class Gathering:
    """A large pool's vectors lie in a nameless file in `folder`, as the cache stores them."""

    def __init__(
        self, names: Sequence[str], skipped: dict[str, str], recipe: Recipe, folder: Path
    ) -> None:
        self._names, self._skipped = names, dict(skipped)
        self._recipe, self._folder = recipe, folder
        self._is_read = np.zeros(len(names), bool)
        self._digests = [""] * len(names)
        self._vectors: FloatArray = np.empty((0, 0), np.float32)

    def add(self, row: int, outcome: Outcome) -> None:
        if isinstance(outcome, str):
            self._skipped[self._names[row]] = outcome
            return
        if not self._vectors.size:
            self._vectors = self._room(len(self._names), len(outcome.vector))
        self._vectors[row], self._is_read[row] = outcome.vector, True
        self._digests[row] = outcome.digest

    def so_far(self) -> tuple[IntArray, Embeddings]:
        """The positions of the names that have a vector, and those vectors."""
        rows, vectors = np.flatnonzero(self._is_read), self._vectors
        if len(rows) < len(vectors):
            vectors = self._room(len(rows), vectors.shape[1])
            for block in blocks(*vectors.shape):
                vectors[block] = self._vectors[rows[block]]
        names = [self._names[row] for row in rows.tolist()]
        digests = [self._digests[row] for row in rows.tolist()]
        return rows, Embeddings(names, vectors, dict(self._skipped), self._recipe, digests)

    def _room(self, n_rows: int, width: int) -> FloatArray:
        stored = np.dtype(self._recipe.dtype)
        if 4 * n_rows * width <= _MAX_BYTES_IN_MEMORY:
            return np.empty((n_rows, width), stored if self._recipe.grid else np.float32)
        with tempfile.TemporaryFile(dir=self._folder) as file:
            if hasattr(os, "posix_fallocate"):  # a full disk under a mapping kills the process
                os.posix_fallocate(file.fileno(), 0, stored.itemsize * n_rows * width)
            return np.memmap(file, stored, "r+", shape=(n_rows, width))
