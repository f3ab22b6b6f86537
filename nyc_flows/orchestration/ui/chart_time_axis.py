"""Chooses round dates and times for the ticks of a chart's axis. pygal would put them at round numbers of seconds."""

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_MOST_TICKS = 7
_STEPS_IN_SECONDS = (1, 10, 60, 300, 900, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY, 2 * _DAY, 7 * _DAY, 14 * _DAY)
_STEPS_IN_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24000)


class Tick(NamedTuple):
    """A labelled place on a time axis."""

    at: float
    """In seconds since 1970."""
    label: str


def time_ticks(low: float, high: float) -> list[Tick]:
    """A few round moments from `low` to `high`, which are seconds since 1970."""
    if low == high:
        return [_tick(low, "%Y-%m-%d")]
    for step in _STEPS_IN_SECONDS:
        if (high - low) / step < _MOST_TICKS:
            return _ticks_by_seconds(low, high, step)
    return _ticks_by_months(low, high)


def _ticks_by_seconds(low: float, high: float, step: int) -> list[Tick]:
    if step >= _DAY:
        time_format = "%Y-%m-%d"
    elif step >= _MINUTE:
        time_format = "%m-%d %H:%M"
    else:
        time_format = "%H:%M:%S"
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [_tick(multiple * step, time_format) for multiple in multiples] or [_tick(low, time_format)]


def _ticks_by_months(low: float, high: float) -> list[Tick]:
    first, last = _month_number(low), _month_number(high)
    step = next(step for step in _STEPS_IN_MONTHS if (last - first) / step < _MOST_TICKS)
    months = [month for month in range(first, last + 1) if month % step == 0]
    starts = [datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp() for month in months]
    return [_tick(start, "%Y" if step >= 12 else "%Y-%m") for start in starts if start >= low]


def _month_number(seconds: float) -> int:
    moment = _EPOCH + timedelta(seconds=seconds)
    return moment.year * 12 + moment.month - 1


def _tick(seconds: float, time_format: str) -> Tick:
    return Tick(seconds, (_EPOCH + timedelta(seconds=seconds)).strftime(time_format))
