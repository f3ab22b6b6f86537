"""Spark's functions of dates and times."""

from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.types import DAYS, MONTHS, SECONDS
from nyc_flows.dialects.core.value import Value, build, build_as, retype
from nyc_flows.dialects.rules import shift_time as shift
from nyc_flows.dialects.rules.cast_templates import WITHOUT_ZONE
from nyc_flows.dialects.rules.format_time import PatternLanguage, format_time, parse_time
from nyc_flows.dialects.vendors.standard import cast_to
from nyc_flows.dialects.vendors.time_patterns import JAVA
from nyc_flows.sql.errors import QueryError

DEFAULT_PATTERN = "'yyyy-MM-dd HH:mm:ss'"
SECONDS_SINCE_1970 = "epoch_us($0) // 1000000"

_CUTS_OF_A_DATE = ("year", "yyyy", "yy", "quarter", "month", "mm", "mon", "week")
_CUTS = (*_CUTS_OF_A_DATE, "day", "dd", "hour", "minute", "second", "millisecond", "microsecond")

FIELDS = {
    **{name: f"{name}($0)" for name in ("year", "quarter", "month", "week", "day", "hour", "minute", "second")},
    **dict.fromkeys(["dayofweek", "dow"], "dayofweek($0) + 1"),
    **dict.fromkeys(["dayofweek_iso", "dow_iso"], "isodow($0)"),
    "doy": "dayofyear($0)",
    "yearofweek": "isoyear($0)",
}
_INTERVAL_FIELDS = {
    "day": ("epoch_us($0) // 86400000000", "INTEGER"),
    "hour": ("epoch_us($0) // 3600000000 % 24", "TINYINT"),
    "minute": ("epoch_us($0) // 60000000 % 60", "TINYINT"),
    "second": ("epoch_us($0) % 60000000 * 0.000001", "DECIMAL(8,6)"),
}

_INTO_MONTH = "(day({0}) * 86400 + hour({0}) * 3600 + minute({0}) * 60 + second({0}))"
_SAME_DAY = "day($0) = day($1) OR (last_day($0) = CAST($0 AS DATE) AND last_day($1) = CAST($1 AS DATE))"
_PART_OF_MONTH = (
    f"CASE WHEN {_SAME_DAY} THEN 0 ELSE ({_INTO_MONTH.format('$0')} - {_INTO_MONTH.format('$1')}) / 2678400 END"
)
_MONTHS_BETWEEN = f"date_diff('month', $1, $0) + {_PART_OF_MONTH}"


def unix_time(language: PatternLanguage, safe: bool, text: Value, pattern: Value) -> Value:
    """Reads text by a pattern, and gives the seconds since 1970."""
    return build(SECONDS_SINCE_1970, "BIGINT", parse_time(language, safe, text, pattern))


def print_unix_time(language: PatternLanguage, seconds: Value, pattern: Value) -> Value:
    """Prints the time that is so many seconds after 1970 by a pattern."""
    return format_time(
        language, build("make_timestamp(CAST(trunc($0) AS BIGINT) * 1000000)", "TIMESTAMP", seconds), pattern
    )


def _cut(units: tuple[str, ...], unit: Value, time: Value) -> Value:
    if unit.as_text("unit").lower() not in units:
        raise QueryError(f"'{unit.constant}' is no unit to cut to here. These are: {', '.join(units)}.")
    return shift.truncate(unit, time)


def _extract(field: Value, time: Value) -> Value:
    name = shift.unit_named(field.as_text("part of the date"))
    if name == "second":
        return build_as("microsecond($0) * 0.000001", "DECIMAL(8,6)", time)
    return shift.extract(FIELDS, "INTEGER", field, time)


def _extract_from_interval(field: Value, span: Value) -> Value:
    name = shift.unit_named(field.as_text("part of the interval"))
    if span.type != SECONDS or name not in _INTERVAL_FIELDS:
        raise QueryError(f"extract() takes {', '.join(_INTERVAL_FIELDS)} from a difference of timestamps.")
    return build_as(*_INTERVAL_FIELDS[name], span)


def _parse(type_: str, safe: bool, text: Value, pattern: Value) -> Value:
    return retype(parse_time(JAVA, safe, text, pattern), type_)


def _already_a_time(type_: str, dialect: Semantics, time: Value, _pattern: Value) -> Value:
    return cast_to(type_, dialect, time)


def _conversions(name: str, type_: str, safe: bool) -> Definitions:
    return {
        f"{name}(dialect, any)": partial(cast_to, type_, safe=safe),
        f"{name}(dialect, Date, Text)": partial(_already_a_time, type_),
        f"{name}(dialect, Timestamp, Text)": partial(_already_a_time, type_),
        f"{name}(text, Text)": partial(_parse, type_, safe),
    }


INTERVALS: Definitions = {
    f"-(Date, Date) -> {DAYS}": "to_days(CAST($0 - $1 AS INTEGER))",
    **{
        f"-({kinds}) -> {SECONDS}": "to_microseconds(epoch_us($0) - epoch_us($1))"
        for kinds in ("Timestamp, time", "time, Timestamp")
    },
    "*(Interval, Integer) -> $0": "$0 * $1",
    "*(Integer, Interval) -> $1": "$1 * $0",
    **{f"{sign}(Interval, Interval)": partial(shift.add_intervals, sign) for sign in "+-"},
}

