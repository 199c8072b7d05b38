"""The labels that a person gave, whatever they were read from."""

import unicodedata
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
    """Both are keyed by file name. Names of images that are gone today stay in."""

    labels: dict[str, str] = field(default_factory=dict)
    picked: dict[str, Picked] = field(default_factory=dict)

    def learnable(self) -> dict[str, str]:
        return {n: label for n, label in self.labels.items() if not self.is_held_out(n)}

    def is_held_out(self, name: str) -> bool:
        return self.picked.get(name) == Picked.HELD_OUT
