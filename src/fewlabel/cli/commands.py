"""One function per command. Each imports its own work, so that none pays for another's."""

import threading
from pathlib import Path
from typing import Any

from fewlabel.cli.terminal import Terminal
from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.files.addresses import address_of
from fewlabel.report import advice, wording

_CLASSES_SHOWN, _COUNTS_SHOWN = 12, 40


def _command_line(*words: object) -> str:
    return "  " + advice.command_line(*words)


def _embedding_words(options: dict[str, Any]) -> list[object]:
    """The options that a follow-up command needs, to embed as this one did."""
    words: list[object] = []
    flags = {
        "backbone": "--backbone",
        "weights": "--weights",
        "value_range": "--range",
        "bands": "--bands",
        "detail": "--detail",
        "classes": "--classes",
    }
    for name, flag in flags.items():
        if (value := options.get(name)) is not None:
            words += [flag, *value] if isinstance(value, list) else [flag, value]
    return words + [f"--{name}" for name in ("exact", "tags") if options.get(name)]


def _say_summary(terminal: Terminal, summary: dict[str, Any], run: Path) -> None:
    if n_predicted := summary["n_predicted"]:
        table = run / summary["table"]["file"]
        terminal.say("", f"Labelled {counted(n_predicted, 'image')}: {table}", style="bold")
        _say_classes(terminal, summary, run)
    else:
        terminal.say("", f"Every image had a label. The model is in {run}", style="bold")
    terminal.say("", *wording.findings(summary), *wording.flag_sentences(summary))
    terminal.say(f"To see the pictures, open {run / 'report.html'}")
    if summary["n_skipped"]:
        terminal.say(f"Skipped {counted(summary['n_skipped'], 'file')}: {run / 'skipped.csv'}")


def _say_classes(terminal: Terminal, summary: dict[str, Any], run: Path) -> None:
    classes = summary["classes"]
    weakest = wording.weakest_first(summary)[:_CLASSES_SHOWN]
    rows = [
        [
            name,
            f"{c['given']:,}",
            f"{c['predicted']:,}",
            wording.share_range(c.get("recall")),
            wording.share_range(c.get("precision")),
        ]
        for name, c in classes.items()
        if name in weakest
    ]
    noun = "tag" if summary["has_tags"] else "class"
    terminal.table([noun, "given", "predicted", "recall", "precision"], rows)
    if len(classes) > len(rows):
        terminal.say(f"  These are the weakest. All {len(classes)} are in {run / 'summary.json'}.")


def label(terminal: Terminal, images: Path, out: Path, **options: Any) -> Any:
    from fewlabel.runs import labelling

    result = labelling.label(images, out=out, progress=terminal, **options)
    _say_summary(terminal, result.summary, out)
    table = out / result.summary["table"]["file"]
    if sharded := result.summary.get("sharded"):
        place = address_of(images) or images
        pictures = () if sharded["has_pictures"] else ("--images", "FOLDER")
        terminal.say(
            "",
            "To improve it, label what this lists, or answer on a page:",
            _command_line("suggest", place, "--labels", out, "--out", "next.xlsx"),
            _command_line("review", place, "--out", out, *pictures),
        )
        return result
    if n := (result.summary["clearing"] or {}).get("looks_that_help"):
        asking = "--labels", out, "--for", "clear", "-n", n, "--out", "clear.xlsx"
        terminal.say(
            "", "To clear more, label what this lists:", _command_line("suggest", images, *asking)
        )
    terminal.say(
        "",
        f"To improve it, correct {table} and run this, or answer on a page:",
        _command_line("label", images, "--out", out),
        *([_command_line("review", images, "--out", out)] if images.is_dir() else []),
        "To label new images:",
        _command_line("predict", out, "NEW_IMAGES", "--out", "NEW_RUN"),
    )
    return result


def suggest(terminal: Terminal, images: Path, out: Path, **options: Any) -> None:
    from fewlabel.runs.suggesting import write_suggestions

    asked, run = write_suggestions(images, out=out, progress=terminal, **options)
    if not asked and options["purpose"] in ("measure", "clear"):
        terminal.say("More looks would not help, so no table was written.", style="bold")
        return
    terminal.say(f"Listed {counted(len(asked), 'image')} to label: {out}", style="bold")
    terminal.say(
        "Fill in the empty labels at its top, then run:"
        if options["purpose"] == "learn"
        else "Fill in the empty labels from the top down, hard ones too, then run:",
        _command_line(
            "label",
            address_of(images) or images,
            "--labels",
            out,
            *_embedding_words(options),
            "--out",
            run or "RUN",
        ),
    )


def demo(terminal: Terminal, out: Path, **options: Any) -> None:
    from fewlabel.runs.demo import write_example

    images, table, run = out / "images", out / "given.csv", out / "run"
    truth = write_example(images, table)
    terminal.say(
        f"Wrote {len(truth)} handwritten digits to {images}, and a few labels to {table}. Running:",
        _command_line("label", images, "--labels", table, "--out", run),
        "",
    )
    result = label(terminal, images, run, labels=table, **options)
    answers = zip(result.file_names, result.predicted, result.is_given, strict=True)
    right = [
        truth[name] == answer for name, answer, given in answers if name in truth and not given
    ]
    share = sum(right) / max(len(right), 1)
    terminal.say("", f"The true digits are known here: {share:.0%} of the predictions are right.")


