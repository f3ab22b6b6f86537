"""Dates and times as people and programs write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import NamedTuple

from nyc_flows.read.inference.kinds import DAY_FIRST, EITHER_ORDER, MONTH_FIRST, ZONED

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, None)}

_PARTS = re.compile(r"(.{6,30}?)(?:(?:T|,? +)(\d\d?:\d\d.{0,30}))?")
_DAYS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[A-Za-z]{3})\2(?P<day>\d\d?)",
        r"(?P<year>\d{4}) (?P<month>[A-Za-z]{3,9}) (?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.?[- /](?P<month>[A-Za-z]{3,9})\.?,?[- /](?P<year>\d{4})",
        r"(?P<month>[A-Za-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", re.ASCII)
_COMPACT = re.compile(r"\d{8}(?:T\d{6}Z?)?", re.ASCII)
_CLOCK = re.compile(
    r"(\d\d?)(:\d\d(?::\d\d(?:\.\d{1,6})?)?)0* ?(?:([AP])M)? ?(?:(Z|UTC|GMT)|([-+]\d\d(?::?\d\d)?))?",
    re.ASCII | re.IGNORECASE,
)


class ParsedTime(NamedTuple):
    """A date or a timestamp, under each order of day and month."""

    kinds: tuple[str, ...]
    value: datetime
    """In UTC if the text has a zone. With the month first if it could be either."""
    day_first: datetime


class _ParsedDay(NamedTuple):
    month_first: date
    day_first: date
    order: tuple[str, ...] = ()
    """What the text shows about the order of day and month."""


def read_time(text: str, formats: tuple[str, ...]) -> ParsedTime | None:
    """Reads a date or a timestamp. `formats` are tried first, and settle the order of day and month for the rest."""
    for format_ in formats:
        with suppress(ValueError, OverflowError):
            value = datetime.strptime(text, format_)
            return _moment(value, value, has_clock=bool(re.search("%[HITX]", format_)))
    parts = _PARTS.fullmatch(text)
    if not parts:
        return None
    day, clock = _read_day(parts[1], formats), _read_clock(parts[2] or "0:00")
    if day is None or clock is None:
        return None
    month_first, day_first = datetime.combine(day.month_first, clock), datetime.combine(day.day_first, clock)
    try:
        return _moment(month_first, day_first, has_clock=bool(parts[2]), order=day.order)
    except OverflowError:
        return None


def read_compact_time(text: str) -> ParsedTime | None:
    """Reads 20090101 or 20090101T120000. Only a declared type shows that the first is not a number."""
    if not _COMPACT.fullmatch(text):
        return None
    try:
        value = datetime.fromisoformat(text)
    except ValueError:
        return None
    return _moment(value, value, has_clock="T" in text)


def puts_day_first(format_: str) -> bool:
    """Whether a strftime format has the day before the month."""
    return bool(re.search("%d.*%m", format_))


def _moment(value: datetime, day_first: datetime, has_clock: bool, order: tuple[str, ...] = ()) -> ParsedTime:
    if value.tzinfo is None:
        return ParsedTime(("TIMESTAMP" if has_clock else "DATE", *order), value, day_first)
    return ParsedTime((ZONED, *order), *(moment.astimezone(UTC).replace(tzinfo=None) for moment in (value, day_first)))


@lru_cache(maxsize=1 << 14)
def _read_day(text: str, formats: tuple[str, ...]) -> _ParsedDay | None:
    for format_ in formats:
        with suppress(ValueError):
            day = datetime.strptime(text, format_).date()
            return _ParsedDay(day, day)
    if found := _YEAR_LAST.fullmatch(text):
        return _read_year_last(int(found[1]), int(found[3]), int(found[4]), formats)
    for pattern in _DAYS:
        if found := pattern.fullmatch(text):
            month = int(found["month"]) if found["month"].isdigit() else _MONTH_NUMBERS.get(found["month"].lower(), 0)
            valid = _date(int(found["year"]), month, int(found["day"]))
            return _ParsedDay(valid, valid) if valid else None
    return None


def _read_year_last(first: int, second: int, year: int, formats: tuple[str, ...]) -> _ParsedDay | None:
    month_first, day_first = _date(year, first, second), _date(year, second, first)
    if ordered := [format_ for format_ in formats if re.search("%[dm].*%[dm].*%[Yy]", format_)]:
        day = day_first if puts_day_first(ordered[0]) else month_first
        return _ParsedDay(day, day) if day else None
    if month_first and day_first:
        return _ParsedDay(month_first, day_first, () if first == second else (EITHER_ORDER,))
    if month_first:
        return _ParsedDay(month_first, month_first, (MONTH_FIRST,))
    return _ParsedDay(day_first, day_first, (DAY_FIRST,)) if day_first else None


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


@lru_cache(maxsize=1 << 17)
def _read_clock(text: str) -> time | None:
    found = _CLOCK.fullmatch(text)
    if not found:
        return None
    hour, rest, half, utc, offset = int(found[1]), *found.groups()[1:]
    if half:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if half in "Pp" else 0)
    try:
        return time.fromisoformat(f"{hour:02}{rest}{'Z' if utc else offset or ''}")
    except ValueError:
        return None
