"""What the page may change. A request says what the person saw, and is refused if that is past."""

from typing import Annotated, Any

from pydantic import Field

from fewlabel.errors import FewLabelError, counted
from fewlabel.files.given import Picked
from fewlabel.review.session import Session
from fewlabel.runs.holdings import Holdings
from fewlabel.runs.journal import Event


class Answering:
    """An edit returns the number of its event, for `undo`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def label(
        self,
        images: Annotated[list[int], Field(min_length=1)],
        label: str,
        *,
        was: list[str | None] | None = None,
        epoch: int | None = None,
        picked: Picked | None = None,
        set_aside: list[int] | None = None,
        of: list[str] | None = None,
    ) -> int:
        """`was` holds the labels that were on screen, and `epoch` dates the classes that were.

        With tags, `label` speaks only `of` some.
        """
        session = self._session
        names = [session.name_of(image) for image in images]
        passed = [session.name_of(image) for image in set_aside or ()]

        def answer(held: Holdings) -> int:
            self._require_classes_as_seen(epoch)
            for name, seen in zip(names, was or [None] * len(names), strict=True):
                now, tags = session.given.labels.get(name, ""), of or session.classes
                if held.ledger.scheme.has_changed(now, seen=seen or "", said=label, of=tags):
                    became = f'was labelled "{now}"' if now else "lost its label"
                    raise FewLabelError(
                        f"{name} {became} meanwhile, in another tab or in the table. That stands. "
                        "To change it, find it under Browse."
                    )
            return held.answer(names, label, picked, passed, of)

        return session.change(answer)

    def skip(self, images: list[int]) -> int:
        names = [self._session.name_of(image) for image in images]
        return self._session.change(lambda held: held.ledger.skip(names))

    def rename(self, old: str, new: str, epoch: int | None = None) -> int:
        def rename(held: Holdings) -> int:
            self._require_classes_as_seen(epoch)
            return held.ledger.rename(old, new)

        return self._session.change(rename)

    def delete(self, label: str, epoch: int | None = None) -> int:
        def delete(held: Holdings) -> int:
            self._require_classes_as_seen(epoch)
            return held.ledger.delete_class(label)

        return self._session.change(delete)

    def undo(self, event: int | None = None) -> dict[str, Any]:
        """What was undone in words, and the image or the class that it gives back."""
        if not (undone := self._session.change(lambda held: held.ledger.undo(event))):
            return {"words": None}
        answers, rows = undone.get("answers", []), self._session.source.rows
        names = [answer["name"] for answer in answers] or undone.get("skips", [])
        reply = {"words": _in_words(undone), "label": next(iter(undone.get("rename", ())), None)}
        if len(names) == 1 and names[0] in rows and "deleted" not in undone:
            picked = answers[0].get("picked") if answers else None
            reply["item"] = {"image": rows[names[0]], "name": names[0], "picked": picked}
        return reply | ({"label": undone["deleted"]} if "deleted" in undone else {})

    def set_goal(self, label: str, max_missed: float | None) -> None:
        run = self._session.run

        def remember(_: Holdings) -> None:
            run.settings = run.settings.changed({"clear": label, "max_missed": max_missed})
            run.remember()

        self._session.change(remember)

    def _require_classes_as_seen(self, epoch: int | None) -> None:
        if epoch not in (None, self._session.epoch):
            raise FewLabelError("A class was renamed or merged meanwhile. Look again.")


def _in_words(event: Event) -> str:
    for old, new in event.get("rename", {}).items():
        return f'renaming "{old}" to "{new}"'
    if "deleted" in event:
        return f'deleting "{event["deleted"]}"'
    answers = event.get("answers", [])
    names = [answer["name"] for answer in answers] or event.get("skips") or [event.get("skip", "")]
    what = names[0] if len(names) == 1 else counted(len(names), "image")
    if labels := [answer["label"] for answer in answers if "label" in answer]:
        return f'{what} as "{labels[0]}"'
    return f"keeping the label of {what}" if answers else f"setting {what} aside"
