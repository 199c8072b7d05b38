"""The rows of a pool that are in memory: its survey, and any that were asked for by name.

Both are kept in the cache's folder until a file of the pool changes, so only the first command
reads the whole pool for them.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewlabel.embedding.cache import cache_folder
from fewlabel.files.atomic import replacing, require_writable
from fewlabel.shards import survey
from fewlabel.shards.places import Place
from fewlabel.shards.store import DIGEST, NAME, Store, among
from fewlabel.shards.survey import ROLE, Role, Survey, require_unique

_NOTES = b"fewlabel_notes"
_MOST_REMEMBERED = 20_000


def cache_folder_for(place: Place) -> Path:
    folder = cache_folder() / "pools" / hashlib.sha256(repr(place).encode()).hexdigest()[:16]
    require_writable(folder, "Set FEWLABEL_CACHE to a folder that has room and can be written.")
    return folder


class WorkingSet:
    def __init__(self, store: Store) -> None:
        self.store, self._folder = store, cache_folder_for(store.place)
        self._edition = f"{store.fingerprint} {survey.edition()}"
        if kept := self._recall("survey"):
            self.survey = Survey(*kept)
        else:
            self.survey = survey.survey(store)
            self._remember("survey", self.survey.rows, self.survey.shard_keys)
        self._taken, sought = self._recall("taken") or (store.reader.no_rows(), [])
        self._sought = set(sought)

    def names_of(self, *roles: Role) -> list[str]:
        rows = self.survey.rows
        return list(rows[NAME].filter(pc.is_in(rows[ROLE], pa.array(roles, "int8"))).to_pylist())

    def rows(self, names: Collection[str], digests: Mapping[str, str] = {}) -> pa.Table:
        """Sorted by name. A name that is gone is sought by its digest, where it has one."""
        surveyed, wanted = self.survey.rows.drop_columns(ROLE), set(names)
        known = set(surveyed[NAME].to_pylist())
        self._seek(wanted - known, NAME, wanted)
        here = known.union(self._taken[NAME].to_pylist())
        lost = {digest for name, digest in digests.items() if digest and name not in here}
        self._seek(lost, DIGEST, wanted)
        taken = self._taken.filter(pc.invert(among(self._taken[NAME], known)))
        rows = pa.concat_tables([surveyed, taken])
        rows = rows.filter(pc.or_(among(rows[NAME], wanted), among(rows[DIGEST], lost)))
        return require_unique(rows.sort_by(NAME), self.store)

    def _seek(self, texts: set[str], by: str, in_use: set[str]) -> None:
        if not (new := {text for text in texts if f"{by} {text}" not in self._sought}):
            return
        if len(self._sought) > len(in_use) + _MOST_REMEMBERED and by == NAME:
            self._taken = self._taken.filter(among(self._taken[NAME], in_use))
            self._sought &= {f"{NAME} {name}" for name in in_use}
        found = self.store.take(new, by)
        found = found.filter(pc.invert(among(found[NAME], self._taken[NAME].to_pylist())))
        self._taken = pa.concat_tables([self._taken, found])
        self._sought |= {f"{by} {text}" for text in new}
        self._remember("taken", self._taken, sorted(self._sought))

    def _recall(self, name: str) -> tuple[pa.Table, Any] | None:
        with (
            suppress(OSError, ValueError, KeyError, pa.ArrowException),
            pq.ParquetFile(self._folder / name, page_checksum_verification=True) as file,
        ):
            edition, notes = json.loads(file.schema_arrow.metadata[_NOTES])
            if edition == self._edition:
                return file.read().replace_schema_metadata(), notes
        return None

    def _remember(self, name: str, rows: pa.Table, notes: object) -> None:
        noted = rows.replace_schema_metadata({_NOTES: json.dumps([self._edition, notes])})
        with replacing(self._folder / name) as partial:
            pq.write_table(noted, partial, use_dictionary=False, write_page_checksum=True)
