"""From a shard of vectors to its part of `labels.parquet`. Workers run this."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewlabel.files.atomic import replacing
from fewlabel.files.label_table import GIVEN, ODDNESS, PICKED, PREDICTED, RESULT_COLUMNS
from fewlabel.inference.model import Model
from fewlabel.shards.places import Place
from fewlabel.shards.store import (
    DIGEST,
    NAME,
    STAMP,
    VECTOR,
    Reader,
    Shard,
    as_lists,
    parquet_at,
    vectors_in,
)

PROBABILITIES = "probabilities"
COLUMNS = (NAME, "label", *RESULT_COLUMNS, ODDNESS, PICKED, PROBABILITIES)
_REPEATING = ["label", "source", "predicted", "flag", PICKED]
NOTES = pa.schema(
    {NAME: "string", "label": "string", PICKED: "string", "flag": "string", "new_group": "int32"}
)
"""What is known of a row beyond the model's answer."""


class Part(NamedTuple):
    shard: Shard
    notes: pa.Table
    file: Path | None = None
    """Where its rows are, or are to be kept."""

    @property
    def n_rows(self) -> int:
        return self.shard.n_rows


def read_part(file: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """In the batches in which it was written, so that its sums round as they did then."""
    with parquet_at(Place.of(file)) as parquet:
        present = columns and [title for title in columns if title in parquet.schema_arrow.names]
        for group in range(parquet.num_row_groups):
            yield parquet.read_row_group(group, present, use_threads=False)


@dataclass
class ShardLabeller:
    model: Model
    reader: Reader

    def rows(self, part: Part) -> Iterator[pa.Table]:
        """A part that has a file is worked out only once."""
        if part.file and not part.file.exists():
            batches = self._answers(part)
            first = next(batches)
            with (
                replacing(part.file) as partial,
                pq.ParquetWriter(partial, first.schema, use_dictionary=_REPEATING) as writer,
            ):
                writer.write_table(first)
                for rows in batches:
                    writer.write_table(rows)
        return read_part(part.file) if part.file else self._answers(part)

    def _answers(self, part: Part) -> Iterator[pa.Table]:
        own = _own_columns(part.shard)
        for rows in self.reader.batches(part.shard, own):
            chances, novelty, flags = self.model.classifier.assess(vectors_in(rows))
            notes = part.notes.take(pc.index_in(rows[NAME], part.notes[NAME]))
            predicted = pa.array(self.model.decision.labels(chances, novelty), "string")
            is_given = notes["label"].is_valid()
            confidence = chances.max(axis=1) * (1 if self.model.is_calibrated else np.nan)
            flags = pc.if_else(is_given, notes["flag"], pa.array(flags, "string"))
            columns = (
                rows[NAME],
                pc.coalesce(notes["label"], predicted),
                pc.if_else(is_given, GIVEN, PREDICTED),
                predicted,
                pa.array(confidence, "float32", from_pandas=True),
                pc.if_else(pc.equal(flags, ""), None, flags),
                notes["new_group"],
                pa.array(novelty, "float32"),
                notes[PICKED],
                as_lists(chances.astype(np.float32, copy=False)),
            )
            yield pa.table([*columns, *map(rows.column, own)], names=[*COLUMNS, *own])


def _own_columns(shard: Shard) -> list[str]:
    """The pool's other columns are passed on, to count by, unless they hold pictures or lists."""
    with parquet_at(shard.file) as parquet:
        schema = parquet.schema_arrow
    bulky = pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary
    return [
        column.name
        for column in schema
        if column.name not in (*COLUMNS, VECTOR, DIGEST, STAMP)
        if not (any(is_a(column.type) for is_a in bulky) or column.name.startswith("__index"))
    ]
