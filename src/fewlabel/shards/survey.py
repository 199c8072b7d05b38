"""A bounded sample of a pool, which depends on its names and vectors and on nothing else.

Each name has a key, which is even between 0 and 1. The lowest keys are fitted on, and the highest
are set aside for audits. So a pool that grows keeps most of its sample.
"""

import hashlib
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewlabel.arrays import FloatArray, unit_rows
from fewlabel.errors import FewLabelError
from fewlabel.neighbours.search import nearest
from fewlabel.shards.store import (
    NAME,
    SHARD,
    Reader,
    Shard,
    Store,
    column_of,
    in_shard,
    vectors_in,
)

ROLE, _PRIORITY = "role", "priority"
# The fit takes 10,000 anchors at most, so more rows than twice that would only dilute the rare.
N_FITTED, N_RARE, N_SET_ASIDE = 20_000, 1_000, 10_000
# Four times as many as 512 found two to four times the rows of a class that was held back. They
# cost a fifth of what the model's anchors do.
_N_LANDMARKS = 2048


class Role(IntEnum):
    FITTED = 0
    RARE = 1
    SET_ASIDE = 2


@dataclass
class Survey:
    rows: pa.Table
    """With the columns `shard` and `role`. A pool that is small enough is all `FITTED`."""
    shard_keys: list[int]
    """Of 32 bits. A shard keeps its key while it keeps its names, wherever it lies."""


def edition() -> str:
    """It changes with anything here that changes which rows are drawn."""
    return f"1 {N_FITTED} {N_RARE} {N_SET_ASIDE} {_N_LANDMARKS}"


def share_set_aside(n_rows: int) -> float:
    """0 for a pool that is fitted on whole."""
    return N_SET_ASIDE / n_rows if n_rows > N_FITTED + N_SET_ASIDE else 0


def survey(store: Store) -> Survey:
    set_aside = share_set_aside(store.n_rows)
    fitted = N_FITTED / store.n_rows if set_aside else 1
    work = partial(_drawn_in, store.reader, fitted, set_aside)
    parts, shard_keys = zip(*store.workers.map("Sampling", work, store.shards), strict=True)
    rows = require_unique(pa.concat_tables(parts).sort_by(NAME), store)
    if set_aside:
        usual = unit_rows(vectors_in(rows.filter(pc.field(ROLE) == int(Role.FITTED))))
        rows = pa.concat_tables([rows, _rare(store, usual, fitted, set_aside)])
    return Survey(rows, list(shard_keys))


def require_unique(rows: pa.Table, store: Store) -> pa.Table:
    counts = pc.value_counts(rows[NAME])
    if len(counts) < len(rows):
        name = counts[int(counts.field("counts").to_numpy().argmax())]["values"]
        holders = rows.filter(pc.field(NAME) == name)[SHARD].to_pylist()[:2]
        files = " and ".join(dict.fromkeys(str(store.shards[n].file) for n in holders))
        raise FewLabelError(f'"{name}" has several rows, in {files}. Make the names unique.')
    return rows


def _hashes(names: pa.ChunkedArray) -> NDArray[np.uint64]:
    encoded = names.cast(pa.binary()).to_pylist()
    return np.frombuffer(
        b"".join(hashlib.blake2s(n, digest_size=8).digest() for n in encoded), "<u8"
    )


def _keys(hashes: NDArray[np.uint64]) -> FloatArray:
    return (hashes >> np.uint64(11)) / 2.0**53


def _with_roles(rows: pa.Table, roles: NDArray[np.integer]) -> pa.Table:
    return rows.append_column(ROLE, pa.array(roles.astype(np.int8)))


def _drawn_in(
    reader: Reader, fitted: float, set_aside: float, shard: Shard
) -> tuple[pa.Table, int]:
    hashes = np.concatenate([_hashes(chunk) for chunk in column_of(shard, NAME).chunks])
    keys = _keys(hashes)
    is_drawn = (keys < fitted) | (keys >= 1 - set_aside)
    roles = np.where(keys[is_drawn] < fitted, Role.FITTED, Role.SET_ASIDE)
    own_key = int(hashes.sum()) if shard.lineage is None else shard.lineage
    return _with_roles(reader.chosen(shard, is_drawn), roles), own_key % 2**32


def _remoteness(rows: FloatArray, landmarks: FloatArray) -> FloatArray:
    return nearest(rows, landmarks, 1)[1][:, 0]


def _rare(store: Store, usual: FloatArray, fitted: float, set_aside: float) -> pa.Table:
    """Rows whose chance is inverse to the share of the pool that is as remote as they are.

    The most remote rows alone would be broken files. This way the top hundredth of the pool,
    its top thousandth and so on each get about as many places.
    """
    shuffled = usual[np.random.default_rng(0).permutation(len(usual))]
    landmarks, others = np.split(shuffled, [min(_N_LANDMARKS, len(usual) // 2)])
    ladder = np.sort(_remoteness(others, landmarks))
    work = partial(_rare_in, store.reader, landmarks, ladder, fitted, set_aside)
    found = None
    for part in store.workers.map("Looking for rare rows", work, store.shards):
        found = _first(found, part)
    assert found is not None
    return _with_roles(found.drop_columns(_PRIORITY), np.full(len(found), Role.RARE))


def _rare_in(
    reader: Reader,
    landmarks: FloatArray,
    ladder: FloatArray,
    fitted: float,
    set_aside: float,
    shard: Shard,
) -> pa.Table:
    found = None
    for rows in reader.batches(shard):
        keys = _keys(_hashes(rows[NAME]))
        places = np.searchsorted(ladder, _remoteness(unit_rows(vectors_in(rows)), landmarks))
        priority = keys * (len(ladder) + 1 - places)
        rows = in_shard(rows, shard.number).append_column(_PRIORITY, pa.array(priority))
        is_free = np.flatnonzero((keys >= fitted) & (keys < 1 - set_aside))
        found = _first(found, rows.take(is_free[np.argsort(priority[is_free])[:N_RARE]]))
    return found


def _first(found: pa.Table | None, more: pa.Table) -> pa.Table:
    both = more if found is None else pa.concat_tables([found, more])
    return both.take(np.argsort(both[_PRIORITY].to_numpy(), kind="stable")[:N_RARE])
