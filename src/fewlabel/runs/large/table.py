"""`labels.parquet`: a folder with a part per shard, and an index of what they were made from."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from fewlabel.errors import FewLabelError
from fewlabel.files.atomic import replacing, unused_sibling
from fewlabel.progress import Progress
from fewlabel.runs.run_folder import SHARDED_LABELS

# Readers of Parquet folders pass over names that begin with _ or a dot.
_INDEX, _UNFINISHED, _REPLACED = "_index.json", ".labels-unfinished", ".labels-replaced"


class Entry(NamedTuple):
    file: str
    size: int
    n_rows: int
    shard_key: int


@dataclass
class Index:
    parts: list[Entry] = field(default_factory=list)
    notable: list[str] = field(default_factory=list)
    """The most doubtful rows, and a few of each class."""
    replaced: list[list[str]] = field(default_factory=list)
    """Labelled pictures whose name another picture had taken."""
    cross_fitted: dict[str, list[float]] = field(default_factory=dict)
    n_renamings: int = 0

    @classmethod
    def read(cls, run: Path) -> "Index":
        """Empty where there is no table."""
        try:
            index = cls(**json.loads((run / SHARDED_LABELS / _INDEX).read_bytes()))
            index.parts = [Entry(*entry) for entry in index.parts]
        except OSError, ValueError, TypeError:
            return cls()
        return index

    @classmethod
    def of_whole(cls, run: Path) -> "Index":
        if not (index := cls.read(run)).describes(run / SHARDED_LABELS):
            raise FewLabelError(
                f"{run / SHARDED_LABELS} is not as it was written. Run `fewlabel label` again, "
                "with any corrected rows as --labels."
            )
        return index

    def describes(self, table: Path) -> bool:
        found = {file.name: file.stat().st_size for file in table.glob("[!_.]*")}
        return bool(found) and found == {part.file: part.size for part in self.parts}


def unfinished_table(run: Path) -> Path:
    (folder := run.absolute() / _UNFINISHED).mkdir(exist_ok=True)
    return folder


def gather_parts(run: Path, keys: list[str]) -> list[Path]:
    """A file for each key. Those that an earlier command has finished are there already."""
    folder, table = unfinished_table(run), run / SHARDED_LABELS
    files = [folder / f"part-{number:06}-{key}.parquet" for number, key in enumerate(keys)]
    for other in {*folder.glob("part-*"), *folder.glob(".*")} - {*files}:
        other.unlink(missing_ok=True)
    if (index := Index.read(run)).describes(table):
        earlier = {Path(part.file).stem.rpartition("-")[2]: part.file for part in index.parts}
        for key, file in zip(keys, files, strict=True):
            if key in earlier:
                with suppress(OSError):  # it is there, or the disk has no links and it is made anew
                    os.link(table / earlier[key], file)
    return files


def finish_table(run: Path, index: Index, progress: Progress) -> None:
    """A reader never sees parts from two models."""
    folder, table, replaced = unfinished_table(run), run / SHARDED_LABELS, run / _REPLACED
    with replacing(folder / _INDEX) as partial:
        partial.write_text(json.dumps(asdict(index)))
    shutil.rmtree(replaced, ignore_errors=True)
    if table.exists() and Index.read(run).describes(table):
        table.rename(replaced)
    elif table.exists():
        kept = table.rename(unused_sibling(table, "edited"))
        progress.note(
            f"{table} had been changed, and is kept as {kept.name}. Changes there are not read: "
            "give the corrected rows as --labels."
        )
    folder.rename(table)
    shutil.rmtree(replaced, ignore_errors=True)
