"""Writing the table of images to label next."""

from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.embedding.options import EmbeddingOptions
from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import copy_aside
from fewlabel.files.given import Picked
from fewlabel.files.label_table import write_label_table
from fewlabel.manifold.suggestions import suggest
from fewlabel.progress import Progress
from fewlabel.workflow.inputs import (
    Labels,
    Source,
    encode,
    note_unreadable_labelled,
    require_something_unlabelled,
)


def write_suggestions(
    images: Path,
    labels: Labels,
    n: int,
    out: Path,
    *,
    random: bool,
    file_column: str | None,
    label_column: str | None,
    progress: Progress,
    **embedding: Any,
) -> list[str]:
    """The table starts with the images to label, and repeats the given labels below them."""
    if out.suffix.lower() != ".csv":
        raise FewLabelError(f"The suggestions are a CSV table. Name it {out.stem}.csv.")
    if isinstance(labels, Path) and labels.exists() and out.exists() and out.samefile(labels):
        raise FewLabelError(f"{out} is the --labels file, which is never changed. Change --out.")
    source = Source.open(images)
    source.prepare_output_file(out)
    given = source.given_labels(labels, file_column, label_column, progress)
    if labels is None:
        require_something_unlabelled(given, source.names)
    embedded = source.embed(EmbeddingOptions(**embedding), progress)
    note_unreadable_labelled(given, embedded, progress)

    progress.advance("Choosing")
    rows = np.flatnonzero([not given.is_held_out(name) for name in embedded.file_names])
    names = [embedded.file_names[row] for row in rows]
    _, y = encode(given, names)
    if random:
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(y < 0))[:n]
    else:
        vectors = embedded.vectors if len(rows) == len(embedded.vectors) else embedded.vectors[rows]
        chosen = suggest(vectors, y, n, random_state=0)
    asked = [names[row] for row in chosen]

    given.picked |= dict.fromkeys(asked, Picked.RANDOM if random else Picked.SUGGESTED)
    if out.exists():
        progress.note(
            f"{out} may hold your labels, so it is kept as {copy_aside(out, 'old').name}."
        )
    listed = dict.fromkeys([*asked, *sorted(given.labels), *sorted(given.own_cells)])
    cells = ((name, given.labels.get(name, "")) for name in listed)
    write_label_table(out, ("file_name", "label"), cells, given)
    return asked
