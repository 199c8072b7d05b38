"""From a table, class folders or another run to the changes that they make to a run."""

from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files import row_keys
from fewlabel.files.folders import is_set_aside, labels_from_folders
from fewlabel.files.given import folded
from fewlabel.files.label_table import LabelTable, TableRow
from fewlabel.files.other_tools import MAY_MEAN_NO_LABEL, NO_LABEL_NAMES, plain
from fewlabel.files.schemes import OneOf
from fewlabel.runs.changes import Changes, Edit, Statement
from fewlabel.runs.ledger import FOLDERS, OLD_TABLE, Ledger
from fewlabel.runs.placing import Placer
from fewlabel.runs.source import Picture, Source

_NEARLY_ALL = 0.95


def import_table(table: LabelTable, changes: Changes, source: Source, is_answer: bool) -> None:
    """With `is_answer` each row counts, even if the run has heard and overruled it before."""
    ledger, edits = changes.ledger, changes.edits_in(table)
    by_line = {edit.row.line for edit in edits}
    others = [row for row in table.rows if row.line not in by_line and _may_hold_more(row, ledger)]
    rows = [*(edit.row for edit in edits), *others]
    placer = Placer(table, changes, source)
    pictures = placer.pictures(rows, {e.row.line for e in edits if e.label})

    placed = _one_per_picture(table, list(zip(edits, pictures, strict=False)), ledger.scheme)
    unplaced = [p for p, edit in placed.items() if edit.label and not source.holds(p)]
    if unplaced and len(unplaced) == len(placed):
        _require_some_image(table, changes, source, unplaced, placer.other_folders)
    changes.imported.notes += _notes_on_markers(table, placed, source, ledger)
    if is_answer:
        changes.answer({picture: (edit.label, edit.picked) for picture, edit in placed.items()})
    else:
        changes.weigh([_statement(picture, edit, ledger) for picture, edit in placed.items()])
    for row, found in zip(rows, pictures, strict=True):
        if found:
            _keep_the_rest(table, row, found, changes)
    changes.imported.unplaced = [picture.name for picture in unplaced]
    changes.imported.notes += [
        *table.notes,
        *filter(None, [placer.other_folders]),
    ]


def _may_hold_more(row: TableRow, ledger: Ledger) -> bool:
    """Whether a row with no new label may still have changed `picked` or an own cell."""
    if any(row.own_cells) or not row.key:
        return any(row.own_cells)
    return row.key.is_given or Picture(row.file, row.key.digest) in ledger.records


def _one_per_picture(
    table: LabelTable, edits: list[tuple[Edit, Picture | None]], scheme: OneOf
) -> dict[Picture, Edit]:
    placed: dict[Picture, Edit] = {}
    # Where a picture has several rows, an edit outweighs a row that is as it was written.
    for edit, picture in sorted(edits, key=lambda pair: (not pair[0].label, pair[0].is_copy)):
        if picture is None:
            continue
        first = placed.setdefault(picture, edit)
        if (
            edit.label
            and edit.is_copy == first.is_copy
            and folded(first.label) != folded(edit.label)
        ):
            if both := scheme.joined([first.label, edit.label]):
                placed[picture] = first._replace(label=both)
                continue
            raise FewLabelError(
                f'{table.path}: "{picture.name}" is "{first.label}" in line {first.row.line} and '
                f'"{edit.label}" in line {edit.row.line}. Keep one label per image, or add --tags.'
            )
    return placed


def _notes_on_markers(
    table: LabelTable, placed: dict[Picture, Edit], source: Source, ledger: Ledger
) -> list[str]:
    """In a table that labels nearly every image, a new class such as "NA" may well mean none."""
    cells = {edit.label for edit in placed.values() if not edit.row.key}
    typed = {name for cell in cells for name in ledger.scheme.classes_in(cell)} - {
        *ledger.classes()
    }
    markers = [
        c for c in sorted(typed) if folded(c) in MAY_MEAN_NO_LABEL or plain(c) in NO_LABEL_NAMES
    ]
    n_labelled = sum(bool(edit.label) and p.name in source.rows for p, edit in placed.items())
    if markers and n_labelled >= _NEARLY_ALL * len(source.names):
        raise FewLabelError(
            f'{table.path} leaves nothing to label, since "{markers[0]}" counts as a class. If it '
            "means no label, empty those cells. If it is a class, give it another name."
        )
    return [
        f'"{name}" counts as a class. If it means no label, empty those cells.' for name in markers
    ]


