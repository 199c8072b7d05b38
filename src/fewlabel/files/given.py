"""The labels that a user gave, whatever they were read from."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Picked(StrEnum):
    """How an image came to be labelled, which decides what its label can tell about accuracy."""

    RANDOM = "random"
    """Drawn at random from the pool: the only kind that supports an interval."""
    SUGGESTED = "suggested"
    """Asked for because it is typical or hard."""
    REVIEWED = "reviewed"
    """A prediction that the user confirmed or corrected. The model's answer led to the label."""
    HELD_OUT = "held-out"
    """Scored against, and never learned from."""


def folded(text: str) -> str:
    """`text` without differences in letter case, spacing or the encoding of accents."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


@dataclass
class GivenLabels:
    """Everything is keyed by file name. Names of images that are gone today stay in."""

    labels: dict[str, str] = field(default_factory=dict)
    picked: dict[str, Picked] = field(default_factory=dict)
    own_columns: list[str] = field(default_factory=list)
    own_cells: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    predictions: dict[str, str] = field(default_factory=dict)
    """The labels in a run's table that are only the model's, under the classes' new names."""
    from_a_run: bool = False
    """Whether the labels were read from a table that also showed predictions."""

    def learnable(self) -> dict[str, str]:
        return {n: label for n, label in self.labels.items() if not self.is_held_out(n)}

    def is_held_out(self, name: str) -> bool:
        return self.picked.get(name) == Picked.HELD_OUT

    def merge_spellings(self) -> None:
        """Make `Cat`, `cat` and `cat ` one class, under its commonest spelling."""
        spellings = defaultdict(list)
        for label, _ in Counter(self.labels.values()).most_common():
            spellings[folded(label)].append(label)
        chosen: dict[str, str] = {}
        for alike in spellings.values():
            kept = alike[0].strip() or alike[0]
            chosen |= dict.fromkeys(alike, kept)
            if len(alike) > 1:
                quoted = " and ".join(f'"{label}"' for label in alike)
                self.notes.append(f'Merged {quoted} into the one class "{kept}".')
        self.rename(chosen)

    def rename(self, new_names: Mapping[str, str]) -> None:
        for labels in (self.labels, self.predictions):
            labels.update({n: new_names[old] for n, old in labels.items() if old in new_names})
