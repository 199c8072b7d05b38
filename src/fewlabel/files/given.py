"""The labels that a person gave, whatever they were read from."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from fewlabel.files.schemes import ONE_OF, OneOf


class Picked(StrEnum):
    """How an image came to be labelled, which decides what its label can tell about accuracy."""

    RANDOM = "random"
    """Drawn from the pool, where every image had the same chance."""
    AUDIT = "audit"
    """Drawn with chances that only the run which drew it knows."""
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
    """All go by file name. Names of images that are gone today stay in."""

    labels: dict[str, str] = field(default_factory=dict)
    picked: dict[str, Picked] = field(default_factory=dict)
    labelled_at: dict[str, int] = field(default_factory=dict)
    """The number of the journal's event that first gave it a label."""
    confirmed: set[str] = field(default_factory=set)
    scheme: OneOf = ONE_OF
    background: str = ""
    """The class that shows no subject, where the run knows that."""

    def background_among(self, classes: list[str]) -> int | None:
        return classes.index(self.background) if self.background in classes else None

    def accepted_in_bulk(self) -> set[str]:
        """Such labels mostly repeat what the model made of the others, and so give those away."""
        reviewed = [name for name, how in self.picked.items() if how == Picked.REVIEWED]
        together = Counter(map(self.labelled_at.get, reviewed))
        return {name for name in reviewed if together[self.labelled_at.get(name)] > 1}

    def learnable(self) -> dict[str, str]:
        return {n: label for n, label in self.labels.items() if not self.is_held_out(n)}

    def is_held_out(self, name: str) -> bool:
        return self.picked.get(name) == Picked.HELD_OUT
