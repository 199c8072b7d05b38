"""Where and when each image was taken, as far as the user's columns and EXIF say."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo
from posixpath import dirname
from zoneinfo import ZoneInfo

from fewlabel.errors import FewLabelError, counted, some_of
from fewlabel.exports.own_columns import agreed, cell, stated
from fewlabel.exports.stored_run import Labelled, StoredRun
from fewlabel.files.capture import capture_time
from fewlabel.threads import threaded_map

_DEGREES = {"latitude": 90, "longitude": 180}
_PERIOD = ("deploymentStart", "deploymentEnd")


class Deployments:
    """One row may state a fact for all: a deployment for its folder, and the rest for that."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._in_folder = stated(run.all_rows, "deploymentID", lambda row: dirname(row.name))
        self._zones = self._per_deployment("timeZone")

    def of(self, row: Labelled) -> str:
        """Empty where it is not known."""
        in_folder = self._in_folder.get(dirname(row.name), [])
        return cell(row, "deploymentID") or (in_folder[0] if len(in_folder) == 1 else "")

    def _per_deployment(self, fact: str) -> dict[str, str]:
        return agreed(filter(self.of, self._run.all_rows), fact, self.of)

    def timed_rows(self) -> list[tuple[Labelled, datetime]]:
        """Every image needs a deployment and a zone. A few with no time at all are left out."""
        rows = self._run.rows
        times = zip(rows, threaded_map(self._time_of, rows), strict=True)
        timed = [(row, time) for row, time in times if time]
        untimed = sorted({row.name for row in rows} - {row.name for row, _ in timed})
        lacking = {
            "deploymentID, once per folder": [row.name for row in rows if not self.of(row)],
            "timestamp, such as 2026-05-01 21:30:00": [] if timed else untimed,
            "timeZone of the camera's clock, such as +01:00, once per deployment": [
                row.name for row, time in timed if time.tzinfo is None
            ],
        }
        if needs := [f"{what} (for {some_of(n, 1)})" for what, n in lacking.items() if n]:
            raise FewLabelError(
                "Camtrap DP needs facts that neither the run nor the files hold. Add them as "
                f"columns to the run's labels.csv: {'; '.join(needs)}."
            )
        if untimed:
            self._run.progress.note(
                f"Left out {counted(len(untimed), 'file')} with no capture time "
                f"({some_of(untimed)}). Give each a timestamp in labels.csv."
            )
        return timed

    def _time_of(self, row: Labelled) -> datetime | None:
        """The user's comes first, since it may correct a camera's clock."""
        own = cell(row, "timestamp")
        time = _time(own, row.name) if own else capture_time(self._run.images / row.name)
        return time and self._zoned(time, self.of(row))

    def _zoned(self, time: datetime, deployment: str) -> datetime:
        if time.tzinfo or deployment not in self._zones:
            return time
        return time.replace(tzinfo=_zone(self._zones[deployment], deployment))

    def table(self, names: list[str]) -> list[dict[str, str]]:
        """The required cells of each deployment, or no rows where any is missing."""
        facts = {fact: self._per_deployment(fact) for fact in (*_DEGREES, *_PERIOD)}
        rows = [{"deploymentID": name} for name in names]
        needs = []
        for fact, known in facts.items():
            if lacking := [name for name in names if name not in known]:
                needs.append(f"{fact} (for {some_of(lacking, 1)})")
                continue
            read = _degrees if fact in _DEGREES else self._moment
            for name, row in zip(names, rows, strict=True):
                row[fact] = read(known[name], fact, name)
        if needs:
            self._run.progress.note(
                "Wrote no deployments.csv. Use your own, or add these columns to labels.csv, "
                f"filled in once per deployment: {', '.join(needs)}."
            )
        return [] if needs else rows

    def _moment(self, text: str, fact: str, deployment: str) -> str:
        if (time := self._zoned(_time(text, deployment), deployment)).tzinfo is None:
            raise FewLabelError(
                f'The {fact} of "{deployment}" has no zone. Give it a timeZone in labels.csv.'
            )
        return time.isoformat(timespec="seconds")


def _time(text: str, owner: str) -> datetime:
    """Other orders of day and month would be a guess, and so would midnight for a bare date."""
    if found := re.fullmatch(r"(\d{4})[-:/](\d\d)[-:/](\d\d)[T ](\d\d:\d\d.*)", text):
        with suppress(ValueError):
            return datetime.fromisoformat("{}-{}-{}T{}".format(*found.groups()))
    raise FewLabelError(f'"{owner}" has the time "{text}". Write it as 2026-05-01 21:30:00.')


def _zone(text: str, deployment: str) -> tzinfo | None:
    try:
        # A spreadsheet turns +01:00 into a formula and +1 into 1, so UTC+1 and 1 are read too.
        if found := re.fullmatch(r"(?:UTC|GMT)? ?([+-]?)(\d\d?)(?::?(\d\d))?", text):
            sign, hours, minutes = found.groups()
            return datetime.strptime(f"{sign or '+'}{hours:0>2}{minutes or '00'}", "%z").tzinfo
        return ZoneInfo("UTC" if text == "Z" else text)
    except KeyError, ValueError, OSError:
        raise FewLabelError(
            f'"{deployment}" has the timeZone "{text}", which is not known. Write it as UTC+01:00.'
        ) from None


def _degrees(text: str, fact: str, deployment: str) -> str:
    limit, number = _DEGREES[fact], text.replace(",", ".")
    if not re.fullmatch(r"[+-]?\d+(\.\d+)?", number) or abs(float(number)) > limit:
        raise FewLabelError(
            f'"{deployment}" has the {fact} "{text}". Give decimal degrees, from -{limit} to '
            f"{limit}."
        )
    return number
