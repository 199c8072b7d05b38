"""Handing on a run whose pool lies in shards."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewlabel.errors import FewLabelError, counted
from fewlabel.exports.stored_run import Labelled, Omitted, StoredRun
from fewlabel.exports.targets import require_new_file, require_suffix
from fewlabel.files.atomic import replacing, require_writable
from fewlabel.files.label_table import GIVEN, ODDNESS, PICKED, PREDICTED
from fewlabel.files.schemes import opposite_of
from fewlabel.inference.store import load
from fewlabel.runs import run_folder
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.large.answering import COLUMNS, PROBABILITIES, read_part
from fewlabel.runs.large.counting import labels_now
from fewlabel.runs.large.table import Index
from fewlabel.runs.source import Picture
from fewlabel.runs.tables import keep_aside, row_key
from fewlabel.shards.store import NAME, vectors_in

MAX_IN_MEMORY = 500_000  # for every form but Parquet: about 1 GB


class ShardedExport:
    """The table as it is, under the labels and the classes' names of today."""

    def __init__(self, run: Path, held: Holdings, omitted: Omitted) -> None:
        if omitted.cleared:
            raise FewLabelError(f"{run} clears nothing, since its pool lies in shards.")
        self._table, self._index = run / run_folder.SHARDED_LABELS, Index.of_whole(run)
        self._held, self._least = held, omitted.below_confidence
        self._classes_then = load(run).classes
        self._classes = held.ledger.names_now(self._classes_then, self._index.n_renamings)
        self._records = labels_now(held, self._index)

    def write_parquet(self, out: Path) -> None:
        require_new_file(out, ".parquet")
        schemas = (pq.read_schema(self._table / part.file) for part in self._index.parts)
        schema = pa.unify_schemas(list(schemas), promote_options="permissive")
        with replacing(out) as partial, pq.ParquetWriter(partial, schema) as writer:
            for rows in self._batches():
                filled = pa.concat_tables(
                    [schema.empty_table(), rows], promote_options="permissive"
                )
                writer.write_table(filled.cast(schema))

    def write_xlsx(self, out: Path) -> None:
        from fewlabel.files.workbooks import write_workbook

        require_suffix(out, ".xlsx")
        require_writable(out.parent)
        titles, rows = [title for title in COLUMNS if title != PROBABILITIES], list[list[str]]()
        for batch in self._few_batches("xlsx"):
            columns = (batch[title].cast("string").fill_null("").to_pylist() for title in titles)
            rows += map(list, zip(*columns, strict=True))
        keep_aside(out, self._held.source.progress)
        write_workbook(out, titles, rows, {*self._classes, *self._held.ledger.classes()})

    def stored_run(self, form: str, images: Path | None) -> StoredRun:
        if images is None or not images.is_dir():
            raise FewLabelError(
                f"--to {form} needs the images on a disk. Give their folder as --images."
            )
        rows = [row for batch in self._few_batches(form) for row in self._labelled(batch)]
        inside = (
            row for row in rows if not Path(row.name).anchor and ".." not in Path(row.name).parts
        )
        present = sorted(
            (row for row in inside if (images / row.name).is_file()), key=lambda r: r.name
        )
        if not present:
            raise FewLabelError("No image is left to export. Check --images and --min-confidence.")
        progress = self._held.source.progress
        if n_gone := len(rows) - len(present):
            progress.note(f"Left out {counted(n_gone, 'image')}, not found in {images}.")
        only_class = self._classes[0] if len(self._classes) == 1 else ""
        return StoredRun(images, present, present, self._classes, only_class, progress)

    def _batches(self) -> Iterator[pa.Table]:
        records, progress = self._records.values(), self._held.source.progress
        names = pa.array(list(self._records), "string")
        labels = pa.array([record.label for record in records], "string")
        picked = pa.array([record.picked for record in records], "string")
        then, now = (
            pa.array([*names, *map(opposite_of, names)])
            for names in (self._classes_then, self._classes)
        )
        done, total = 0, sum(part.n_rows for part in self._index.parts)
        for part in self._index.parts:
            for rows in read_part(self._table / part.file):
                progress.advance("Reading the table", done := done + len(rows), total)
                places = pc.index_in(rows[NAME], names)
                predicted = now.take(pc.index_in(rows["predicted"], then))
                changed = {
                    "label": pc.coalesce(labels.take(places), predicted),
                    "source": pc.if_else(places.is_valid(), GIVEN, PREDICTED),
                    "predicted": predicted,
                    PICKED: picked.take(places),
                }
                rows = pa.table({t: changed.get(t, rows[t]) for t in rows.column_names})
                confidence = pc.round(rows["confidence"].cast("float64"), 3).fill_null(1)
                yield rows.filter(
                    pc.or_(places.is_valid(), pc.greater_equal(confidence, self._least))
                )

    def _few_batches(self, form: str) -> list[pa.Table]:
        batches, n_rows = [], 0
        for rows in self._batches():
            batches.append(rows)
            if (n_rows := n_rows + len(rows)) > MAX_IN_MEMORY:
                raise FewLabelError(
                    f"--to {form} takes {MAX_IN_MEMORY:,} images at most from a pool in shards. "
                    "Raise --min-confidence, or use --to parquet."
                )
        return batches

    def _labelled(self, rows: pa.Table) -> Iterator[Labelled]:
        is_alone = len(self._classes) == 1
        cells = rows.drop_columns(PROBABILITIES).to_pylist()
        for row, chances in zip(cells, vectors_in(rows, PROBABILITIES), strict=True):
            name, label, flag = row[NAME], row["label"], row["flag"] or ""
            own = {t: str(cell) for t, cell in row.items() if t not in COLUMNS and cell is not None}
            if record := self._records.get(name):
                key = row_key(self._held, record.picture, name, label, True)
                yield Labelled(
                    name, label, None, record.picked, key, own | record.own_cells, chances=chances
                )
                continue
            yield Labelled(
                name=name,
                label=label,
                confidence=round(row["confidence"] or float("nan"), 3),
                picked=None,
                key=row_key(self._held, Picture(name, ""), name, "", False),
                own_cells=own,
                flag=flag,
                oddness=row[ODDNESS] if is_alone else None,
                chances=chances,
            )
