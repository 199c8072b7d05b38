"""Which picture a table's row means, and where labelled pictures have gone."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from fewlabel.errors import counted, some_of
from fewlabel.files.given import folded
from fewlabel.files.label_table import LabelTable, TableRow
from fewlabel.files.matching import Matcher
from fewlabel.files.retyping import may_be_retyped
from fewlabel.files.row_keys import TITLE, RowKey, name_check
from fewlabel.runs.changes import Changes
from fewlabel.runs.ledger import Ledger, Record
from fewlabel.runs.source import Picture, Source

_REPLACED = re.compile(r" \(replaced, \w+\)$")


def find_moved(ledger: Ledger, source: Source) -> dict[Record, Picture]:
    """A label follows its picture's content, to a file that has no label of its own."""
    records = sorted(ledger.records.values(), key=lambda record: not record.label)
    now = source.pictures(record.picture.name for record in records)
    moved: dict[Record, Picture] = {}
    taken = {record.picture for record in records if record.given_by and not record.is_guest}
    for record, namesake in zip(records, now, strict=True):
        if record.is_guest or not source.holds(record.picture):
            places = _copies(source, record.picture)
        else:  # where digests cannot be compared, the name is all there is to go by
            places = [namesake] if namesake.digest and namesake != record.picture else []
        if place := next((place for place in places if place not in taken), None):
            moved[record] = place
            taken.add(place)
    return moved


def _copies(source: Source, picture: Picture) -> list[Picture]:
    """The files with its content, those that kept its own name first."""
    own_name = PurePosixPath(picture.name).name
    return sorted(
        source.copies(picture.digest), key=lambda p: PurePosixPath(p.name).name != own_name
    )


class Placer:
    def __init__(self, table: LabelTable, changes: Changes, source: Source) -> None:
        self._table, self._changes, self._source = table, changes, source
        self._ledger = changes.ledger
        self.other_folders = ""
        """A sentence on the rows whose folders contradict the images' own."""

    def pictures(self, rows: Sequence[TableRow], labelled: set[int]) -> list[Picture | None]:
        """None for a row whose line is not among the `labelled`, and that fits no one image."""
        self._source.pictures(row.file for row in rows)
        by_name = iter(self._by_name([row for row in rows if not row.key], labelled))
        return [self._by_key(row, row.key) if row.key else next(by_name) for row in rows]

    def _by_key(self, row: TableRow, key: RowKey) -> Picture:
        source, name = self._source, row.file
        if name_check(name) != key.name_check:  # retyped, turned into an address, or edited
            name = self._written_name(row, key)
        name = _REPLACED.sub("", name)
        written = Picture(name, key.digest)
        if record := self._ledger.find(written):
            return record.picture
        if source.holds(written):
            return source.pictures([name])[0]
        return next(iter(_copies(source, written)), written)

    def _written_name(self, row: TableRow, key: RowKey) -> str:
        if name := self._names_by_check.get((key.digest, key.name_check)):
            alike = may_be_retyped(name, row.file) or folded(name) == folded(row.file)
            if not alike and row.file in self._source.rows:
                raise self._table.error(
                    row,
                    f'"{row.file}" has the {TITLE} of "{name}". If you sorted only some columns, '
                    f"undo that. If you added this row, empty its {TITLE}.",
                )
        return name or row.file

    @cached_property
    def _names_by_check(self) -> dict[tuple[str, str], str]:
        ledger = self._ledger
        known = (*self._source.pictures(self._source.names), *ledger.records, *ledger.former)
        return {(digest, name_check(name)): name for name, digest in known}

    def _by_name(self, rows: list[TableRow], labelled: set[int]) -> list[Picture | None]:
        if not rows:
            return []
        source, ledger = self._source, self._ledger
        # Names that are gone still count, or their rows would fall to namesakes in other folders.
        gone = {
            picture.name: record
            for picture, record in (*ledger.former.items(), *ledger.records.items())
            if picture.digest and not record.is_guest and picture.name not in source.rows
        }
        folder = source.path if source.is_place and not source.stored else None
        matcher, cells = Matcher([*source.names, *gone], folder), [row.file for row in rows]
        candidates = matcher.candidates(cells)
        if foreign := sorted(
            {*matcher.contradicting} & {r.file for r in rows if r.line in labelled}
        ):
            self.other_folders = (
                f"Another folder than {source} is named in {counted(len(foreign), 'row')} "
                f"({some_of(foreign)}), so those match nothing. If they are these pictures, take "
                "the folder out of the names, or rename the table's column of folders."
            )
        if source.is_sharded:  # a name that is nearly right may fit a row that is not in memory
            candidates = [[cell] if cell in source.rows or cell in gone else [] for cell in cells]
            self.other_folders = ""
        elif self._table.holds_predictions and any(cell in source.rows for cell in cells):
            candidates = [matcher.whole(cell) for cell in cells]  # a run writes whole names
        source.pictures(names[0] for names in candidates if len(names) == 1)

        found: list[Picture | None] = []
        for row, names in zip(rows, candidates, strict=True):
            is_labelled = row.line in labelled
            earlier = ledger.by_cell.get((self._changes.by, row.file))
            if earlier and earlier.picture.digest and self._still_means(row, earlier, names):
                found.append(earlier.picture)
            elif len(names) == 1:
                [name] = names
                picture = gone[name].picture if name in gone else source.pictures(names)[0]
                if earlier and not earlier.picture.digest and not self._changes.record_of(picture):
                    self._changes.move(earlier, picture)  # the file has come at last
                found.append(picture)
            elif is_labelled and names:
                raise self._table.error(
                    row,
                    f'"{row.file}" matches {some_of(names)}. '
                    "Give its whole path, with folder and extension.",
                )
            elif is_labelled and not row.file:
                raise self._table.error(row, f'"{row.label}" has no file name. Add one.')
            else:
                found.append(Picture(row.file, "") if row.file and not names else None)
        return found

    def _still_means(self, row: TableRow, earlier: Record, names: list[str]) -> bool:
        """A row that is unchanged means the picture that it meant, whatever has its name now."""
        said = earlier.last_said.get((self._changes.by, ""), "")
        return (
            folded(said) == folded(row.label) or may_be_retyped(said, row.label) or len(names) != 1
        )
