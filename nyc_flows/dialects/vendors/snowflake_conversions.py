"""Snowflake's conversion functions, and its casts to types that have a length or a precision."""

from dataclasses import replace
from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.value import Value, build, retype
from nyc_flows.dialects.rules.cast_templates import without_nanoseconds
from nyc_flows.dialects.rules.cast_value import cast_value, checked_decimal
from nyc_flows.dialects.rules.format_time import format_time, parse_time
from nyc_flows.dialects.rules.read_number import read_number
from nyc_flows.dialects.vendors.standard import (
    cast_to,
)
from nyc_flows.dialects.vendors.time_patterns import SNOWFLAKE

_MICROSECONDS, _PER_SECOND = "CAST($0 AS HUGEINT) * 1000000", "CAST(pow(10, $1) AS HUGEINT)"
_SCALED_EPOCH = (
    f"CASE WHEN {_MICROSECONDS} % {_PER_SECOND} <> 0"
    " THEN error($0 || ' has nanoseconds, and a timestamp holds microseconds. Round it to those first.')"
    f" ELSE make_timestamp(CAST({_MICROSECONDS} // {_PER_SECOND} AS BIGINT)) END"
)


def _to_number(safe: bool, dialect: Semantics, value: Value, precision: Value, scale: Value) -> Value:
    return cast_value(dialect, value, _decimal(precision, scale), safe=safe)


def _to_number_by_format(safe: bool, text: Value, format_: Value, precision: Value, scale: Value) -> Value:
    return read_number(safe, text, format_, _decimal(precision, scale), loose=True)


def _decimal(precision: Value, scale: Value) -> str:
    return checked_decimal(precision.as_integer("precision"), scale.as_integer("scale"))


def _read_time(type_: str, safe: bool, dialect: Semantics, text: Value, pattern: Value) -> Value:
    if pattern.as_text("pattern").upper() == "AUTO":
        return cast_value(dialect, text, type_, safe=safe)
    language = replace(SNOWFLAKE, keeps_nanoseconds=type_ == "TIMESTAMP")
    return retype(parse_time(language, safe, text, pattern), type_)


def _cast_with_precision(safe: bool, dialect: Semantics, value: Value, precision: Value) -> Value:
    """A cast to TIMESTAMP(n), which cuts off the digits of a second after the nth."""
    places = precision.as_integer("precision")
    if places <= 6 and value.family == "text":
        value = build(without_nanoseconds("$0"), "VARCHAR", value)
    time = cast_value(dialect, value, "TIMESTAMP", safe=safe)
    if places >= 6:
        return time
    return build(f"$0 - to_microseconds(microsecond($0) % {10 ** (6 - places)})", time.type, time)


def _to_functions(*, safe: bool) -> Definitions:
    """The TO_ functions, or with `safe` their TRY_TO_ forms."""

    def named(*names: str) -> str:
        return "|".join(f"try_{name}" if safe else name for name in names)

    numbers, timestamps = named("to_number", "to_decimal", "to_numeric"), named("to_timestamp", "to_timestamp_ntz")
    dates = named("to_date") if safe else "to_date|date"
    return {
        f"{numbers}(dialect, any, Integer=38, Integer=0)": partial(_to_number, safe),
        f"{numbers}(text, Text, Integer=38, Integer=0)": partial(_to_number_by_format, safe),
        f"{named('to_double')}(dialect, any)": partial(cast_to, "DOUBLE", safe=safe),
        f"{named('to_boolean')}(dialect, any)": partial(cast_to, "BOOLEAN", safe=safe),
        f"{timestamps}(dialect, any)": partial(cast_to, "TIMESTAMP", safe=safe),
        f"{timestamps}(dialect, Text, Text)": partial(_read_time, "TIMESTAMP", safe),
        f"{timestamps}(Integer, Integer) -> TIMESTAMP": _SCALED_EPOCH,
        f"{dates}(dialect, any)": partial(cast_to, "DATE", safe=safe),
        f"{dates}(dialect, Text, Text)": partial(_read_time, "DATE", safe),
        f"{dates}(time, Text)": lambda time, _pattern: retype(time, "DATE"),
    }


CONVERSIONS: Definitions = {
    **_to_functions(safe=False),
    **_to_functions(safe=True),
    "to_char|to_varchar(dialect, any)": partial(cast_to, "VARCHAR"),
    "to_char|to_varchar(timestamp, Text)": partial(format_time, SNOWFLAKE),
    "cast to a varchar with a length(text, int) -> VARCHAR": (
        "CASE WHEN length($0) > $1 THEN error('''' || $0 || ''' is too long for its type.') ELSE $0 END"
    ),
    "trycast to a varchar with a length(text, int) -> VARCHAR": "CASE WHEN length($0) <= $1 THEN $0 END",
    "cast to a timestamp with a precision(dialect, any, Integer)": partial(_cast_with_precision, False),
    "trycast to a timestamp with a precision(dialect, any, Integer)": partial(_cast_with_precision, True),
}
