"""The calendar periods that can name a table's slices, and the SQL that tells which one a time is in.

A period has a label: 2016-01 for a month, 2016-Q1 for a quarter, 2016 for a year, and the date of its Monday for a
week. All times are taken in UTC.
"""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal

Unit = Literal["week", "month", "quarter", "year"]

NO_TIME = "null"
"""The label for null and infinite times. They share one because a function such as year() gives null for both."""
FAR_OFF = "other"
"""The label for times outside the years 1000 to 9998."""

DAYS: dict[Unit, int] = {"week": 7, "month": 31, "quarter": 92, "year": 366}
"""The length of the longest period of each unit."""

_MONTHS: dict[Unit, int] = {"month": 1, "quarter": 3, "year": 12}
_STARTS = {NO_TIME: date(1, 1, 1), FAR_OFF: date(2, 1, 1)}


def start_sql(time: str, type_: str, unit: Unit) -> str:
    """The SQL for the first day of the period that the expression `time` is in. `label_of` takes its result."""
    return (
        f"CASE WHEN {_between(time, type_, *_regular_range(unit))} THEN CAST(date_trunc('{unit}', {time}) AS DATE) "
        f"WHEN isfinite({time}) THEN DATE '{_STARTS[FAR_OFF]}' ELSE DATE '{_STARTS[NO_TIME]}' END"
    )


def label_of(start: date, unit: Unit) -> str:
    """The label of the period that begins on `start`."""
    for label, stand_in in _STARTS.items():
        if start == stand_in:
            return label
    if unit == "quarter":
        return f"{start.year}-Q{(start.month + 2) // 3}"
    return start.isoformat()[: {"week": 10, "month": 7, "year": 4}[unit]]


def start_of(day: date, unit: Unit) -> date:
    """The first day of the period that `day` is in."""
    if unit == "week":
        return day - timedelta(day.weekday())
    return date(day.year, day.month - (day.month - 1) % _MONTHS[unit], 1)


def in_periods_sql(time: str, type_: str, unit: Unit, labels: Iterable[str], *, has_infinity: bool = True) -> str:
    """The SQL condition that `time` is in one of the periods, in a form that lets Parquet's statistics skip rows.

    Without `has_infinity` it is also valid in Spark, whose times are all finite.
    """
    conditions: list[str] = []
    ranges: list[tuple[date, date]] = []
    is_finite = f"isfinite({time})" if has_infinity else "true"
    for label in sorted(labels):
        if label == NO_TIME:
            conditions.append(f"{time} IS NULL OR NOT {is_finite}")
        elif label == FAR_OFF:
            conditions.append(f"{is_finite} AND NOT ({_between(time, type_, *_regular_range(unit))})")
        else:
            start, end = _range_of(label, unit)
            ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, end))
    conditions += [_between(time, type_, start, end) for start, end in ranges]
    return " OR ".join(f"({condition})" for condition in conditions)


def _range_of(label: str, unit: Unit) -> tuple[date, date]:
    """The period's first day, and that of the next."""
    if unit == "week":
        start = date.fromisoformat(label)
    else:
        year, _, rest = label.partition("-")
        start = date(int(year), (int(rest.removeprefix("Q") or 1) - 1) * _MONTHS[unit] + 1, 1)
    return start, start_of(start + timedelta(DAYS[unit]), unit)


def _regular_range(unit: Unit) -> tuple[date, date]:
    """The bounds of the times that get a label of their own. No period crosses them."""
    return start_of(date(1000, 1, 7), unit), start_of(date(9999, 1, 1), unit)


def _between(time: str, type_: str, start: date, end: date) -> str:
    return f"{time} >= CAST('{start}' AS {type_}) AND {time} < CAST('{end}' AS {type_})"
