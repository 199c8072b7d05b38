"""Labelled pictures that are not among a run's images today, and teach all the same."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fewlabel.arrays import FloatArray, IntArray
from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files.given import Picked
from fewlabel.files.vectors import Embeddings
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.kept import recipe_name
from fewlabel.runs.ledger import Ledger, Record
from fewlabel.runs.source import Picture

if TYPE_CHECKING:
    from fewlabel.methods.words.hints import Hints
    from fewlabel.runs.words import Words


@dataclass
class Teachers:
    """In a fit, their rows follow those of the images."""

    names: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    model_led: list[bool] = field(default_factory=list)
    vectors: FloatArray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    paths: list[Path] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    words: "Words | None" = None
    """They teach too, and have no rows of their own."""

    def path_of(self, name: str) -> Path | None:
        """Where the picture still is, if that is known."""
        return self.paths[self.names.index(name)] if self.paths and name in self.names else None

    def as_labelled_in(self, ledger: Ledger) -> "Teachers":
        """The same rows, after classes were renamed or labels changed."""
        records = map(ledger.find, self.pictures)
        labels = [record.label if record else "" for record in records]
        return replace(self, labels=labels, words=self.words and self.words.as_named_in(ledger))

    def hints(self, classes: list[str], among: IntArray | None = None) -> "Hints | None":
        return self.words.hints(classes, among) if self.words else None

    def __len__(self) -> int:
        return len(self.names)

    def in_events(self, events: IntArray | None) -> IntArray | None:
        """`events` of the images, and then one for each teacher."""
        return None if events is None else np.r_[events, -1 - np.arange(len(self))]

    def below(self, vectors: FloatArray) -> FloatArray:
        return np.concatenate([vectors, self.vectors]) if len(self) else vectors


def teachers_for(held: Holdings, embedded: Embeddings, options: EmbeddingOptions) -> Teachers:
    """With vectors made as `embedded`'s are, or with files where that has no vectors."""
    absent, width = held.absent_from(embedded), embedded.vectors.shape[1]
    paths: dict[Record, Path] = {}
    vectors: FloatArray
    if width:
        recipe, kept = recipe_name(embedded), held.kept.vectors
        lacking = [record for record in absent if (recipe, record.picture.digest) not in kept]
        for there, records in held.elsewhere(lacking):
            if there.path != held.source.path:
                held.keep_from(there.vectors_of([r.picture.name for r in records], options))
        usable = [record for record in absent if (recipe, record.picture.digest) in kept]
        vectors = np.array(
            [kept[recipe, record.picture.digest] for record in usable],
            np.uint8 if embedded.is_fine else np.float32,
        )
    else:
        for there, records in held.elsewhere(absent):
            if there.stored is None and there.path != held.source.path:
                paths |= {record: there.path / record.picture.name for record in records}
        usable, vectors = list(paths), np.empty((len(paths), 0), np.float32)
    _report_lost(held, absent, usable, embedded)
    return Teachers(
        names=[held.name_of(record) for record in usable],
        labels=[record.label for record in usable],
        model_led=[record.picked == Picked.REVIEWED for record in usable],
        vectors=vectors.reshape(len(usable), width),
        paths=list(paths.values()),
        pictures=[record.picture for record in usable],
    )


def _report_lost(
    held: Holdings, absent: list[Record], usable: list[Record], embedded: Embeddings
) -> None:
    """Without one of its classes, a model would give that class's images to the others."""
    once_seen, teaching = held.kept.digests(), set(usable)
    lost = [r for r in absent if r not in teaching and r.picture.digest in once_seen]
    if not lost:
        return
    cause = "their vectors were made another way"
    if not embedded.vectors.size:
        cause = "this method trains on pictures"
    taught = {r.label for r in teaching.union(set(held.ledger.labelled()) - set(absent))}
    if classes := sorted({record.label for record in lost} - taught):
        raise FewLabelError(
            f"All labelled pictures of {some_of(classes)} are gone, and {cause}. Go back to the "
            "earlier settings, label new examples, or empty those labels in labels.csv."
        )
    held.source.progress.note(
        f"{counted(len(lost), 'labelled picture')} cannot teach: they are gone, and {cause}."
    )
