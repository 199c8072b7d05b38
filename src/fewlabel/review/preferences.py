"""What the page remembers between sittings. Losing it loses no label."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fewlabel.files.atomic import replacing

_FILE = "page.json"


@dataclass
class Preferences:
    folder: Path
    places: dict[str, int] = field(default_factory=dict)
    """Each class's place in the list, which gives its key. One that is gone may come back to it."""
    sorting: dict[str, Any] | None = None
    """The options with which `sorted/` was made."""

    @classmethod
    def read(cls, folder: Path) -> "Preferences":
        with suppress(OSError, ValueError, TypeError):
            return cls(folder, **json.loads((folder / _FILE).read_bytes()))
        return cls(folder)

    def write(self) -> None:
        with suppress(OSError), replacing(self.folder / _FILE) as partial:
            partial.write_text(json.dumps({"places": self.places, "sorting": self.sorting}))

    def assign_keys(self, classes: list[str], renamings: list[tuple[int, dict[str, str]]]) -> None:
        """A class keeps its place, also under a new name. A new class fills the first gap."""
        before, former = dict(self.places), dict[str, str]()
        for _, new_names in renamings:
            former |= {new: old for old, new in new_names.items()}
        taken: set[int] = set()
        # Places are listed in the order of their giving, so the latest holder of one keeps it.
        for name in [name for name in reversed(self.places) if name in classes]:
            if self.places[name] in taken:
                del self.places[name]
            else:
                taken.add(self.places[name])
        for name in (name for name in classes if name not in self.places):
            inherited = [before[old]] if (old := former.get(name, "")) in before else []
            place = next(p for p in (*inherited, *range(len(classes))) if p not in taken)
            taken.add(self.places.setdefault(name, place))
        if self.places != before:
            self.write()
