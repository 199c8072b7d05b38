"""Which image a table's cell means."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from fewlabel.files import label_studio
from fewlabel.files.kinds import looks_like_image


def _key(path: str) -> str:
    """`path` without differences in separators, letter case or the encoding of accents."""
    text = unicodedata.normalize("NFC", path.strip().strip('"')).casefold().replace("\\", "/")
    parts = [part for part in text.split("/") if part not in ("", ".")]
    return ("/" if text.startswith("/") else "") + "/".join(parts)


def _tails(key: str) -> Iterator[tuple[str, str]]:
    """Each way to cut `key` after a folder, shortest head first."""
    cut = 0
    while True:
        yield key[:cut], key[cut:]
        if (cut := key.find("/", cut) + 1) == 0:
            return


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for key, name in pairs:
        index[key].append(name)
    return index


class Matcher:
    """Every look-up is by hash, so that time is linear however often names repeat."""

    def __init__(self, names: Sequence[str], folder: Path) -> None:
        self._names, self._exact = names, set(names)
        self._folder_names = {_key(path.name) for path in (folder.absolute(), folder.resolve())}

    def whole(self, cell: str) -> list[str]:
        """The images that `cell` may mean, if it names all their folders and no others."""
        return [cell] if cell in self._exact else self._with_key(self._whole, _key(cell)) or []

    def candidates(self, cells: Sequence[str]) -> list[list[str]]:
        """For each cell, the images that it may mean."""
        found = [self._look_up(cell) for cell in cells]
        heads = {head for head, names in found if names}
        # Where some rows show which head stands for the folder itself, a head beside or below
        # it is another folder. Its files may share names with ours, but are not ours.
        ours = {h for h in heads if not h or h[:-1].rpartition("/")[2] in self._folder_names}
        foreign = {h for h in heads - ours if any(_is_near(h, own) for own in ours)}
        return [[] if head in foreign else names for head, names in found]

    def _look_up(self, cell: str) -> tuple[str, list[str]]:
        """The leading folders of `cell` that had to go, and the images that then fit."""
        if cell in self._exact:
            return "", [cell]
        if address := label_studio.file_name(cell):
            if label_studio.is_upload(cell) and (names := self._uploads.get(_key(address))):
                return "", names
            cell = address
        key = _key(cell)
        for head, tail in _tails(key):
            if names := self._with_key(self._whole, tail):
                return head, names
            if not head and (names := self._with_key(self._endings, tail)):
                return head, names
        return "", self._numbered.get(key, []) if key.isdecimal() else []

    def _with_key(self, index: dict[str, list[str]], key: str) -> list[str] | None:
        if key in index or looks_like_image(key):
            return index.get(key)
        return [name for suffix in self._suffixes for name in index.get(key + suffix, ())]

    @cached_property
    def _keys(self) -> list[tuple[str, str]]:
        return [(_key(name), name) for name in self._names]

    @cached_property
    def _suffixes(self) -> list[str]:
        return sorted({key[key.rindex(".") :] for key, _ in self._keys if looks_like_image(key)})

    @cached_property
    def _whole(self) -> dict[str, list[str]]:
        return _index(self._keys)

    @cached_property
    def _endings(self) -> dict[str, list[str]]:
        return _index((tail, name) for key, name in self._keys for h, tail in _tails(key) if h)

    @cached_property
    def _numbered(self) -> dict[str, list[str]]:
        """By the number that a spreadsheet makes of a name such as 007."""
        stems = ((key.rpartition("/")[2].partition(".")[0], name) for key, name in self._keys)
        return _index((stem.lstrip("0") or "0", name) for stem, name in stems if stem.isdecimal())

    @cached_property
    def _uploads(self) -> dict[str, list[str]]:
        return _index((label_studio.as_uploaded(key), name) for key, name in self._keys)


def _is_near(head: str, own: str) -> bool:
    if not own:
        return not (head.startswith("/") or ":" in head or head.startswith("../"))
    parent = own[:-1].rpartition("/")[0]
    return head.startswith(own) or head[:-1].rpartition("/")[0] == parent
