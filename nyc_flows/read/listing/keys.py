"""The months in objects' keys."""

import re
from datetime import UTC, datetime

from nyc_flows.spec.read import MonthRange

_YEAR = r"((?:19|20)\d\d)"
_MONTH = re.compile(
    rf"(?<!\d){_YEAR}[-_/](0[1-9]|1[0-2])(?!\d)"
    rf"|year={_YEAR}/month=(0?[1-9]|1[0-2])(?!\d)"
    rf"|(?<![^\W_]){_YEAR}(0[1-9]|1[0-2])(?:(?:0[1-9]|[12]\d|3[01])(?:T\d+Z?)?)?(?![^\W_])"
)


def month_of(key: str) -> str | None:
    """The first month that the key spells, as YYYY-MM."""
    found = _MONTH.search(key)
    if not found:
        return None
    year, month = filter(None, found.groups())
    return f"{year}-{month:0>2}"


def this_month() -> str:
    """The present month in UTC, as YYYY-MM."""
    return f"{datetime.now(UTC):%Y-%m}"


def month_number(month: str) -> int:
    """A number that grows by one from each month to the next."""
    return int(month[:4]) * 12 + int(month[5:]) - 1


def template_keys(template: str, months: MonthRange) -> dict[str, str]:
    """The key of each month in the range."""
    numbers = range(month_number(months.start), month_number(months.end or this_month()) + 1)
    names = (f"{number // 12:04}-{number % 12 + 1:02}" for number in numbers)
    return {month: template.replace("{month}", month) for month in names}
