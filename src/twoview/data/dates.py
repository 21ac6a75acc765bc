"""Dates as people type them, as seconds since 1970."""

import contextlib
import re
from datetime import UTC, datetime

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from twoview.errors import InputError

Moments = tuple[NDArray[np.float64], bool | None]  # Seconds, and whether the day came first
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
_DATE = re.compile(
    rf"(?:[a-z]+,? )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{{4}}|\d\d)"
    rf"|\d\d?(?:st|nd|rd|th)?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})"
    r"(?:[t ,]+\d\d?:[\d:.]+ ?(?:[ap]m)? ?(?:z|utc|[+-][\d:]+)?)?",
    re.IGNORECASE,
)


def looks_like_one(text: str) -> bool:
    return bool(_DATE.fullmatch(text.strip()))


def _day_first(texts: list[str], name: str, known: bool | None) -> bool | None:
    found = [match for text in texts if (match := _YEAR_LAST.match(text.strip()))]
    day_leads = next((match[0] for match in found if int(match[1]) > 12), None)
    month_leads = next((match[0] for match in found if int(match[3]) > 12), None)
    if day_leads and month_leads:
        raise InputError(
            f"Column {name!r} has {day_leads!r} and {month_leads!r}: write dates as 2024-02-01."
        )
    if day_leads or month_leads or any(match[2] == "." for match in found):
        return not month_leads
    unclear = next((match[0] for match in found if int(match[1]) != int(match[3])), None)
    if unclear and known is None:
        raise InputError(
            f"In column {name!r}, {unclear!r} may start with the day or the month: "
            "write dates as 2024-02-01."
        )
    return known


def _seconds(text: str, day_first: bool | None) -> float:
    if looks_like_one(text):
        with contextlib.suppress(ValueError, OverflowError):
            if text[4:5] == text[7:8] == "-" and text[-1] not in "mMC":
                moment = datetime.fromisoformat(text)  # Many times faster than the general parser
            else:
                moment = parser.parse(text, dayfirst=bool(day_first and _YEAR_LAST.match(text)))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.nan


def parse(texts: list[str], name: str, day_first: bool | None) -> Moments:
    """NaN where a text is no date. `day_first` settles only what the texts leave open."""
    day_first = _day_first(texts, name, day_first)
    return np.array([_seconds(text.strip(), day_first) for text in texts]), day_first
