"""Opening a run of format 1, whose `labels.csv` was its only record, beside the page's answers."""

from pathlib import Path
from typing import Any

from fewlabel.embedding.cache import with_cache
from fewlabel.errors import FewLabelError
from fewlabel.files.folders import labels_from_folders
from fewlabel.files.given import Picked, folded
from fewlabel.files.label_table import TableRow, read_label_table
from fewlabel.inference.store import read_model
from fewlabel.progress import SILENT
from fewlabel.runs import run_folder
from fewlabel.runs.changes import Changes
from fewlabel.runs.importing import import_table
from fewlabel.runs.journal import Journal, parse_event
from fewlabel.runs.ledger import FOLDERS, OLD_PAGE, OLD_TABLE, Ledger
from fewlabel.runs.run_folder import Manifest
from fewlabel.runs.settings import settings_of
from fewlabel.runs.source import Source

ANSWERS, ANSWERS_AFTERWARDS = "answers.jsonl", "answers.format-1.jsonl"


def is_format_1(run: Path) -> bool:
    if (run / run_folder.JOURNAL).exists():
        return False
    return run_folder.read_summary(run).get("fewlabel_run") == 1 or (run / ANSWERS).exists()


def manifest_of(run: Path) -> Manifest:
    """The settings are read from the model."""
    if not (summary := run_folder.read_summary(run)):
        return Manifest()
    settings, table = _model_settings(run) | {"method": summary["method"]}, summary["table"]
    if summary["method"] == "predict":
        settings = {"class_folders": False}
    tables = {run_folder.LABELS: "", Path(table["file"]).name: table["sha256"]}
    return Manifest(images=summary["images"], settings=settings, tables=tables)


def _model_settings(run: Path) -> dict[str, Any]:
    try:
        model = read_model(run)
    except FewLabelError:  # the labels matter more, and the options can be given again
        return {}
    settings: dict[str, Any] = {}
    classifier = model.classifier
    if hasattr(classifier, "adapter_"):
        settings["adapt"] = classifier.adapter_ is not None
    if hasattr(classifier, "max_rounds"):
        settings |= {"rounds": classifier.max_rounds, "trained_share": classifier.trained_share}
    if recipe := model.recipe:
        settings |= settings_of(recipe)
        facts = f"published weights of {recipe.backbone}", f"path of {recipe.weights}"
        published, path = with_cache(lambda cache: list(map(cache.recall, facts)), SILENT)
        if published != recipe.weights and path:
            settings["weights"] = path
    return settings


def ledger_of(run: Path, source: Source) -> Ledger:
    """In memory. Nothing in `run` changes."""
    ledger, images = Ledger(Journal(None, writable=False)), str(source.path.absolute())
    summary = run_folder.read_summary(run)
    # Where labels.csv was locked, the later result lies beside it, and wins.
    for name in dict.fromkeys([run_folder.LABELS, summary.get("table", {}).get("file", "")]):
        if (path := run / Path(name).name).is_file():
            changes, table = Changes(ledger, OLD_TABLE, str(path)), read_label_table(path)
            _mark_confirmed(run, table.rows)
            import_table(table, changes, source, is_answer=False)
            changes.commit(images)
    _adopt_class_folders(ledger, source, run)
    if (run / ANSWERS).exists():
        _replay_page(run / ANSWERS, ledger, source)
    return ledger


def _mark_confirmed(run: Path, rows: list[TableRow]) -> None:
    """In the table alone, a confirmed prediction looks like any other given label."""
    if scores := run_folder.read_scores(run):
        was_predicted = set(scores["file_name"][~scores["is_given"]].tolist())
        rows[:] = [
            row._replace(picked=row.picked or Picked.REVIEWED) if row.file in was_predicted else row
            for row in rows
        ]


def _adopt_class_folders(ledger: Ledger, source: Source, run: Path) -> None:
    """A run that mostly holds its folders' labels was made from them, and goes on reading them."""
    listed = set(run_folder.read_scores(run).get("file_name", ()))
    labels = {n: c for n, c in labels_from_folders(source.names).labels.items() if n in listed}
    changes, n_held = Changes(ledger, FOLDERS, ""), 0
    for picture in source.pictures(labels):
        record = ledger.records.get(picture)
        n_held += record is not None and folded(record.label) == folded(labels[picture.name])
        changes.set(picture, said=labels[picture.name])
    if n_held > len(labels) / 2:
        changes.commit(str(source.path.absolute()))


def _replay_page(path: Path, ledger: Ledger, source: Source) -> None:
    *lines, _ = path.read_bytes().split(b"\n")
    events = [parse_event(path, number, line) for number, line in enumerate(lines, 1)]
    undone = {event["undo"] for event in events if "undo" in event}
    for number, event in enumerate(events):
        changes = Changes(ledger, OLD_PAGE, str(path))
        match event if number not in undone else {}:
            case {"label": label, "names": []}:
                changes.parts["class"] = label
            case {"label": label, "names": names, "picked": picked}:
                for picture in source.pictures(names):
                    changes.decide(picture, label, Picked(picked) if picked else None)
            case {"skip": name}:
                changes.parts["skip"] = name
            case {"rename": old, "to": new}:
                changes.rename(old, new)
        changes.commit(str(source.path.absolute()))
