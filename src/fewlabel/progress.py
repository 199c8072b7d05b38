"""How long work tells its caller where it stands."""

from collections.abc import Mapping


class Progress:
    """Ignores everything. An interface overrides what it shows. Calls may come from any thread."""

    def found(
        self, per_class: Mapping[str, int], n_given: int, n_unlabelled: int, noun: str
    ) -> None:
        """What the input holds, known before the long work starts."""

    def tell(self, message: str) -> None:
        """What was done."""

    def note(self, message: str) -> None:
        """Something that the user should read."""

    def advance(self, stage: str, done: int = 0, total: int | None = None) -> None:
        """`done` of `total` steps of `stage` are finished; `total` is None where unknown."""


SILENT = Progress()