def predict(terminal: Terminal, model: Path, images: Path, out: Path, **options: Any) -> None:
    from fewlabel.runs import predicting

    result = predicting.predict(model, images, out=out, progress=terminal, **options)
    _say_summary(terminal, result.summary, out)


def explain(terminal: Terminal, run: Path, file_names: list[str]) -> None:
    from fewlabel.progress import SILENT
    from fewlabel.runs.predicting import explain_in_run

    terminal.advance("Looking")
    terminal.say(*map(str, explain_in_run(run, file_names, SILENT)))


def counts(terminal: Terminal, run: Path, by: str | None, out: Path | None) -> None:
    from fewlabel.runs.counting import write_counts

    found, table, plot = write_counts(run, by, out, terminal)
    rows = [
        [
            *([row.group] if by else []),
            row.name,
            f"{row.n_labelled:,}",
            wording.count_range(vars(row.estimate)),
        ]
        for row in found.rows[:_COUNTS_SHOWN]
    ]
    terminal.table([*([by] if by else []), "class", "labelled so", "true count"], rows)
    if len(found.rows) > len(rows):
        terminal.say(f"  and {len(found.rows) - len(rows):,} more rows")
    terminal.say("", found.basis)
    terminal.say(f"Wrote {table} and {plot}", style="bold")


def embed(terminal: Terminal, images: Path, out: Path, **options: Any) -> None:
    from fewlabel.files.vectors import is_vectors_file
    from fewlabel.runs.settings import Settings, require_nothing_to_embed
    from fewlabel.runs.source import Source

    if address_of(out) or out.suffix.lower() == ".parquet":
        _embed_into_shards(terminal, images, out, options)
        return
    source = Source.open(images, terminal)
    if source.is_sharded:
        raise FewLabelError(
            f"One .npz file cannot take {source}. Give --out a name such as vectors.parquet."
        )
    source.prepare_output_file(out)
    if out.exists() and not is_vectors_file(out):
        raise FewLabelError(f"{out} exists, and is no vectors file. Change --out.")
    if source.stored:
        require_nothing_to_embed(images, options)
    terminal.say(f"Found {counted(len(source.names), 'image')}.")
    embedded = source.embed(Settings().changed(options).embedding)
    embedded.save(out)
    terminal.say(f"Wrote {counted(len(embedded.file_names), 'vector')}: {out}", style="bold")
    _say_skipped(terminal, embedded.skipped, len(embedded.skipped))


def _embed_into_shards(
    terminal: Terminal, images: Path, out: Path, options: dict[str, Any]
) -> None:
    from fewlabel.runs.settings import Settings
    from fewlabel.runs.source import sharded

    source = sharded(images, terminal, of_vectors=False)
    vectors, update = source.embed_into(out, Settings().changed(options).embedding)
    terminal.say(
        f"{vectors} holds {counted(update.n_kept + update.n_embedded, 'vector')}.", style="bold"
    )
    _say_skipped(terminal, update.skipped, update.n_skipped)


def _say_skipped(terminal: Terminal, skipped: dict[str, str], n_skipped: int) -> None:
    if reasons := [f"{name} ({reason})" for name, reason in skipped.items()]:
        terminal.say(f"Skipped {counted(n_skipped, 'file')}: {some_of(reasons)}")


def export(terminal: Terminal, run: Path, to: str, **options: Any) -> None:
    from fewlabel.exports import exporting
    from fewlabel.runs.storage import read_manifest

    written = exporting.export(run, to, progress=terminal, **options)
    terminal.say(f"Wrote {' and '.join(map(str, written))}", style="bold")
    if to == "xlsx":
        terminal.say("After correcting it, give it to `fewlabel label` as --labels.")
    if to == "label-studio":
        images = Path(options["images"] or read_manifest(run).find_images(run) or "").resolve()
        terminal.say(
            "1. Start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and",
            f"   LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={images.parent}",
            f"2. Make a project with {written[1].name} as its setup, and import the tasks.",
            f"3. Under Cloud Storage add the local files {images}, without syncing them.",
            "4. When you are done, export as JSON, and give that file as --labels.",
        )


def review(terminal: Terminal, no_browser: bool, **options: Any) -> None:
    import webbrowser

    from fewlabel.review.serving import serve

    def on_ready(address: str) -> None:
        terminal.say(f"Open {address}", style="bold")
        terminal.say("Each answer is saved at once. Ctrl-C stops, and the same command goes on.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    serve(on_ready=on_ready, progress=terminal, **options)


def evaluate(terminal: Terminal, images: Path, out: Path, **options: Any) -> None:
    from fewlabel.evaluation import protocol

    evaluation = protocol.evaluate(images, out=out, progress=terminal, **options)
    titles, *rows = evaluation.table()
    terminal.say("", f"Percent right, over {counted(options['splits'], 'split')}:", style="bold")
    terminal.table(titles, rows)
    terminal.say("", *evaluation.advice(), f"The table, the tests and the plot are in {out}")
