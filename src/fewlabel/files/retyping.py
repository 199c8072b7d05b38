"""What a spreadsheet makes of text that it takes for a number, a date, a time or a truth value."""

import math
import re
from collections import Counter
from datetime import date, timedelta
from functools import lru_cache

from fewlabel.files.given import folded

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# A spreadsheet writes no leading or trailing zero, except in 1.00E+05 and 5.00%. pandas writes 3.0.
_NUMBER_AS_SAVED = re.compile(r"-?((0|[1-9]\d*)([.,]\d*[1-9]|\.0)?|[\d.,]+(E[+-]\d+| ?%))")
_MISSING_TO_PANDAS = {"NA", "N/A", "n/a", "#N/A", "None", "NULL", "null", "NaN", "nan"}
_DIGITS_SHOWN, _DIGITS_KEPT = 9, 15
# In English, German, French, Spanish, Italian, Portuguese and Dutch.
_TRUTHS = (
    {"true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"},
    {"false", "falsch", "faux", "falso", "onwaar"},
)
_MONTHS = [
    re.compile(f"({names})\\.?")
    for names in (
        *("jan|january|janv|jän|ene|gen", "feb|february|févr|fev", "mar|march|mrz|mär|mars|mrt"),
        *("apr|april|avr|abr", "may|mai|mag|mei", "jun|june|juin|giu", "jul|july|juil|lug"),
        *("aug|august|août|ago", "sep|sept|september|set", "oct|october|okt|ott|out"),
        *("nov|november", "dec|december|dez|déc|dic"),
    )
]
_DATE_PART = re.compile(r"\d+|[^\W\d]+")
_DATE = re.compile(r"\w+([-/. ]+\w+){0,2}\.?")
_MIDNIGHT = re.compile(r" 0?0:00(:00)?$")
_TIME = re.compile(r"(\d+):(\d+)(?::(\d+))?(?: ?([ap])m)?")
_DAY_ZERO, _SERIALS = date(1899, 12, 30), range(10_000, 60_000)


@lru_cache(maxsize=1 << 16)
def may_be_retyped(text: str, cell: str) -> bool:
    """Whether a spreadsheet that opened `text` may have saved it as the different `cell`."""
    if text == cell or not cell:
        return text != cell and text in _MISSING_TO_PANDAS
    if any({folded(text), folded(cell)} <= words for words in _TRUTHS):
        return cell.isupper() or cell.istitle()
    return _same_number(text, cell) or _same_date(text, cell) or _same_time(text, cell)


def _number(text: str) -> float | None:
    digits = text.removesuffix("%").strip()
    if accountants := re.fullmatch(r"\((.+)\)", digits):
        digits = f"-{accountants[1]}"
    if not NUMBER.fullmatch(digits):
        return None
    return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)


def _same_number(text: str, cell: str) -> bool:
    before, after = _number(text), _number(cell)
    if before is None or after is None or not _NUMBER_AS_SAVED.fullmatch(cell):
        return False
    if shortened := re.fullmatch(r"-?\d[.,]?(\d*)E([+-]\d+)", cell):
        return abs(before - after) <= float(f"0.51e{int(shortened[2]) - len(shortened[1])}")
    if before.is_integer():  # a long code loses its last digits, and only those
        return before == after or (
            len(text) > _DIGITS_KEPT
            and math.isclose(before, after, rel_tol=10 ** (1 - _DIGITS_KEPT))
        )
    return math.isclose(before, after, rel_tol=10**-_DIGITS_SHOWN)


def _date_parts(text: str) -> list[int]:
    """Its day, month and year within the century, in any order. Empty for what is no date."""
    text = _MIDNIGHT.sub("", folded(text))
    if not _DATE.fullmatch(text):
        return []
    parts = []
    for part in _DATE_PART.findall(text):
        months = [number for number, names in enumerate(_MONTHS, 1) if names.fullmatch(part)]
        if not months and not (part.isdecimal() and len(part) in (1, 2, 4)):
            return []
        parts.append(months[0] if months else int(part) % 100)
    return parts if len(parts) in (2, 3) else []


def _same_date(text: str, cell: str) -> bool:
    before, after = _date_parts(text), _date_parts(cell)
    if len(cell) == 5 and cell.isdecimal() and int(cell) in _SERIALS:
        day = _DAY_ZERO + timedelta(int(cell))
        after = [day.day, day.month, day.year % 100]
    elif len(after) == 2 and not re.search(r"[^\W\d]", cell):
        return False  # a date is saved with its year or its month's name, never as 4-3
    if len(before) == 3 and len(after) == 2:  # shown without its year, or without its day
        before, after = after, before
    return bool(before) and not Counter(before) - Counter(after)


def _seconds(text: str) -> int | None:
    if not (found := _TIME.fullmatch(folded(text))):
        return None
    hours, minutes, seconds, half = found.groups()
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    return 3600 * hour + 60 * int(minutes) + int(seconds or 0)


def _same_time(text: str, cell: str) -> bool:
    return _seconds(text) is not None and _seconds(text) == _seconds(cell)
