"""What the page shows: its state, lists of images, and what is known of one."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt

from fewlabel.arrays import IntArray
from fewlabel.files.given import folded
from fewlabel.inference.classifier import Flag
from fewlabel.report import advice, wording
from fewlabel.review.background import Background
from fewlabel.review.quick_fit import QUEUE_LENGTH, QuickFit
from fewlabel.review.session import Session

_MAX_SHOWN, _N_EXAMPLES, _BURST_LOOKED_AT, _MAX_BURST = 200, 4, 40, 9
_OF_A_CLASS = ("sure", "doubtful")

ListName = Literal[
    "all", "phrase", "like", "given", "suspect", "incomplete", "set aside", "cleared",
    "group", "unsure", "novel", "sure", "doubtful",
]  # fmt: skip


class Showing:
    def __init__(self, session: Session, background: Background) -> None:
        self._session, self._background = session, background
        self._folded_names: list[str] = []

    def state(self) -> dict[str, Any]:
        session, background = self._session, self._background
        with session.lock:
            session.take_in_edits()
            names, quick_fit, settings = session.source.names, self._quick_fit, session.run.settings
            scheme, counts = session.given.scheme, Counter[str]()
            for label, n in Counter(session.given.labels.values()).items():
                counts.update(dict.fromkeys(scheme.classes_in(label), n))
            places, set_aside = session.preferences.places, session.source.set_aside
            at_random = (
                image
                for image in map(int, background.random_order)
                if session.is_open[image] and not session.is_set_aside[image]
                if image not in background.unreadable and names[image] not in set_aside
            )
            return {
                "title": session.source.path.resolve().name,
                "is_sharded": session.source.is_sharded,
                "n_in_pool": session.source.n_images,
                "has_tags": scheme.has_tags,
                "n_images": len(names),
                "n_embedded": min(background.n_embedded, len(names) - (not background.complete)),
                "n_labelled": len(session.given.labels),
                "n_suspect": len(self._suspects()),
                "version": session.version,
                "epoch": session.epoch,
                "learned": quick_fit.version,
                "judged": background.judged_version,
                "learning": background.is_learning,
                "can_draw": bool(background.complete and background.current),
                "problem": background.problem,
                "classes": [
                    {
                        "name": name,
                        "place": places[name],
                        "given": counts[name],
                        "predicted": quick_fit.predicted_counts.get(name, 0),
                    }
                    for name in sorted(session.classes, key=places.__getitem__)
                ],
                "groups": np.bincount(quick_fit.groups + 1)[1:].tolist(),
                "goal": {"label": session.run.class_to_clear(), "max_missed": settings.max_missed},
                "figures": self._figures(),
                "suggested": [
                    self.describe(image)
                    for image in background.quick_fit.suggested
                    if session.is_open[image] and not session.is_drawn[image]
                    if not session.is_set_aside[image] or quick_fit.version == session.version
                ],
                "random": [
                    {"image": image, "name": names[image]}
                    for image in islice(at_random, 0 if quick_fit.suggested else QUEUE_LENGTH)
                ],
            }

    def describe(self, image: int, of: str | None = None) -> dict[str, Any]:
        session, guess = self._session, self._quick_fit.guess(image, of)
        name, scheme = session.source.names[image], session.given.scheme
        label = scheme.among(session.given.labels.get(name, ""), session.classes)
        known: dict[str, Any] = {"image": image, "name": name, "label": label or None}
        if session.is_drawn[image]:
            return known | {"picked": session.held.ledger.asked.get(name)}
        guessed = scheme.classes_in(guess.get("guess", ""))
        if not all(one in session.classes for one in guessed):
            guess, guessed = {}, []
        if scheme.has_tags:
            left_open = self._quick_fit.decision.left_open(label) if label else guessed
            known["tags"] = [*scheme.classes_in(label), *(t for t in guessed if t in left_open)]
        return known | guess

    def members(
        self,
        view: ListName,
        n: NonNegativeInt,
        key: str | int | None = None,
        text: str = "",
        skip: Sequence[int] = (),
        first: Sequence[int] = (),
    ) -> dict[str, Any]:
        """`n` of a list. `skip` were on earlier pages, and `first` on this one before."""
        # The word model must not hold the lock.
        found = self._background.found(text) if view == "phrase" else None
        with self._session.lock:
            images = self._listed(view, key) if found is None else found
            if found is None and (words := folded(text).split()):
                if not self._folded_names:
                    self._folded_names = list(map(folded, self._session.source.names))
                names = self._folded_names
                images = images[[all(w in names[i] for w in words) for i in images.tolist()]]
            rest = images[~np.isin(images, skip)]
            rest = rest[np.argsort(~np.isin(rest, first), kind="stable")]
            shown = rest[: min(n, _MAX_SHOWN)].tolist()
            return {
                "total": len(images),
                "has_more": len(rest) > len(shown),
                "epoch": self._session.epoch,
                "images": [
                    self.describe(image, str(key) if view in _OF_A_CLASS else None)
                    for image in shown
                ],
            }

    def beside(self, image: int, label: str | None) -> dict[str, Any]:
        """The nearest given examples of `label`, and the unlabelled frames of the image's burst."""
        session, so_far = self._session, self._background.so_far
        if so_far is None or (row := so_far.row_of(image)) is None:
            return {"examples": [], "burst": []}
        others = np.delete(np.arange(len(so_far.images)), row)
        close = so_far.nearest(row, others)[:_BURST_LOOKED_AT]
        if (events := so_far.pool.events) is not None:
            close = np.r_[
                others[events[others] == events[row]], close[events[close] != events[row]]
            ]
        bursts = so_far.pool.bursts_among(np.r_[row, close])
        mates = np.sort(so_far.images[close[bursts[1:] == bursts[0]][:_MAX_BURST]])
        with session.lock:
            given = others[np.isin(so_far.images[others], self._given_as(label))]
            examples = so_far.images[so_far.nearest(row, given)[:_N_EXAMPLES]]
            return {
                "examples": [self.describe(one) for one in examples.tolist()],
                "burst": [
                    self.describe(one)
                    for one in mates[(session.is_open & ~session.is_drawn)[mates]].tolist()
                ],
            }

    def why(self, image: int) -> dict[str, Any]:
        session, judged = self._session, self._background.current
        if judged is None or judged.row_of(image) is None:
            return {"sentences": ["The model has not come to this image yet."], "examples": []}
        why, rows = judged.result.explain(session.name_of(image)), session.source.rows
        late = ["The latest answers are not in this yet."] * (judged.version != session.version)
        return {
            "sentences": why.sentences() + late,
            "rival": why.rival,
            "examples": [
                {"image": rows[one.file_name], "name": one.file_name, "label": caption}
                for one, caption in why.pictured()
                if one.file_name in rows
            ],
        }

    @property
    def _quick_fit(self) -> QuickFit:
        """No guess at all is better than one whose class has since been merged or split."""
        quick_fit = self._background.quick_fit
        return quick_fit if quick_fit.epoch == self._session.epoch else QuickFit()

    def _figures(self) -> dict[str, Any] | None:
        if not (judged := self._background.current):
            return None
        summary = judged.result.summary
        return {
            "accuracy": summary["accuracy"],
            "accuracy_text": wording.share_range(summary["accuracy"]),
            "basis": wording.basis_sentence(summary),
            "audit": advice.audit_progress(summary),
            "clearing": advice.clearing_progress(summary),
        }

    def _given_as(self, label: str | None) -> IntArray:
        classes_in = self._session.given.scheme.classes_in
        wanted = {*classes_in(label or "")}
        return self._labelled(lambda own: bool(wanted) and wanted <= {*classes_in(own)})

    def _labelled(self, passes: Callable[[str], object]) -> IntArray:
        rows, labels = self._session.source.rows, self._session.given.labels
        passing = set(filter(passes, {*labels.values()}))
        return np.array([rows[n] for n, c in labels.items() if c in passing and n in rows], int)

    def _suspects(self) -> IntArray:
        session, judged = self._session, self._background.current
        if judged is None:
            return np.empty(0, int)
        result, given = judged.result, session.given
        rows = [
            row
            for row in np.flatnonzero(result.flags == Flag.SUSPECT.value)
            if given.labels.get(name := result.file_names[row]) == result.labels[row]
            if name not in given.confirmed
        ]
        return judged.images[rows]

    def _listed(self, view: ListName, key: Any) -> IntArray:
        session, quick_fit, so_far = self._session, self._quick_fit, self._background.so_far
        is_open, confidence = session.is_open, None
        rows: IntArray
        match view:
            case "all":
                return np.delete(np.arange(len(session.is_open)), [*self._background.unreadable])
            case "given":
                images = self._given_as(key)[::-1]
                return images[np.argsort(~np.isin(images, self._suspects()), kind="stable")]
            case "suspect":
                return self._suspects()
            case "incomplete":
                return self._labelled(quick_fit.decision.left_open)
            case "set aside":
                return np.flatnonzero(session.is_set_aside & session.is_open)
            case "like":
                if so_far is None or (row := so_far.row_of(int(key))) is None:
                    return np.empty(0, int)
                return so_far.images[so_far.nearest(row, np.arange(len(so_far.images)))]
            case "cleared":
                judged = self._background.current
                images = judged.images[judged.result.cleared] if judged else np.empty(0, int)
                return images[session.is_open[images]]
            case "group":
                rows = np.flatnonzero(quick_fit.groups == int(key))
            case "unsure" | "novel":
                rows = np.flatnonzero(quick_fit.flags == view)
            case _:
                rows, confidence = quick_fit.members(key)
                is_open = is_open.copy()
                is_open[self._labelled(lambda own: key in quick_fit.decision.left_open(own))] = True
        confidence = quick_fit.confidence[rows] if confidence is None else confidence
        doubt = -confidence if view == "sure" else confidence
        images = quick_fit.images[rows[np.argsort(doubt, kind="stable")]]
        images = images[is_open[images] & ~session.is_drawn[images]]
        if view in ("sure", "group"):  # these are accepted in bulk
            return images[~session.is_set_aside[images]]
        return images[np.argsort(session.is_set_aside[images], kind="stable")]
