"""What the text of a label means: one class of several, or a set of tags.

Either way a label is one string, so the journal, the tables and the page carry both alike.
`cars; trees?` has the tag cars, leaves trees unknown, and lacks every other tag of its run.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from fewlabel.errors import FewLabelError

PRESENT, ABSENT, UNKNOWN = 1, 0, -1
NO_TAGS = "none"
SEPARATOR = re.compile(r"[;|,\n]")
_MEANS_NO_TAGS = (NO_TAGS, "(none)", "no tags")

Marks = dict[str, int]
"""By tag. One that is left out is absent."""


def marks_in(cell: str) -> Marks:
    marks: Marks = {}
    for part in SEPARATOR.split(cell):
        name = part.strip().rstrip("? ")
        if name and name.casefold() not in _MEANS_NO_TAGS:
            mark = UNKNOWN if part.strip().endswith("?") else PRESENT
            marks[name] = max(mark, marks.get(name, mark))
    return marks


def cell_of(marks: Mapping[str, int]) -> str:
    present = sorted(name for name, mark in marks.items() if mark == PRESENT)
    unknown = sorted(f"{name}?" for name, mark in marks.items() if mark == UNKNOWN)
    return "; ".join([*(present or [NO_TAGS]), *unknown])


def opposite_of(name: str) -> str:
    """The answer for a novel image, in a run that knows only the class `name`."""
    return f"not {name}"


class OneOf:
    has_tags, noun = False, "class"

    def classes_in(self, label: str) -> list[str]:
        return [label] if label else []

    def checked_name(self, name: str) -> str:
        if not (name := name.strip()):
            raise FewLabelError(f"A {self.noun} needs a name.")
        return name

    def renamed(self, label: str, new_names: Mapping[str, str]) -> str:
        """The new name "" deletes a class."""
        return new_names.get(label, label)

    def joined(self, labels: Collection[str]) -> str | None:
        """As one label, or None where they contradict each other."""
        return None if len(labels) > 1 else next(iter(labels), "")

    def has_changed(self, now: str, *, seen: str, said: str, of: Collection[str]) -> bool:
        """Whether `said` would overrule an answer that came after the label that was `seen`."""
        return now not in (seen, said)

    def beside_new(self, label: str, classes: Iterable[str]) -> str:
        """What a label says of classes that nobody had thought of when it was given."""
        return label

    def among(self, label: str, classes: Collection[str]) -> str:
        """Without its doubts about classes that are no longer in use."""
        return label


class Tags(OneOf):
    has_tags, noun = True, "tag"

    def classes_in(self, label: str) -> list[str]:
        return [name for name, mark in marks_in(label).items() if mark == PRESENT]

    def checked_name(self, name: str) -> str:
        if marks_in(name := super().checked_name(name)) != {name: PRESENT}:
            raise FewLabelError(
                f'"{name}" cannot name a tag. Leave out ; , | and a final ?, and do not call it '
                f'"{NO_TAGS}".'
            )
        return name

    def renamed(self, label: str, new_names: Mapping[str, str]) -> str:
        marks: Marks = {}
        for name, mark in marks_in(label).items():
            if new := new_names.get(name, name):
                marks[new] = max(mark, marks.get(new, mark))
        return label and cell_of(marks)

    def joined(self, labels: Collection[str]) -> str:
        return cell_of(marks_in(";".join(labels)))

    def has_changed(self, now: str, *, seen: str, said: str, of: Collection[str]) -> bool:
        def mark(label: str, tag: str) -> int:
            return marks_in(label).get(tag, ABSENT) if label else UNKNOWN

        return any(mark(now, t) not in (UNKNOWN, mark(seen, t), mark(said, t)) for t in of)

    def beside_new(self, label: str, classes: Iterable[str]) -> str:
        return label and cell_of(dict.fromkeys(classes, UNKNOWN) | marks_in(label))

    def among(self, label: str, classes: Collection[str]) -> str:
        kept = {name: m for name, m in marks_in(label).items() if m == PRESENT or name in classes}
        return label and cell_of(kept)


ONE_OF, TAGS = OneOf(), Tags()
