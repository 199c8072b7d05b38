"""The error for input that the user can put right."""

from collections.abc import Sequence


class FewLabelError(ValueError):
    """Its message is one line that names the thing, the cause and the cure."""


def some_of(names: Sequence[str], limit: int = 3) -> str:
    """The first few `names`, for a message: "a, b, c and 4 more"."""
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 image", "1,200 classes"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def printable(text: str) -> str:
    """Names come from files: their control characters must not reach a terminal or a drawing."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def missing_extra(need: str, extra: str) -> FewLabelError:
    return FewLabelError(f'{need} needs an extra. In fewlabel\'s folder: pip install ".[{extra}]"')
