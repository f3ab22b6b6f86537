"""Where a chart's ticks go, and what they say."""

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86400
_MOST_TIME_TICKS = 7
_SECOND_STEPS = (1, 10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 12 * 3600, _DAY, 2 * _DAY, 7 * _DAY, 14 * _DAY)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24000)


class Tick(NamedTuple):
    at: float
    label: str


def number_ticks(low: float, high: float) -> list[Tick]:
    """About five round numbers, from at or below `low` to at or above `high`."""
    rough = (high / 5 - low / 5) or abs(high) / 5 or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [Tick(index * step, _number(index * step, step)) for index in range(first, last + 1)]


def _number(value: float, step: float) -> str:
    if value and not 1e-5 <= step < 1e12:
        return f"{value:.3g}"
    for size, unit in ((1e9, "B"), (1e6, "M")):
        if value and step >= size / 10:
            return f"{value / size:g}{unit}"
    # No comma below 10,000, so that a year looks like one.
    return f"{value:{',' if abs(value) >= 10_000 or step >= 500 else ''}.{max(0, -math.floor(math.log10(step)))}f}"


def time_ticks(low: float, high: float) -> list[Tick]:
    """Round moments from `low` to `high`, which are seconds since 1970."""
    for step in _SECOND_STEPS:
        if (high - low) / step < _MOST_TIME_TICKS and (high > low or step == _DAY):
            form = "%Y-%m-%d" if step >= _DAY else "%m-%d %H:%M" if step >= 60 else "%H:%M:%S"
            moments: list[float] = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
            return [Tick(moment, _moment(moment).strftime(form)) for moment in moments or [low]]
    first, last = (moment.year * 12 + moment.month - 1 for moment in (_moment(low), _moment(high)))
    months = next(step for step in _MONTH_STEPS if (last - first) / step < _MOST_TIME_TICKS)
    starts = [datetime(m // 12, m % 12 + 1, 1, tzinfo=UTC) for m in range(first, last + 1) if m % months == 0]
    form = "%Y" if months >= 12 else "%Y-%m"
    return [Tick(start.timestamp(), start.strftime(form)) for start in starts if start.timestamp() >= low]


def _moment(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)
