"""Whatever a person does in whatever order, a run holds exactly the labels that they gave."""

import csv
import itertools
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support import read_rows

from fewlabel import Run, label
from fewlabel.runs.open_run import open_run

CLASSES = {0: "007", 1: "3-4", 4: "true"}
AS_A_SPREADSHEET_SAVES = {"007": "7", "3-4": "4-Mar", "true": "TRUE"}
ANY = st.integers(0, 10_000)


def one_of(items, number):
    items = list(items)
    return items[number % len(items)]


class Killed(BaseException):
    pass


@dataclass
class Sheet:
    """A table as the person sees it. Each row also has `picture`, and `written` for its label."""

    path: Path
    rows: list[dict]
    unsent: dict[int, str] = field(default_factory=dict)
    is_retyped: bool = False

    def save(self):
        titles = [title for title in self.rows[0] if title not in ("picture", "written")]
        retyped = AS_A_SPREADSHEET_SAVES if self.is_retyped else {}
        with self.path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter=";" if self.is_retyped else ",")
            writer.writerow(titles)
            writer.writerows([retyped.get(row[t], row[t]) for t in titles] for row in self.rows)


class Project(RuleBasedStateMachine):
    """Pictures go by their numbers in the example. `self.given` is the oracle."""

    def __init__(self, example, root):
        super().__init__()
        self.example, self.root, self.numbers = example, root, itertools.count()
        self.images, self.run, self.first = root / "images", root / "run", root / "first.csv"
        self.images.mkdir()
        pictures = [n for n, digit in enumerate(example.codes) if digit in CLASSES]
        self.spare, self.names = iter(pictures[24:]), {}
        for picture in pictures[:24]:
            self.put(picture, f"{picture}.png")
        self.given = {picture: CLASSES[example.codes[picture]] for picture in pictures[:9]}
        self.first.write_text("".join(f"{p}.png,{name}\n" for p, name in self.given.items()))
        self.copies, self.undoable, self.own = [], [], None
        self.label(self.first)

    def put(self, picture, name):
        (self.images / name).parent.mkdir(exist_ok=True)
        shutil.copy(self.example.paths[picture], self.images / name)
        self.names[picture] = name

    def sheets(self):
        return [self.own, *self.copies]

    def is_learnable(self):
        pending = [*self.own.unsent, *(p for sheet in self.copies for p in sheet.unsent)]
        return len({name for p, name in self.given.items() if p not in pending}) > 1

    def send(self, sheet):
        if sheet and sheet.unsent:
            self.given = {p: name for p, name in (self.given | sheet.unsent).items() if name}
            sheet.unsent, self.undoable = {}, []

    def label(self, table=None):
        self.send(self.own)
        label(self.images, table, out=self.run)
        self.read_own_table()
        given = [row for row in self.own.rows if row["source"] == "given"]
        here = {row["picture"]: row["label"] for row in given if row["predicted"]}
        assert here == {p: name for p, name in self.given.items() if p in self.names}
        assert sorted(row["label"] for row in given) == sorted(self.given.values())
        assert len({row["file_name"] for row in self.own.rows}) == len(self.own.rows)

    def read_own_table(self):
        pictures = {name: picture for picture, name in self.names.items()}
        rows = read_rows(self.run / "labels.csv")
        for row in rows:
            picture = pictures.get(row["file_name"]) if row["predicted"] else None
            row.update(picture=picture, written=row["label"])
        self.own = Sheet(self.run / "labels.csv", rows)

    def rename_in_oracle(self, old, new):
        for labels in (self.given, *(sheet.unsent for sheet in self.copies)):
            labels.update({p: new for p, name in labels.items() if name == old})
        self.undoable = []

    @precondition(is_learnable)
    @rule(again=st.booleans())
    def run_a_command(self, again):
        self.label(self.first if again else None)

    @precondition(lambda self: self.copies and self.is_learnable())
    @rule(which=ANY)
    def give_a_copy_back(self, which):
        self.send(self.own)
        self.send(sheet := one_of(self.copies, which))
        self.label(sheet.path)

    @rule()
    def copy_the_table(self):
        if not any(row["label"] != row["written"] for row in self.own.rows):
            path = self.root / f"copy {next(self.numbers)}.csv"
            self.copies.append(Sheet(path, [dict(row) for row in self.own.rows]))
            self.copies[-1].save()

    @rule(which=ANY, line=ANY, kind=ANY, how=st.sampled_from(["correct", "confirm", "empty"]))
    def edit(self, which, line, kind, how):
        sheet = one_of(self.sheets(), which)
        row, name = one_of(sheet.rows, line), one_of(sorted(set(self.given.values())), kind)
        twins = [r for s in self.sheets() for r in s.rows if r["row_key"] == row["row_key"]]
        if row["picture"] is None or any(r["label"] != r["written"] for r in twins):
            return  # the same edit in two copies would be a row that was imported before
        if any(r["source"] != row["source"] for r in twins):
            return
        if how == "correct" and name != row["written"] and row["picture"] not in sheet.unsent:
            row["label"] = sheet.unsent[row["picture"]] = name
        elif how == "confirm" and row["source"] == "predicted" and row["label"] == name:
            row["source"], sheet.unsent[row["picture"]] = "given", name
        elif how == "empty" and row["source"] == "given" and row["row_key"].split("-")[3][0] == "g":
            row["label"] = sheet.unsent[row["picture"]] = ""
        sheet.save()

    @rule(which=ANY, random=st.randoms(), how=st.sampled_from(["filter", "sort", "re-save"]))
    def rearrange(self, which, random, how):
        sheet = one_of(self.sheets(), which)
        if how == "filter":
            edited = [r for r in sheet.rows if r["picture"] in sheet.unsent]
            sheet.rows = (
                edited + [r for r in sheet.rows if r not in edited][:: random.randint(2, 5)]
            )
        elif how == "sort":
            random.shuffle(sheet.rows)
        else:
            sheet.is_retyped = True
        sheet.save()

    @precondition(is_learnable)
    @rule(kind=ANY)
    def rename_in_the_table(self, kind):
        self.label()
        old, new = one_of(sorted(set(self.given.values())), kind), f"new {next(self.numbers)}"
        for row in self.own.rows:
            row["label"] = new if row["label"] == old else row["label"]
        self.own.save()
        self.rename_in_oracle(old, new)
        self.label()

    @rule(picture=ANY, kind=ANY, how=st.sampled_from(["label", "label", "rename", "undo"]))
    def review(self, picture, kind, how):
        self.send(self.own)
        name = one_of(sorted(set(self.given.values())), kind)
        with open_run(self.run, None, {}) as run:
            if how == "label":
                picture = one_of(self.names, picture)
                event = run.holdings.answer([self.names[picture]], name, None)
                self.undoable.append((event, dict(self.given)))
                self.given[picture] = name
            elif how == "rename":
                run.holdings.ledger.rename(name, new := f"new {next(self.numbers)}")
                self.rename_in_oracle(name, new)
            elif self.undoable:
                event, self.given = self.undoable.pop()
                run.holdings.ledger.undo(event)

    @precondition(lambda self: len(self.names) > 12)
    @rule(picture=ANY, how=st.sampled_from(["move", "delete", "replace", "namesake"]))
    def change_the_folder(self, picture, how):
        picture = one_of(self.names, picture)
        self.send(self.own)
        Run(self.run).give({})  # the run sees each labelled picture once, as any command does
        (self.images / (name := self.names.pop(picture))).unlink()
        elsewhere = f"folder {next(self.numbers)}/{Path(name).name}"
        if how == "move":
            self.put(picture, elsewhere)
        elif how != "delete":
            self.put(next(self.spare), name if how == "replace" else elsewhere)

    @precondition(is_learnable)
    @rule(after=st.integers(0, 9))
    def kill(self, after):
        """Every write ends in `fsync`, so dying in each of them covers each step in between."""
        calls, before = itertools.count(), self.own.path.read_bytes()

        def fsync(_):
            if next(calls) == after:
                raise Killed

        with mock.patch.object(os, "fsync", fsync), suppress(Killed):
            label(self.images, out=self.run)
        if self.own.path.read_bytes() != before:
            self.send(self.own)
            self.read_own_table()

    def teardown(self):
        self.send(self.own)
        held = Run(self.run).labels
        assert sorted(held.values()) == sorted(self.given.values())
        assert all(held.get(name) == self.given.get(p) for p, name in self.names.items())


def test_no_label_is_lost_or_moved_and_no_prediction_is_promoted(
    example, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr("fewlabel.runs.outputs.write_report", lambda *_: None)  # most of the time
    n_examples = int(os.environ.get("FEWLABEL_TEST_HISTORIES", 8))
    run_state_machine_as_test(
        lambda: Project(example, tmp_path_factory.mktemp("project")),
        settings=settings(max_examples=n_examples, stateful_step_count=30),
    )