def _require_some_image(
    table: LabelTable, changes: Changes, source: Source, unplaced: list[Picture], cause: str
) -> None:
    """A table that has nothing to do with these images is a slip, and must leave no trace."""
    if changes.by == OLD_TABLE or any(changes.record_of(picture) for picture in unplaced):
        return
    for row in table.rows:
        if row.key and row.key.edition in changes.ledger.editions and row.key.label:
            return
        if source.copies(row.key.digest) if row.key else row.source and row.file in source.rows:
            return
    names = some_of([picture.name for picture in unplaced])
    if any(row.key for row in table.rows):
        raise FewLabelError(
            f"{table.path} was written for other pictures ({names}). To learn from those, give "
            f"their run's folder as --labels. To go by names, delete its {row_keys.TITLE} column."
        )
    raise FewLabelError(
        f"{table.path}: none of its labelled files ({names}) is among the images. "
        + (cause or "Check the folder, and the column of file names.")
    )


def _statement(picture: Picture, edit: Edit, ledger: Ledger) -> Statement:
    key = edit.row.key
    edition = key.edition if key and key.edition in ledger.editions else ""
    details = {} if key else {"cell": edit.row.file}
    written = key.label if key and key.is_given and edition else ""
    return Statement(picture, edit.label, edit.picked, edition, edit.is_copy, details, written)


def _keep_the_rest(table: LabelTable, row: TableRow, picture: Picture, changes: Changes) -> None:
    written_at = changes.ledger.editions.get(row.key.edition) if row.key else None
    changes.keep_cells(picture, dict(zip(table.own_titles, row.own_cells, strict=True)), written_at)
    record = changes.record_of(picture)
    if record and record.label and row.picked and row.picked != record.picked:
        showed_latest = written_at is not None and record.changed_at <= written_at
        if showed_latest and row.key and row.key.is_given:
            changes.set(picture, picked=row.picked)


def import_folders(changes: Changes, source: Source, level: int) -> None:
    """Moving an image to another class's folder corrects it, and to `unlabelled` takes it back."""
    given, statements = labels_from_folders(source.names, level), []
    if level != changes.ledger.class_level:
        changes.parts["class_level"] = level
    for picture in source.pictures(given.labels):
        label, picked = given.labels[picture.name], given.picked.get(picture.name)
        statements.append(Statement(picture, label, picked))
        record = changes.record_of(picture)
        if record and record.given_by == FOLDERS and record.label and record.picked != picked:
            changes.set(picture, picked=picked)  # it has moved to another split
    for picture, record in changes.ledger.records.items():
        if record.given_by == FOLDERS and record.label and is_set_aside(picture.name, level):
            statements.append(Statement(picture, ""))
    changes.weigh(statements)


def import_run(other: Ledger, changes: Changes, source: Source) -> None:
    """Labels of pictures that are here too are given labels. The others only teach."""
    ledger, statements, n_guests = changes.ledger, dict[Picture, Statement](), 0
    records = [record for record in other.records.values() if record.given_by]
    now = source.pictures(record.picture.name for record in records)
    for record, namesake in zip(records, now, strict=True):
        if not record.picture.digest:
            changes.imported.unplaced += [record.picture.name] if record.label else []
            continue
        known = ledger.find(record.picture)
        copies = [namesake] if namesake == record.picture else source.copies(record.picture.digest)
        unused = (copy for copy in copies if copy not in statements)
        picture = known.picture if known else next(unused, record.picture)
        is_guest = known.is_guest if known else picture not in copies
        if record.label or (known and (changes.by, "") in known.last_said):
            n_guests += is_guest and bool(record.label)
            details = {"guest_from": record.folder} if is_guest else {}
            statements[picture] = Statement(picture, record.label, record.picked, "", True, details)
    changes.weigh(list(statements.values()))
    if n_guests:
        changes.imported.notes.append(
            f"{counted(n_guests, 'label')} of {changes.imported.origin} are of other pictures: "
            "they teach, and get no row."
        )