TIMES: Definitions = {
    "now|localtimestamp() -> TIMESTAMP": "now()",
    "curdate() -> DATE": "today()",
    **_conversions("to_date", "DATE", safe=False),
    **_conversions("try_to_date", "DATE", safe=True),
    **_conversions("to_timestamp|to_timestamp_ltz", "TIMESTAMP", safe=False),
    **_conversions("try_to_timestamp", "TIMESTAMP", safe=True),
    "to_timestamp_ntz(dialect, Text)": (
        lambda dialect, text: cast_to("TIMESTAMP", dialect, build(WITHOUT_ZONE, "VARCHAR", text))
    ),
    "to_char|to_varchar(time, Text)": partial(format_time, JAVA),
    "date_format(timestamp, Text)": partial(format_time, JAVA),
    "unix_timestamp() -> BIGINT": "epoch_us(now()) // 1000000",
    f"unix_timestamp|to_unix_timestamp(Text, Text={DEFAULT_PATTERN})": partial(unix_time, JAVA, False),
    "unix_timestamp|to_unix_timestamp(time, Text='') -> BIGINT": SECONDS_SINCE_1970,
    f"from_unixtime(number, Text={DEFAULT_PATTERN})": partial(print_unix_time, JAVA),
    "unix_seconds(timestamp) -> BIGINT": "floor(epoch($0))",
    "unix_millis(timestamp) -> BIGINT": "epoch_ms(date_trunc('millisecond', $0))",
    "unix_micros(timestamp) -> BIGINT": "epoch_us($0)",
    "unix_date(date) -> INTEGER": "$0 - CAST('1970-01-01' AS DATE)",
    "date_from_unix_date(int) -> DATE": "CAST('1970-01-01' AS DATE) + CAST($0 AS INTEGER)",
    "timestamp_seconds(dialect, Number)": partial(cast_to, "TIMESTAMP"),
    "timestamp_millis(Integer) -> TIMESTAMP": "make_timestamp(CAST($0 AS BIGINT) * 1000)",
    "timestamp_micros(Integer) -> TIMESTAMP": "make_timestamp(CAST($0 AS BIGINT))",
    f"make_interval(int=0, int=0, int=0, int=0) -> {MONTHS}": (
        "to_months(CAST(12 * $0 + $1 AS INTEGER)) + to_days(CAST(7 * $2 + $3 AS INTEGER))"
    ),
    f"make_dt_interval(int=0, int=0, int=0, double=0) -> {SECONDS}": (
        "to_seconds(CAST($0 AS BIGINT) * 86400 + CAST($1 AS BIGINT) * 3600 + CAST($2 AS BIGINT) * 60 + $3)"
    ),
    "make_date(int, int, int) -> DATE": "make_date($0, $1, $2)",
    "make_timestamp(int, int, int, int, int, double) -> TIMESTAMP": "make_timestamp($0*)",
    **{f"{name}(day) -> INTEGER": FIELDS[name] for name in ("year", "quarter", "month", "day", "dayofweek")},
    **{f"{name}(timestamp) -> INTEGER": FIELDS[name] for name in ("hour", "minute", "second")},
    "dayofmonth(day) -> INTEGER": "day($0)",
    "dayofyear(day) -> INTEGER": "dayofyear($0)",
    "weekofyear(day) -> INTEGER": "week($0)",
    "weekday(day) -> INTEGER": "isodow($0) - 1",
    "dayname(date) -> VARCHAR": "strftime($0, '%a')",
    "monthname(date) -> VARCHAR": "strftime($0, '%b')",
    "extract(word, time)": _extract,
    "extract(word, Interval)": _extract_from_interval,
    "date_part|datepart(Text, time)": _extract,
    "date_trunc(Text, Timestamp)": partial(_cut, _CUTS),
    "date_trunc(Text, timestamp)": partial(_cut, _CUTS),
    "trunc(date, Text)": lambda day, unit: _cut(_CUTS_OF_A_DATE, unit, day),
    "last_day(date) -> DATE": "last_day($0)",
    "next_day(date, Text)": shift.next_day,
    "date_add|dateadd(date, int) -> DATE": "$0 + CAST($1 AS INTEGER)",
    "date_sub(date, int) -> DATE": "$0 - CAST($1 AS INTEGER)",
    "add_months(date, int) -> DATE": "$0 + to_months(CAST($1 AS INTEGER))",
    "timestampadd|dateadd|date_add(word, int, timestamp)": shift.add_units,
    "datediff|date_diff(date, date) -> INTEGER": "$0 - $1",
    "timestampdiff|datediff|date_diff|timediff(word, timestamp, timestamp)": shift.count_whole,
    "months_between(timestamp, timestamp, boolean=True) -> DOUBLE": (
        f"CASE WHEN $2 THEN floor(({_MONTHS_BETWEEN}) * 1e8 + 0.5) / 1e8 ELSE {_MONTHS_BETWEEN} END"
    ),
    "from_utc_timestamp(timestamp, text)": shift.from_utc,
    "to_utc_timestamp(timestamp, text)": shift.to_utc,
    "convert_timezone(text, timestamp)": lambda zone, time: shift.from_utc(time, zone),
    "convert_timezone(text, text, timestamp)": shift.between_zones,
}
