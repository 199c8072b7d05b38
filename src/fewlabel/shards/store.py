"""Vectors in Parquet files, read a shard at a time.

Rows travel as Arrow tables with the columns `file_name`, `vector` and `digest`.
"""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from fewlabel.arrays import first_not_finite
from fewlabel.errors import FewLabelError, some_of
from fewlabel.files.vectors import Embeddings, Recipe
from fewlabel.progress import Progress
from fewlabel.shards.places import Place, stamp_of_entry
from fewlabel.shards.workers import Workers
from fewlabel.threads import threaded_map

NAME, VECTOR, DIGEST, STAMP, SHARD = "file_name", "vector", "digest", "fewlabel_stamp", "shard"
RECIPE, LINEAGE = b"fewlabel_recipe", b"fewlabel_lineage"
_ROWS_PER_SHARD = 50_000  # five seconds of a core's work, which is what a kill may cost
_NUMBERS_PER_BATCH, _MOST_PER_BATCH = 1 << 21, 8192
_BYTES_PER_READ = 4 << 20
REQUESTS_AT_ONCE = 16
_CURE = f"Give Parquet files with the columns {NAME} (text) and {VECTOR} (a list of numbers)."


class Shard(NamedTuple):
    """Some row groups of one file."""

    number: int
    file: Place
    stamp: str
    row_groups: range
    n_rows: int
    lineage: int | None
    """What fewlabel's own shards keep when they lose rows."""


class _Footer(NamedTuple):
    group_sizes: list[int]
    recipe: Recipe | None
    lineage: int | None


def parquet_files(place: Place) -> Iterator[tuple[Place, str]]:
    """With their stamps. Names that begin with . or _ are other programs' unfinished work."""
    for entry in sorted(place.entries(), key=lambda entry: entry.name):
        if entry.name.startswith((".", "_")):
            continue
        if entry.is_dir():
            yield from parquet_files(place / entry.name)
        elif entry.name.lower().endswith(".parquet"):
            yield place / entry.name, stamp_of_entry(entry)


@contextmanager
def parquet_at(file: Place) -> Iterator[pq.ParquetFile]:
    """It reads a few pages at a time, however large the row groups are."""
    with file.opened() as opened:
        try:
            yield pq.ParquetFile(opened, buffer_size=_BYTES_PER_READ, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None) or "AWS Error" in str(error):
                raise
            cause = " ".join(str(error).split())
            raise FewLabelError(
                f"{file} is not readable Parquet ({cause}). Write it again."
            ) from None


def _footer(file: Place) -> _Footer:
    with parquet_at(file) as parquet:
        schema, footer = parquet.schema_arrow, parquet.metadata
    if not {NAME, VECTOR} <= {*schema.names}:
        raise FewLabelError(f"{file} has the columns {some_of(schema.names, 6)}. {_CURE}")
    numbers = getattr(kind := schema.field(VECTOR).type, "value_type", pa.null())
    if not (pa.types.is_floating(numbers) or pa.types.is_integer(numbers)):
        raise FewLabelError(f"{file} has vectors of type {kind}. {_CURE}")
    notes = schema.metadata or {}
    return _Footer(
        [footer.row_group(group).num_rows for group in range(footer.num_row_groups)],
        Recipe.from_json(notes[RECIPE].decode()) if RECIPE in notes else None,
        int(notes[LINEAGE]) if LINEAGE in notes else None,
    )


def _split(group_sizes: list[int]) -> Iterator[tuple[range, int]]:
    start = n_rows = 0
    for end, size in enumerate(group_sizes, 1):
        n_rows += size
        if n_rows and (n_rows >= _ROWS_PER_SHARD or end == len(group_sizes)):
            yield range(start, end), n_rows
            start, n_rows = end, 0


def vectors_in(rows: pa.Table, title: str = VECTOR) -> NDArray[Any]:
    column = rows[title].combine_chunks()
    return column.flatten().to_numpy().reshape(len(rows), column.type.list_size)


