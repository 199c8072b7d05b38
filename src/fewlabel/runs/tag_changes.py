"""Weighing tags: as for classes, but tag by tag, so that an edit to one leaves the others alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from fewlabel.errors import FewLabelError, some_of
from fewlabel.files.given import Picked, folded
from fewlabel.files.label_table import GIVEN, LabelTable, TableRow
from fewlabel.files.retyping import may_be_retyped
from fewlabel.files.schemes import ABSENT, NO_TAGS, SEPARATOR, TAGS, UNKNOWN, cell_of, marks_in
from fewlabel.runs.changes import Changes, Edit, Statement, is_stale
from fewlabel.runs.ledger import Ledger, Record
from fewlabel.runs.source import Picture


class TagChanges(Changes):
    def __init__(self, ledger: Ledger, by: str, origin: str) -> None:
        super().__init__(ledger, by, origin)
        self._spellings: dict[str, str] = {}
        self._columns: list[str] = []
        self._new: set[str] = set()

    def edits_in(self, table: LabelTable) -> list[Edit]:
        self._columns = table.tag_titles
        _require_separators(table)
        replaced, edits = _replaced_throughout(table), []
        for old, new in replaced.items():
            if new and old in self.ledger.classes():
                self.rename(old, self.ledger.spelling(new, ignoring=old))
        for row in table.rows:
            written = row.key.label if row.key else row.predicted
            label = written if may_be_retyped(written, row.label) else row.label
            if row.key.is_given if row.key else row.source == GIVEN:
                is_ours = row.key and row.key.edition in self.ledger.editions
                if not (is_ours and _are_alike(label, written)):
                    edits.append(Edit(row, label, row.picked, is_copy=not is_ours))
            elif label and (
                row.source == GIVEN
                or not (written and _are_alike(label, TAGS.renamed(written, replaced)))
            ):
                edits.append(Edit(row, label, Picked.REVIEWED if written else row.picked))
        return edits

    def answer(
        self,
        labels: Mapping[Picture, tuple[str, Picked | None]],
        of: Collection[str] | None = None,
    ) -> None:
        named = self._meet(label for label, _ in labels.values())
        spoken_of = {*named, *(self._columns or (self._ever_known if of is None else of))}
        for picture, (label, picked) in labels.items():
            self._amend(picture, TAGS.renamed(label, self._spellings), spoken_of, picked)

    def weigh(self, statements: list[Statement]) -> None:
        ledger = self.ledger
        named = self._meet(statement.label for statement in statements)
        for statement in statements:
            picture, edition = statement.picture, statement.edition
            record = self.record_of(picture)
            last = record.last_said.get((self.by, edition)) if record else None
            if last != statement.label:
                self.set(picture, said=statement.label, **statement.details)
                self.set(picture, **{"edition": edition} if edition else {})
            if record and last is None and is_stale(statement, record):
                continue
            since = ledger.editions.get(edition, ledger.first_heard.get(self.by))
            now = self._as_now(statement.label, since)
            before = statement.written if last is None else last
            if not now:
                self.decide(
                    picture, "" if before != "" or last is None else self._held(record), None
                )
            elif not before:  # a list names all the tags that its writer could know of
                known = ledger.classes_at(ledger.editions[edition]) if edition else self._classes
                self._amend(
                    picture, now, {*named, *([] if self._columns else known)}, statement.picked
                )
            else:
                then, marks = marks_in(self._as_now(before, since)), marks_in(now)
                changed = {tag for tag in {*then, *marks} if then.get(tag) != marks.get(tag)}
                changed &= named if self._columns else changed
                if changed or not edition:  # the table may have gained a tag, in other rows
                    held = marks_in(self._held(record))
                    changed |= {t for t in named - marks.keys() if held.get(t) == UNKNOWN}
                if changed:
                    self._amend(picture, now, changed, statement.picked)
        if (self.imported.added or self.imported.changed) and not self._columns:
            self.imported.notes.append(
                f'A tag that a cell leaves out is absent. Write "{min(named, default="tag")}?" '
                f'where you do not know, and "{NO_TAGS}" for an image with no tags.'
            )

    def _meet(self, labels: Iterable[str]) -> set[str]:
        """Learns how a source spells its tags. Returns them as the run does."""
        typed = [*self._columns, *(tag for label in labels for tag in marks_in(label))]
        self._spellings = self.classes_meant(typed)
        since = self.ledger.first_heard.get(self.by, -1)
        named = {self._class_now(tag, since) for tag in self._spellings.values()}
        self._new = named - self._ever_known
        return named

    @property
    def _ever_known(self) -> set[str]:
        return {self.imported.renamed.get(tag, tag) for tag in self.ledger.classes_at(None)}

    def _as_now(self, label: str, since: int | None) -> str:
        spelled = {tag: self._spellings.get(tag, tag) for tag in marks_in(label)}
        renamed = {tag: self.imported.renamed.get(name, name) for tag, name in spelled.items()}
        return TAGS.renamed(label, {t: self._class_now(name, since) for t, name in renamed.items()})

    def _amend(self, picture: Picture, label: str, tags: set[str], picked: Picked | None) -> None:
        """`label` decides `tags`. The others stay as they are."""
        known = self._ever_known | self._new
        held, said = self._held(self.record_of(picture)), marks_in(label)
        marks = marks_in(held) if held else dict.fromkeys(known, UNKNOWN)
        marks |= {tag: said.get(tag, ABSENT) for tag in tags}
        says_nothing = tags and all(marks.get(tag) == UNKNOWN for tag in known)
        self.decide(picture, "" if says_nothing or not label else cell_of(marks), picked)

    def _held(self, record: Record | None) -> str:
        return TAGS.beside_new(super()._held(record), self._new)


def _are_alike(label: str, other: str) -> bool:
    return bool(label) == bool(other) and marks_in(folded(label)) == marks_in(folded(other))


def _replaced_throughout(table: LabelTable) -> dict[str, str]:
    """Tags that a search replaced in all rows, by another or by nothing. No row was judged so."""
    rows: list[TableRow] = [row for row in table.rows if row.key and row.key.label and row.label]
    then, now = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for number, row in enumerate(rows):
        assert row.key is not None
        typed = row.key.label if may_be_retyped(row.key.label, row.label) else row.label
        for lines, label in ((then, row.key.label), (now, typed)):
            for tag in TAGS.classes_in(label):
                lines[tag].add(number)
    replaced = {}
    for old in then.keys() - now.keys():
        is_given = [bool((key := rows[number].key) and key.is_given) for number in then[old]]
        if any(is_given) and not all(is_given):
            heirs = [new for new in now if now[new] == then[old] | then.get(new, set())]
            gained = [new for new in heirs if now[new] != then.get(new)]
            replaced[old] = gained[0] if len(gained) == 1 else ""
    return replaced


def _require_separators(table: LabelTable) -> None:
    """Tags that only spaces part would each time make one new tag of the whole cell."""
    cells = {row.label for row in table.rows if row.label and not row.key}
    words = {word for cell in cells for word in cell.split()}
    if len(words) < len(cells) and not any(map(SEPARATOR.search, cells)) and not table.tag_titles:
        longest = sorted(cells, key=len, reverse=True)
        raise FewLabelError(
            f"{table.path}: cannot tell whether spaces part the tags, as in {some_of(longest, 1)}. "
            "Put ; between tags, or after one cell's if each cell is a single tag."
        )
