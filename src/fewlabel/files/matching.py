"""Which image a table's cell means."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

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

    def __init__(self, names: Sequence[str], folder: Path | None) -> None:
        """`folder` is where the images lie, if they lie in one."""
        self._names, self._exact = names, set(names)
        places = (folder.absolute(), folder.resolve()) if folder else ()
        self._places = [_key(str(place)).split("/") for place in places]
        self.contradicting: list[str] = []
        """The cells that name a file of ours in a folder that is not ours."""

    def whole(self, cell: str) -> list[str]:
        """The images that `cell` may mean, if it names all their folders and no others."""
        return [cell] if cell in self._exact else self._with_key(self._whole, _key(cell)) or []

    def candidates(self, cells: Sequence[str]) -> list[list[str]]:
        """For each cell, the images that it may mean."""
        found = [self._look_up(cell) for cell in cells]
        agreement = {head: self._agreement(head) for head, names in found if names}
        foreign = {head for head in agreement if self._is_foreign(head, agreement)}
        pairs = zip(cells, found, strict=True)
        self.contradicting = [cell for cell, (head, names) in pairs if names and head in foreign]
        return [[] if head in foreign else names for head, names in found]

    def _agreement(self, head: str) -> int:
        """How many of the last folders of `head` are the images' folder and its parents."""
        folders = head.split("/")[-2::-1]
        pairs = (zip(folders, place[::-1], strict=False) for place in self._places)
        return max((len([*takewhile(lambda p: p[0] == p[1], one)]) for one in pairs), default=0)

    def _is_foreign(self, head: str, agreement: dict[str, int]) -> bool:
        """Cameras repeat their file names, so a folder that is given must agree."""
        if not _is_rooted(head):
            folders = [name for name in head.split("/")[:-1] if name != ".."]
            return agreement[head] < len(folders) and (bool(self._places) or "" in agreement)
        # On another machine ours may have had any name, unless other rows show which it had.
        best = max(n for other, n in agreement.items() if _root(other) == _root(head))
        return agreement[head] < best

    def _look_up(self, cell: str) -> tuple[str, list[str]]:
        """The leading folders of `cell` that had to go, and the images that then fit."""
        if cell in self._exact:
            return "", [cell]
        if label_studio.is_upload(cell):
            keys = map(_key, label_studio.file_names(cell))
            return "", next(
                filter(None, map(self._uploads.get, map(label_studio.as_uploaded, keys))), []
            )
        forms = [f"label-studio:/{name}" for name in label_studio.file_names(cell)] or [cell]
        forms += [cell.partition("?")[0]] * ("://" in cell)
        for key in map(_key, dict.fromkeys([*forms, *map(unquote, forms)])):
            for head, tail in _tails(key):
                if names := self._with_key(self._whole, tail):
                    return head, names
                if not head and (names := self._with_key(self._endings, tail)):
                    return head, names
        stem, _, suffix = _key(cell).partition(".")
        names = self._numbered.get(stem.lstrip("0") or "0", []) if stem.isdecimal() else []
        return "", [name for name in names if name.lower().endswith(suffix)]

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


def _is_rooted(head: str) -> bool:
    """An absolute path, or an address."""
    return head.startswith(("/", "~/")) or ":" in head


def _root(head: str) -> str:
    """The drive, the first folder or the host."""
    first, second, *_ = [*head.split("/"), ""]
    return first if len(first) == 2 else f"{first}/{second}"