def as_lists(rows: NDArray[Any]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def among(column: pa.ChunkedArray, texts: Collection[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(list(texts), pa.string()))


def batches_of(shard: Shard, columns: Sequence[str] | None, size: int) -> Iterator[pa.Table]:
    """Those of `columns` that the shard has, or all, as they are stored."""
    with parquet_at(shard.file) as parquet:
        present = columns and [title for title in columns if title in parquet.schema_arrow.names]
        for batch in parquet.iter_batches(size, shard.row_groups, present, use_threads=False):
            rows = pa.table(batch).replace_schema_metadata()
            names = rows[NAME].cast(pa.string())
            if names.null_count:
                raise FewLabelError(f"{shard.file} has a row with no {NAME}. Name it, or drop it.")
            yield rows.set_column(rows.column_names.index(NAME), NAME, names)


@dataclass(frozen=True)
class Reader:
    """All that a worker needs to read a pool's shards."""

    width: int
    dtype: str

    def batches(self, shard: Shard, others: Sequence[str] = ()) -> Iterator[pa.Table]:
        """Checked rows, with those of the `others` columns that the shard has."""
        size = int(np.clip(_NUMBERS_PER_BATCH // self.width, 1, _MOST_PER_BATCH))
        for rows in batches_of(shard, [NAME, VECTOR, DIGEST, *others], size):
            # Another program's column of that name may hold anything.
            digests = rows[DIGEST] if shard.lineage is not None else pa.nulls(len(rows), "string")
            ours = {NAME: rows[NAME], VECTOR: as_lists(self._checked(rows, shard)), DIGEST: digests}
            yield pa.table(ours | {t: rows[t] for t in others if t in rows.column_names})

    def _checked(self, rows: pa.Table, shard: Shard) -> NDArray[Any]:
        column = rows[VECTOR].combine_chunks()
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        if len(odd := np.flatnonzero(lengths != self.width)):
            raise FewLabelError(
                f'{shard.file}: the vector of "{rows[NAME][odd[0]]}" has {lengths[odd[0]]} '
                f"numbers, where others have {self.width}. Make all in the same way."
            )
        vectors = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, self.width)
        if (row := first_not_finite(vectors)) is not None:
            raise FewLabelError(
                f'{shard.file}: the vector of "{rows[NAME][row]}" holds NaN or infinity. Fix it.'
            )
        return vectors.astype(self.dtype, copy=False)

    def chosen(self, shard: Shard, is_wanted: NDArray[np.bool_]) -> pa.Table:
        """With the column `shard`. No vector is read past the last that is wanted."""
        parts, start = [self.no_rows()], 0
        for rows in self.batches(shard) if is_wanted.any() else ():
            parts.append(in_shard(rows.filter(is_wanted[start : start + len(rows)]), shard.number))
            if not is_wanted[(start := start + len(rows)) :].any():
                break
        return pa.concat_tables(parts).combine_chunks()

    def no_rows(self) -> pa.Table:
        texts, vectors = pa.array([], "string"), as_lists(np.empty((0, self.width), self.dtype))
        return in_shard(pa.table({NAME: texts, VECTOR: vectors, DIGEST: texts}), 0)


def in_shard(rows: pa.Table, number: int) -> pa.Table:
    return rows.append_column(SHARD, pa.array(np.full(len(rows), number, np.int32)))


@dataclass
class Store:
    place: Place
    shards: list[Shard]
    reader: Reader
    recipe: Recipe | None
    workers: Workers

    @classmethod
    def open(cls, place: Place, workers: Workers) -> "Store":
        """A Parquet file, or a folder of them."""
        one = place.as_file()
        files = [(place, stamp_of_entry(one))] if one else list(parquet_files(place))
        shards, recipes = _shards_in(files, workers.progress)
        if not shards:
            raise FewLabelError(f"{place} holds no vectors. {_CURE}")
        if len(recipes) > 1:
            one, other, *_ = recipes.values()
            raise FewLabelError(
                f"The vectors of {one} and {other} were made in different ways. Keep one kind."
            )
        return cls(place, shards, _reader_for(shards[0]), next(iter(recipes)), workers)

    @cached_property
    def n_rows(self) -> int:
        return sum(shard.n_rows for shard in self.shards)

    @cached_property
    def fingerprint(self) -> str:
        """It changes whenever a file does."""
        return hashlib.sha256(repr(self.shards).encode()).hexdigest()

    def take(self, wanted: Collection[str], by: str = NAME) -> pa.Table:
        """The rows that have these names, or digests. Vectors are read only where there is one."""
        shards = [s for s in self.shards if wanted and (by == NAME or s.lineage is not None)]
        work = partial(_take, self.reader, list(wanted), by)
        found = self.workers.map("Finding the named rows", work, shards) if shards else ()
        return pa.concat_tables([self.reader.no_rows(), *found])

    def as_embeddings(self, rows: pa.Table) -> Embeddings:
        digests = None if rows[DIGEST].null_count else rows[DIGEST].to_pylist()
        return Embeddings(rows[NAME].to_pylist(), vectors_in(rows), {}, self.recipe, digests)


def _shards_in(
    files: list[tuple[Place, str]], progress: Progress
) -> tuple[list[Shard], dict[Recipe | None, Place]]:
    """Also a file for each recipe."""
    shards, recipes = list[Shard](), dict[Recipe | None, Place]()
    footers = threaded_map(_footer, (file for file, _ in files), REQUESTS_AT_ONCE)
    for done, ((file, stamp), footer) in enumerate(zip(files, footers, strict=True), 1):
        recipes.setdefault(footer.recipe, file)
        for groups, n_rows in _split(footer.group_sizes):
            shards.append(Shard(len(shards), file, stamp, groups, n_rows, footer.lineage))
        progress.advance("Opening the files", done, len(files))
    return shards, recipes


def _reader_for(first: Shard) -> Reader:
    [rows] = next(zip(batches_of(first, [NAME, VECTOR], 1), strict=False))
    if not (width := len(rows[VECTOR][0].as_py() or ())):
        raise FewLabelError(f'{first.file}: "{rows[NAME][0]}" has no vector. Drop such rows.')
    is_half = pa.types.is_float16(rows[VECTOR].type.value_type)
    return Reader(width, "<f2" if is_half else "<f4")


def column_of(shard: Shard, title: str) -> pa.ChunkedArray:
    return pa.concat_tables(batches_of(shard, sorted({NAME, title}), _ROWS_PER_SHARD))[title]


def _take(reader: Reader, wanted: list[str], by: str, shard: Shard) -> pa.Table:
    return reader.chosen(shard, among(column_of(shard, by), wanted).to_numpy())
