"""Choosing what the report shows, within a size that does not grow with the pool."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewlabel.arrays import unit_rows
from fewlabel.files.atomic import replacing
from fewlabel.methods.prototypes.forest import Forest
from fewlabel.neighbours.bursts import mean_pair_distance
from fewlabel.neighbours.largevis import largevis
from fewlabel.progress import Progress
from fewlabel.report.pyramids import Branch, pyramid
from fewlabel.report.rendering import render
from fewlabel.report.wording import weakest_first
from fewlabel.runs.explanations import explain
from fewlabel.runs.result import Result

# 850 thumbnails take 6.8 MB at most. Their explanations, the map and the tables take under 3.
_MAX_THUMBNAILS, _MAX_SECTIONS, _MAX_LISTED, _MAX_GROUPS, _MAX_SKIPPED = 850, 30, 500, 6, 100
_PER_GALLERY, _PER_ROW, _PER_GROUP, _PYRAMID_WIDTHS = 16, 4, 8, (1, 3, 2)
_ROWS_PER_CLASS, _DOTS, _MAX_CAPTIONS = 400, 1500, 40
_MAP_SIZE, _MAP_MARGIN = np.array([1100, 560]), np.array([60, 24])


class Section(NamedTuple):
    position: int
    name: str
    typical: list[int]
    doubtful: list[int]
    pyramid: list[Branch]


def write_report(result: Result, path: Path, progress: Progress) -> None:
    progress.advance("Drawing the report")
    with ThreadPoolExecutor(1) as beside:  # the map's layout takes as long as all the rest
        drawn = beside.submit(_map, result, np.random.default_rng(0))
        contents = _contents(result, progress)
        dots, captions = drawn.result()
    page = render(
        "report.html", run=path.parent.resolve(), dots=dots, captions=captions, **contents
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _contents(result: Result, progress: Progress) -> dict[str, Any]:
    rng, columns = np.random.default_rng(0), {name: i for i, name in enumerate(result.classes)}
    decision, sizes = result.model.decision, result.membership.sum(axis=0)
    confidence = -result.novelty if decision.ranks_by_oddness else result.confidence
    listed = [(columns[name], name) for name in weakest_first(result.summary)[:_MAX_LISTED]]
    present = [(code, name) for code, name in listed if sizes[code]][:_MAX_SECTIONS]
    sections = [_section(result, code, name, rng) for code, name in present]

    own = np.zeros(len(confidence))
    for row in np.flatnonzero(result.flags == "suspect"):
        own[row] = decision.chance_of(result.labels[row], result.probabilities[row])[0]
    galleries = {}
    for flag, order in {"suspect": own, "novel": -result.novelty, "unsure": confidence}.items():
        if len(rows := np.flatnonzero(result.flags == flag)):
            galleries[flag] = rows[np.argsort(order[rows], kind="stable")[:_PER_GALLERY]].tolist()
    groups = [
        rng.permutation(np.flatnonzero(result.groups == number))[:_PER_GROUP].tolist()
        for number in range(min(result.groups.max() + 1, _MAX_GROUPS))
    ]

    shown = [row for rows in (*galleries.values(), *groups) for row in rows]
    for section in sections:
        shown += [*section.typical, *section.doubtful, *_rows_of(section.pyramid)]
    shown = list(dict.fromkeys(shown))
    why = dict(zip(shown, explain(result, shown, result.thumbnails), strict=True))
    examples = (example.row for one in why.values() for example, _ in one.pictured())
    names = [*result.file_names, *result.teachers.names]
    pictured = list(dict.fromkeys([*shown, *examples]))[:_MAX_THUMBNAILS]
    addresses = result.thumbnails.addresses([names[row] for row in pictured], progress)
    return {
        "title": result.images.resolve().name,
        "summary": result.summary,
        "example": names[shown[0] if shown else 0],
        "listed": listed,
        "sections": sections,
        "galleries": galleries,
        "groups": groups,
        "why": why,
        "probabilities": result.probabilities,
        "thumbnails": {row: one for row, one in zip(pictured, addresses, strict=True) if one},
        "skipped": sorted(result.skipped.items())[:_MAX_SKIPPED],
    }


def _section(result: Result, code: int, name: str, rng: np.random.Generator) -> Section:
    members, predicted = (
        np.flatnonzero(result.membership[:, code]),
        result.members(name, given=False),
    )
    is_ranked = result.model.decision.ranks_by_oddness
    confidence = -result.novelty if is_ranked else result.probabilities[:, code]
    by_confidence = predicted[np.argsort(confidence[predicted], kind="stable")]
    doubtful = by_confidence[: min(_PER_ROW, len(predicted) // 2)]
    typical = rng.permutation(by_confidence[len(predicted) // 2 :])[:_PER_ROW]

    rows = np.sort(rng.permutation(members)[:_ROWS_PER_CLASS])
    if result.forest:
        forest, positions, owner = result.forest, result.positions(rows), code
    else:  # other methods have no prototypes, so Algorithm 1 is run on the class as it came out
        # Focusing the rows again would take longer than all the rest of the report.
        seen = result.positions(rows) if result.model.focus else result.vectors_of(rows)
        positions, owner = unit_rows(seen), 0
        spread = max(mean_pair_distance(positions), 1e-6)
        forest = Forest.empty(np.array([4, 0.7 * spread, 0.5 * spread]), positions.shape[1])
        forest.renumber_classes(np.empty(0, int), 1)
        forest.learn(positions, np.arange(len(rows)), np.zeros(len(rows), int))
    branches = pyramid(forest, owner, rows, positions, _PYRAMID_WIDTHS)
    return Section(code, name, typical.tolist(), doubtful.tolist(), branches)


def _rows_of(branches: list[Branch]) -> Iterator[int]:
    for branch in branches:
        yield branch.row
        yield from _rows_of(branch.children)


def _map(result: Result, rng: np.random.Generator) -> tuple[list[tuple], list[tuple]]:
    """The dots, with given labels last so that they lie on top, and a caption per large class."""
    shuffled, is_given = rng.permutation(len(result.file_names)), result.is_given
    rows = np.union1d(shuffled[:_DOTS], shuffled[is_given[shuffled]][: _DOTS // 5])
    rows = rows[np.argsort(is_given[rows], kind="stable")]
    # An image with several tags takes the colour of its rarest, and one with none the likeliest's.
    rarity, codes = 1 / np.maximum(result.membership.sum(axis=0), 1), np.zeros(len(is_given), int)
    has_any = result.membership[rows].any(axis=1, keepdims=True)
    ranks = np.where(has_any, result.membership[rows] * rarity, result.probabilities[rows])
    codes[rows] = ranks.argmax(axis=1)
    layout = largevis(result.positions(rows), 2) if len(rows) > 2 else np.eye(2)[: len(rows)]
    layout = (layout - layout.min(axis=0)) / np.maximum(np.ptp(layout, axis=0), 1e-9)
    places = (_MAP_MARGIN + layout * (_MAP_SIZE - 2 * _MAP_MARGIN)).round().astype(int)
    dots = [
        (*place, codes[row], result.file_names[row], is_given[row], result.flags[row])
        for place, row in zip(places.tolist(), rows, strict=True)
    ]
    captions: list[tuple] = []
    counts = np.bincount(codes[rows])
    for code in np.argsort(-counts)[: min(np.count_nonzero(counts), _MAX_CAPTIONS)]:
        own = places[codes[rows] == code]
        x, y = own[abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        if all(abs(x - other[0]) > 90 or abs(y - other[1]) > 15 for other in captions):
            captions.append((x, y, result.classes[code]))
    return dots, captions
