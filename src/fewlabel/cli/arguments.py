"""The command line's grammar. It imports nothing heavy, so that `--help` answers at once."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from fewlabel.embedding.options import Device
from fewlabel.errors import FewLabelError
from fewlabel.exports.forms import EXPORT_FORMS
from fewlabel.methods.names import CONTENDERS, DETAILS, METHODS

_IMAGES = (
    "a folder of images, or their vectors as .npz or Parquet. A folder may be an s3:// address"
)
_RUN = "the run's folder, which keeps its labels and settings from one command to the next"


# `--help` leaves these to `--help-all`, since a first job needs none of them.
_SELDOM_NEEDED = {
    *("--class-level", "--file-column", "--label-column", "--start-over", "--random"),
    *("--backbone", "--exact", "--range", "--bands", "--weights", "--device", "--ray"),
    *("--no-adapt", "--rounds", "--trained-share", "--port", "--no-browser", "--images"),
    *("--splits", "--link", "--empty"),
}


class _ShortHelp(argparse.HelpFormatter):
    def add_usage(self, usage: Any, actions: Any, groups: Any, prefix: Any = None) -> None:
        needed = [action for action in actions if action.required]
        super().add_usage(usage, needed, [], prefix)

    def add_argument(self, action: argparse.Action) -> None:
        if _SELDOM_NEEDED.isdisjoint(action.option_strings):
            super().add_argument(action)


class _HelpAll(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        parser.formatter_class = argparse.HelpFormatter
        parser.print_help()
        parser.exit()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FewLabelError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"needs a whole number from 1, not {text!r}")
    return int(text)


def _add_out(parser: argparse.ArgumentParser, metavar: str, help: str) -> None:
    parser.add_argument("-o", "--out", type=Path, required=True, metavar=metavar, help=help)


def _add_images(parser: argparse.ArgumentParser, help: str = _IMAGES) -> None:
    parser.add_argument("images", type=Path, metavar="IMAGES", help=help)


def _add_labels(
    parser: argparse.ArgumentParser, *, optional: bool = False, tags: bool = True
) -> None:
    group = parser.add_argument_group("labels")
    group.add_argument(
        "--labels",
        type=Path,
        action="append",
        metavar="TABLE_OR_RUN",
        help="labels to add, any number of times: CSV, XLSX, JSON Lines, a Label Studio export, or "
        "another run. In a run that begins without, each subfolder of IMAGES is a class, and "
        "images outside them or in unlabelled/ have no label",
    )
    if optional:
        group.add_argument(
            "--no-labels",
            dest="class_folders",
            action="store_const",
            const=False,
            help="start with none: the subfolders are dates, sites or the like, and no classes",
        )
    if tags:
        group.add_argument(
            "--tags",
            action=argparse.BooleanOptionalAction,
            help='an image may have several labels: "cars; trees" in a cell, where a tag that is '
            "left out is absent, or a column per tag, with 1, 0 and a blank for unknown",
        )
    group.add_argument(
        "--class-level",
        type=_count,
        metavar="N",
        help="the depth of the subfolders that are classes: 2 for station/species/",
    )
    group.add_argument("--file-column", metavar="TITLE", help="the table's column of file names")
    group.add_argument("--label-column", metavar="TITLE", help="the table's column of labels")


def _add_words(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--classes",
        metavar="WORDS",
        help='the classes in words, which then need no labels: "fox,wild boar,empty=a forest with '
        'no animal". Needs the extra words; "" stops',
    )


def _add_detail(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--detail",
        choices=DETAILS,
        help="fine looks at patches too, for small subjects, and takes about four times as long "
        "(default: auto, which chooses from the images)",
    )


def _add_clearing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("dropping images unseen")
    group.add_argument("--clear", metavar="CLASS", help='the dull class, such as empty; "" stops')
    group.add_argument(
        "--max-missed",
        type=float,
        metavar="SHARE",
        help="the share of all other images that may be dropped with it (default: 0.05)",
    )


def _add_start_over(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--start-over",
        action="store_true",
        help="forget the labels and settings that RUN holds; its old journal is kept",
    )


def _add_embedding(parser: argparse.ArgumentParser, *, recipe: bool = True) -> None:
    group = parser.add_argument_group("embedding")
    if recipe:
        group.add_argument(
            "--backbone",
            metavar="NAME",
            help="a timm model, such as resnet50, with the extra torch (default: DINOv2-S)",
        )
        group.add_argument(
            "--exact",
            action=argparse.BooleanOptionalAction,
            help="compute in float32, with no 8- or 16-bit products",
        )
        group.add_argument(
            "--range",
            dest="value_range",
            type=float,
            nargs=2,
            metavar=("LOW", "HIGH"),
            help="the values shown as black and white in files of over 8 bits "
            "(default: each file's own)",
        )
        group.add_argument(
            "--bands",
            type=int,
            nargs=3,
            metavar=("R", "G", "B"),
            help="the bands of TIFF files to show, counted from 1",
        )
    group.add_argument(
        "--weights", type=Path, metavar="FILE", help="the backbone's weights, for working offline"
    )
    group.add_argument(
        "--device",
        choices=[device.value for device in Device],
        default="auto",
        help="where the network runs (default: a GPU if there is one)",
    )


def _add_cluster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ray",
        metavar="ADDRESS",
        help="work on this Ray cluster, whose machines see IMAGES, and for a pool in shards also "
        "RUN, at the same path",
    )


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fewlabel",
        description="Label a folder of images from a handful of examples per class.",
        epilog="New here? Run `fewlabel demo`. FEWLABEL_CACHE moves the cache of vectors.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        description = f"{purpose[0].upper()}{purpose[1:]}."
        own = commands.add_parser(
            name,
            help=purpose,
            description=description,
            allow_abbrev=False,
            formatter_class=_ShortHelp,
        )
        own.add_argument(
            "--help-all",
            action=_HelpAll,
            nargs=0,
            default=argparse.SUPPRESS,
            help="also show the options that are seldom needed",
        )
        return own

    demo = command("demo", "run the main job on an example folder")
    demo.add_argument(
        "-o",
        "--out",
        type=Path,
        default=Path("fewlabel-demo"),
        metavar="DIR",
        help="where the example and its results go (default: %(default)s)",
    )
    _add_embedding(demo, recipe=False)

    label = command("label", "label every image from a few labelled ones, and save a model")
    _add_images(label)
    _add_out(label, "RUN", _RUN)
    label.add_argument(
        "--method",
        choices=METHODS,
        help="how to learn (default: auto). cospace fine-tunes the network, which takes minutes",
    )
    label.add_argument(
        "--no-adapt",
        dest="adapt",
        action="store_false",
        default=None,
        help="run sthp or hp on the raw vectors, as published",
    )
    label.add_argument("--rounds", type=int, metavar="N", help="for cospace: at most (default: 5)")
    label.add_argument(
        "--trained-share",
        type=float,
        metavar="SHARE",
        help="for cospace: the share of the layers to train, up to 1 on a GPU (default: 0.16)",
    )
    _add_labels(label)
    _add_clearing(label)
    _add_words(label)
    _add_detail(label)
    _add_start_over(label)
    _add_embedding(label)
    _add_cluster(label)

    predict = command("predict", "label new images with a saved model")
    predict.add_argument("model", type=Path, metavar="MODEL", help="a run, or its model file")
    _add_images(predict)
    _add_out(predict, "RUN", "a new folder for the results")
    _add_embedding(predict, recipe=False)
    _add_cluster(predict)

    review = command("review", "label images on a local page that learns as you go")
    _add_images(review, "a folder of images, or Parquet files with their vectors")
    review.add_argument(
        "--images", dest="pictures", type=Path, metavar="DIR", help="the images, for Parquet files"
    )
    _add_out(review, "RUN", _RUN)
    review.add_argument("--port", type=int, default=0, help="default: any free one")
    review.add_argument("--no-browser", action="store_true", help="only print the address")
    _add_labels(review, optional=True)
    _add_clearing(review)
    _add_words(review)
    _add_detail(review)
    _add_start_over(review)
    _add_embedding(review)

    suggest = command("suggest", "list the images that are most worth labelling next")
    _add_images(suggest)
    _add_out(
        suggest, "FILE", "a table to fill in and give as --labels: .xlsx, with pictures, or .csv"
    )
    suggest.add_argument("-n", type=_count, default=30, help="how many (default: %(default)s)")
    purposes = suggest.add_mutually_exclusive_group()
    purposes.add_argument(
        "--for",
        dest="purpose",
        choices=("learn", "measure", "clear"),
        default="learn",
        help="to teach most (the default), to give the figures 95%% intervals, or to clear most. "
        "The last two note their draw in the run that --labels names",
    )
    purposes.add_argument(
        "--random",
        dest="purpose",
        action="store_const",
        const="random",
        help="draw a plain sample, which measures too, with wider intervals",
    )
    _add_labels(suggest, optional=True)
    _add_words(suggest)
    _add_detail(suggest)
    _add_embedding(suggest)
    _add_cluster(suggest)

    explain = command("explain", "say why images got their labels")
    explain.add_argument("run", type=Path, metavar="RUN", help="the --out of label or predict")
    explain.add_argument("file_names", nargs="+", metavar="NAME", help="as labels.csv has it")

    counts = command("counts", "count each class, corrected for the model's errors, with ranges")
    counts.add_argument("run", type=Path, metavar="RUN", help="the --out of label or predict")
    counts.add_argument(
        "--by",
        metavar="WHAT",
        help="top-folder (site in site/month/), folder, day, or the title of a column of yours",
    )
    counts.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="FILE.csv",
        help="the table, with the plot beside it as .svg (default: counts.csv in RUN)",
    )

    embed = command("embed", "write each image's vector to a file")
    _add_images(embed, "a folder of images")
    _add_out(embed, "FILE", "a .npz file, or a folder of shards that ends in .parquet")
    _add_embedding(embed)
    _add_cluster(embed)

    evaluate = command("evaluate", "find out, on labelled images, which method and how many labels")
    _add_images(evaluate)
    _add_out(evaluate, "DIR", "the folder for the table, the tests and the plot")
    evaluate.add_argument(
        "--methods",
        nargs="+",
        choices=CONTENDERS,
        metavar="NAME",
        help=f"of {', '.join(CONTENDERS)} (default: those before cospace)",
    )
    evaluate.add_argument(
        "--per-class",
        nargs="+",
        type=_count,
        metavar="N",
        help="labels to try (default: 2 6 12 24)",
    )
    evaluate.add_argument("--splits", type=_count, default=25, metavar="N", help="default: 25")
    _add_labels(evaluate, tags=False)
    _add_detail(evaluate)
    _add_embedding(evaluate)

    export = command(
        "export", "hand a run on: as class folders, a table, ONNX, or in another tool's format"
    )
    export.add_argument("run", type=Path, metavar="RUN", help="the --out of label or predict")
    export.add_argument("--to", choices=EXPORT_FORMS, required=True)
    _add_out(export, "PATH", "a new folder, or a file ending in .xlsx, .parquet, .json or .onnx")
    export.add_argument(
        "--min-confidence", type=float, default=0, metavar="P", help="leave out predictions below P"
    )
    export.add_argument(
        "--without-cleared", action="store_true", help="leave out what --clear has cleared"
    )
    export.add_argument("--link", action="store_true", help="link to the images; do not copy them")
    export.add_argument(
        "--empty", metavar="CLASS", help="for megadetector and camtrap-dp: the class with no animal"
    )
    export.add_argument("--images", type=Path, metavar="DIR", help="the images, if they have moved")
    export.add_argument("--weights", type=Path, metavar="FILE", help="the backbone, when offline")
    return parser
