"""What other programs' tables call things, and which of their cells hold no person's label."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

# Titles are in order of preference, and without case or punctuation.
FILE_TITLES = (
    *("filename", "filepath", "imagepath", "file", "image", "imagename", "imagefile", "path"),
    *("relativepath", "img", "photo", "picture", "imgfilename", "imageurl", "url", "imageid"),
    "fname",
)
FOLDER_TITLES = ("relativepath", "path", "subfolder", "folder", "directory", "dir")
LABEL_TITLES = (
    *("label", "labels", "class", "classname", "category", "choice", "species"),
    *("objectannotationcategory", "fileattributes"),  # EcoTaxa and VIA
)
LAST_LABEL_TITLES = ("commonname", "scientificname")
"""They serve where a table has none of the others, and never compete with those."""
TAG_TITLES = ("tags", "tag", "keywords")
CLASS_LISTS = ("synsets.txt", "classes.txt", "labels.txt", "obj.names")

_BY_MACHINE = {
    *("predicted", "prediction", "dubious", "machine", "model", "computervision", "ai", "auto"),
    *("automatic", "automated", "suggested", "pseudo", "pseudolabel", "unverified", "unvalidated"),
}
_NO = {"false", "no", "0", "n"}
NOT_A_PERSONS: dict[str, set[str]] = {
    # EcoTaxa, Wildlife Insights and Camtrap DP, and then titles that many tools use.
    **dict.fromkeys(
        ("objectannotationstatus", "identifiedby", "classificationmethod"), _BY_MACHINE
    ),
    **dict.fromkeys(("status", "annotationstatus", "labelsource", "annotator"), _BY_MACHINE),
    **dict.fromkeys(("classifiedby", "labelledby", "labeledby", "origin"), _BY_MACHINE),
    **dict.fromkeys(("validated", "verified", "humanverified", "confirmed"), _NO),
}
"""By a column's title: the cells which say that no person stands behind the row's label."""

NO_LABEL_NAMES = {"unlabelled", "unlabeled", "nolabel", "nolabels", "notlabelled", "notlabeled"}
MAY_MEAN_NO_LABEL = {"na", "n/a", "nan", "<na>", "none", "null", "-1", "?", "-", "todo"}
_ERROR_VALUE = re.compile(r"#(N/[AD]|NV|N/B|[^\W\d_][\w/]*[!?])|Err:5\d\d")
_COLUMN_TYPE = re.compile(r"\[[tf]\]")


def plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


def is_error_value(cell: str) -> bool:
    """Such as #N/A, which a spreadsheet's look-up leaves where it finds nothing."""
    return bool(_ERROR_VALUE.fullmatch(cell)) and cell == cell.upper().replace("ERR", "Err")


def is_row_of_types(cells: list[str]) -> bool:
    """EcoTaxa's second header."""
    return all(_COLUMN_TYPE.fullmatch(cell.strip()) for cell in cells)


def without_bare_na(text: str, delimiter: str) -> str:
    """R quotes all text, and writes what is missing as NA with no quotation marks."""
    if not re.match(rf'(?:"[^"\n]*"{re.escape(delimiter)})+"[^"\n]*"\r?\n', text):
        return text
    edge = re.escape(delimiter) + r"\r\n"
    return re.sub(rf'("[^"]*")|(?<![^{edge}])NA(?![^{edge}])', lambda found: found[1] or "", text)


def structure_in(cell: str) -> Any:
    """The list or mapping that a cell spells as JSON or as Python does, or else None."""
    if cell[:1] + cell[-1:] in ("{}", "[]") and cell[1] in "\"'}] ":
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, RecursionError):
                return parse(cell)
    return None


def labels_in(value: Any) -> list[str]:
    """A list's entries, the ticked boxes of a mapping, or the labels under all its keys."""
    if isinstance(value, dict):
        parts = ([key] if part is True else labels_in(part) for key, part in value.items())
        return [label for part in parts for label in part]
    if isinstance(value, list):
        return [label for part in value for label in labels_in(part)]
    return [] if value is None or value is False or value == "" else [str(value)]
