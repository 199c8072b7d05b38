"""The `row_key` cell, by which a row that comes back tells what fewlabel wrote in it.

It holds only a leading letter, hexadecimal digits and hyphens, so no spreadsheet retypes it, and
replacing a class's name throughout the sheet leaves it alone.
"""

import re
from typing import NamedTuple
from zlib import crc32

TITLE = "row_key"
_KEY = re.compile(r"(k(\w+)-(\w*)-(\w{6})-([gp])(\d+)-(\w*))-(\w{4})")


def name_check(name: str) -> str:
    return f"{crc32(name.encode()) & 0xFFFFFF:06x}"


def _check(body: str) -> str:
    return f"{crc32(body.encode()) & 0xFFFF:04x}"


class RowKey(NamedTuple):
    edition: str
    """The state of the run's journal that the row was written from."""
    digest: str
    name_check: str
    label: str
    is_given: bool
    class_size: int = 0
    """How many rows of the table had this label. 0 in a table that cannot rename a class."""

    def __str__(self) -> str:
        kind = f"{'g' if self.is_given else 'p'}{self.class_size}"
        body = f"k{self.edition}-{self.digest}-{self.name_check}-{kind}-{self.label.encode().hex()}"
        return f"{body}-{_check(body)}"

    @classmethod
    def parse(cls, cell: str) -> "RowKey":
        found = _KEY.fullmatch(cell.lower())
        if not found or _check(found[1]) != found[8]:
            raise ValueError(cell)
        _, edition, digest, name, kind, size, label, _ = found.groups()
        return cls(edition, digest, name, bytes.fromhex(label).decode(), kind == "g", int(size))
