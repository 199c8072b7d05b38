"""Facts that only the user knows, from the columns that they keep beside their labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from fewlabel.errors import FewLabelError, some_of
from fewlabel.exports.stored_run import Labelled
from fewlabel.files.other_tools import plain

# Camtrap DP's name for each, and what other tables call it, without case or punctuation.
_OTHER_TITLES = {
    "deploymentID": ("deployment",),
    "latitude": ("lat", "decimallatitude"),
    "longitude": ("lon", "lng", "long", "decimallongitude"),
    "timestamp": ("datetime",),
    "timeZone": ("utcoffset",),
}


def cell(row: Labelled, fact: str) -> str:
    filled = {plain(title): text.strip() for title, text in row.own_cells.items() if text.strip()}
    titles = (plain(fact), *_OTHER_TITLES.get(fact, ()))
    return next((filled[title] for title in titles if title in filled), "")


def stated(
    rows: Iterable[Labelled], fact: str, group_of: Callable[[Labelled], str]
) -> dict[str, list[str]]:
    """Per group of images, the different texts that its rows hold."""
    found = defaultdict[str, set[str]](set)
    for row in rows:
        if text := cell(row, fact):
            found[group_of(row)].add(text)
    return {group: sorted(texts) for group, texts in found.items()}


def agreed(
    rows: Iterable[Labelled], fact: str, group_of: Callable[[Labelled], str]
) -> dict[str, str]:
    """A fact of a whole group, such as a camera's place, which one of its rows may state."""
    found = stated(rows, fact, group_of)
    for group, texts in found.items():
        if len(texts) > 1:
            raise FewLabelError(
                f'"{group}" has more than one {fact}: {some_of(texts)}. Keep one in labels.csv.'
            )
    return {group: texts[0] for group, texts in found.items()}


def of_classes(rows: Iterable[Labelled], fact: str) -> dict[str, str]:
    """From given labels only: a cell beside a prediction stays when the prediction changes."""
    alone = (row.parts[0] for row in rows if len(row.parts) == 1)
    return agreed((row for row in alone if row.is_given), fact, lambda row: row.label)
