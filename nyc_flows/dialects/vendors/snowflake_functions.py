"""Snowflake's functions."""

import re
from dataclasses import replace
from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.types import MAX_DIGITS, decimal, digits, family
from nyc_flows.dialects.core.value import Value, build, build_as, constant, retype
from nyc_flows.dialects.rules import aggregate_rows as rows
from nyc_flows.dialects.rules import shift_time as shift
from nyc_flows.dialects.rules.cast_templates import without_nanoseconds
from nyc_flows.dialects.rules.cast_value import cast_value, checked_decimal
from nyc_flows.dialects.rules.compute_number import (
    compute_decimal,
    compute_number,
    round_number,
    round_towards,
    round_towards_places,
)
from nyc_flows.dialects.rules.format_time import format_time, parse_time
from nyc_flows.dialects.rules.match_text import count_groups, like, substring
from nyc_flows.dialects.rules.read_number import read_number
from nyc_flows.dialects.vendors.standard import (
    SUBSTRING_INSIDE,
    capitalize,
    cast_to,
    concat,
    decode,
    find_from,
    guarded,
    sha2,
    split_part,
)
from nyc_flows.dialects.vendors.time_patterns import SNOWFLAKE
from nyc_flows.sql.errors import QueryError

_FIELDS = {
    **{name: f"{name}($0)" for name in ("year", "quarter", "month", "week", "day", "hour", "minute", "second")},
    **dict.fromkeys(["dayofweek", "weekday", "dow", "dw"], "dayofweek($0)"),
    **dict.fromkeys(["dayofweekiso", "dayofweek_iso", "weekday_iso", "dow_iso", "dw_iso"], "isodow($0)"),
    **dict.fromkeys(["dayofyear", "yearday", "doy", "dy"], "dayofyear($0)"),
    **dict.fromkeys(["weekiso", "week_iso"], "week($0)"),
    **dict.fromkeys(["yearofweek", "yearofweekiso"], "isoyear($0)"),
    **dict.fromkeys(["epoch_second", "epoch_seconds", "epoch"], "floor(epoch($0))"),
    **dict.fromkeys(["epoch_millisecond", "epoch_milliseconds"], "epoch_ms($0)"),
    **dict.fromkeys(["epoch_microsecond", "epoch_microseconds"], "epoch_us($0)"),
}
_NAMED_FIELDS = "year quarter month week day hour minute second dayofweek dayofweekiso dayofyear weekiso yearofweek"
_MICROSECONDS, _PER_SECOND = "CAST($0 AS HUGEINT) * 1000000", "CAST(pow(10, $1) AS HUGEINT)"
_SCALED_EPOCH = (
    f"CASE WHEN {_MICROSECONDS} % {_PER_SECOND} <> 0"
    " THEN error($0 || ' has nanoseconds, and a timestamp holds microseconds. Round it to those first.')"
    f" ELSE make_timestamp(CAST({_MICROSECONDS} // {_PER_SECOND} AS BIGINT)) END"
)
_WORD_ENDS = r"""\s!?@"^#$&~_,.:;+*%/|\\\[\](){}<>-"""


def _divide(dialect: Semantics, left: Value, right: Value) -> Value:
    """Integers divide to a decimal of six places."""
    compute = compute_number if "float" in (left.family, right.family) else compute_decimal
    return compute("/", dialect, left, right)


def _divide_or_zero(test: str, dialect: Semantics, left: Value, right: Value) -> Value:
    quotient = _divide(dialect, left, right)
    return build_as(f"CASE WHEN {test} THEN 0 * $0 ELSE $2 END", quotient.type, left, right, quotient)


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


def _conversions(try_: str) -> Definitions:
    safe = bool(try_)

    def named(*names: str) -> str:
        return "|".join(try_ + name for name in names)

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


def _mean(over: rows.Over, value: Value) -> Value:
    if value.family == "float":
        return rows.float_mean(over, value)
    scale = value.digits[1]
    is_running = over.is_window_sorted and not over.frame.startswith("ROWS")
    if over.window is None or is_running:
        return rows.exact_mean(over, value, decimal(MAX_DIGITS, max(scale, min(scale + 6, 12))))
    # Over a whole partition or a frame of ROWS, Snowflake gives three more places and cuts off the rest.
    return rows.exact_mean(over, value, decimal(MAX_DIGITS, scale + 3), cut_off=True)


def _variance(function: str, over: rows.Over, value: Value) -> Value:
    """The variance of exact numbers is an exact number, of at most twelve places unless they have more."""
    result = over.apply(f"{function}($0)", "DOUBLE", retype(value, "DOUBLE"))
    if value.family == "float":
        return result
    scale = value.digits[1]
    return retype(result, decimal(MAX_DIGITS, max(scale, min(2 * scale + 6, 12))))


def _percentile_type(value: Value) -> str:
    if value.family == "text":
        raise QueryError("Snowflake rounds text to whole numbers for a percentile. Cast it to the number you mean.")
    return value.type


def _interpolated(value: Value) -> str:
    """A value between two exact numbers has three more decimal places."""
    if family(_percentile_type(value)) not in ("integer", "decimal"):
        return "DOUBLE"
    precision, scale = digits(value.type)
    return decimal(precision + 3, scale + 3)


def _median(over: rows.Over, value: Value) -> Value:
    return over.apply("median($0)", _interpolated(value), retype(value, _interpolated(value)))


def _regex_flags(parameters: Value) -> Value:
    letters = parameters.as_text("regular expression's parameters")
    if not re.fullmatch("[cimes]*", letters):
        raise QueryError(f"'{letters}' are no regular expression parameters. These are c, i, m, e and s.")
    ignores_case = re.sub("[^ci]", "", letters).endswith("i")
    return constant("".join(f"(?{flag})" for flag in "ims" if (ignores_case if flag == "i" else flag in letters)))


def _regexp_like(text: Value, pattern: Value, parameters: Value) -> Value:
    return build("regexp_full_match($0, $2 || $1)", "BOOLEAN", text, pattern, _regex_flags(parameters))


def _regexp_substr(text: Value, pattern: Value, start: Value, nth: Value, parameters: Value, group: Value) -> Value:
    if group.constant == -1:
        group = constant(int("e" in str(parameters.constant) and count_groups(pattern) > 0))
    template = "list_extract(regexp_extract_all(substring($0, $2), $4 || $1, CAST($5 AS INTEGER)), $3)"
    return build(template, "VARCHAR", text, pattern, start, nth, _regex_flags(parameters), group)


def _regexp_count(text: Value, pattern: Value, start: Value, parameters: Value) -> Value:
    template = "len(regexp_extract_all(substring($0, $2), $3 || $1))"
    return build(template, "BIGINT", text, pattern, start, _regex_flags(parameters))


def _regexp_replace(text: Value, pattern: Value, new: Value, start: Value, nth: Value, parameters: Value) -> Value:
    if start.constant != 1 or nth.constant not in (0, 1):
        raise QueryError("regexp_replace() is supported from position 1, for occurrence 0 (all) or 1.")
    flags = _regex_flags(parameters)
    flagged = build("$0 || $1", "VARCHAR", flags, pattern) if flags.constant else pattern
    return build(f"regexp_replace($0, $1, $2, '{'' if nth.constant else 'g'}')", "VARCHAR", text, flagged, new)


def _concat_ws(separator: Value, *texts: Value) -> Value:
    return concat(*[part for text in texts for part in (separator, text)][1:])


def _listagg(over: rows.Over, value: Value, separator: Value) -> Value:
    return build("coalesce($0, '')", "VARCHAR", rows.join_texts(over, value, separator))


OPERATORS: Definitions = {"-(Date, Date) -> BIGINT": "$0 - $1"}

FUNCTIONS: Definitions = {
    **_conversions(""),
    **_conversions("try_"),
    "/(dialect, number, number)": _divide,
    "div0(dialect, number, number)": partial(_divide_or_zero, "$1 = 0"),
    "div0null(dialect, number, number)": partial(_divide_or_zero, "coalesce($1, 0) = 0"),
    "round(number, int=0)": partial(round_number, "round"),
    "trunc|truncate(Number, int=0)": partial(round_number, "trunc"),
    "trunc(time, Text)": lambda time, unit: shift.truncate(unit, time),
    "floor(number)": partial(round_towards, "floor", "DOUBLE"),
    "ceil(number)": partial(round_towards, "ceil", "DOUBLE"),
    **{f"{name}(number, int)": partial(round_towards_places, name) for name in ("floor", "ceil")},
    "bitand(Integer, Integer) -> BIGINT": "$0 & $1",
    "bitor(Integer, Integer) -> BIGINT": "$0 | $1",
    "sign(number) -> BIGINT": "sign($0)",
    "square(double) -> DOUBLE": "$0 * $0",
    "sqrt(double) -> DOUBLE": guarded("$0 < 0", "sqrt($0)"),
    "ln(double) -> DOUBLE": guarded("$0 <= 0", "ln($0)"),
    "log(double, double) -> DOUBLE": guarded("$0 <= 0 OR $0 = 1 OR $1 <= 0", "ln($1) / ln($0)"),
    "zeroifnull(number) -> $0": "coalesce($0, 0)",
    "nullifzero(number) -> $0": "nullif($0, 0)",
    "equal_null(same, same) -> BOOLEAN": "$0 IS NOT DISTINCT FROM $1",
    "greatest_ignore_nulls(same*) -> $0": "greatest($0*)",
    "least_ignore_nulls(same*) -> $0": "least($0*)",
    "decode(dialect, any, any*)": decode,
    "to_char|to_varchar(dialect, any)": partial(cast_to, "VARCHAR"),
    "to_char|to_varchar(timestamp, Text)": partial(format_time, SNOWFLAKE),
    "cast to a varchar with a length(text, int) -> VARCHAR": (
        "CASE WHEN length($0) > $1 THEN error('''' || $0 || ''' is too long for its type.') ELSE $0 END"
    ),
    "trycast to a varchar with a length(text, int) -> VARCHAR": "CASE WHEN length($0) <= $1 THEN $0 END",
    "cast to a timestamp with a precision(dialect, any, Integer)": partial(_cast_with_precision, False),
    "trycast to a timestamp with a precision(dialect, any, Integer)": partial(_cast_with_precision, True),
    "like(text, text, Text='')": partial(like, "LIKE"),
    "ilike(text, text, Text='')": partial(like, "ILIKE"),
    "rlike|regexp_like(text, text, Text='c')": _regexp_like,
    "regexp_substr(text, text, int=1, int=1, Text='c', int=-1)": _regexp_substr,
    "regexp_replace(text, text, text='', int=1, int=0, Text='c')": _regexp_replace,
    "regexp_count(text, text, int=1, Text='c')": _regexp_count,
    "substring|substr(text, int, int=2147483647)": partial(substring, SUBSTRING_INSIDE),
    "split_part(text, text, int) -> VARCHAR": split_part("1"),
    "position|charindex(text, text, int=1) -> BIGINT": find_from("$0", "$1"),
    "concat_ws(text, text*)": _concat_ws,
    "space(int) -> VARCHAR": "repeat(' ', $0)",
    "array_size(List) -> BIGINT": "len($0)",
    "len(text) -> BIGINT": "length($0)",
    "initcap(text) -> VARCHAR": capitalize(_WORD_ENDS),
    "contains(text, text) -> BOOLEAN": "contains($0, $1)",
    "startswith(text, text) -> BOOLEAN": "starts_with($0, $1)",
    "endswith(text, text) -> BOOLEAN": "ends_with($0, $1)",
    "chr|char(int) -> VARCHAR": "chr(CAST($0 AS INTEGER))",
    "md5|md5_hex(text) -> VARCHAR": "md5($0)",
    "sha1|sha1_hex(text) -> VARCHAR": "sha1($0)",
    "sha2|sha2_hex(text, int=256)": sha2,
    "uuid_string() -> VARCHAR": "CAST(uuid() AS VARCHAR)",
    "sysdate|getdate|localtimestamp() -> TIMESTAMP": "now()",
    **{f"{name}(time) -> BIGINT": _FIELDS[name] for name in _NAMED_FIELDS.split()},
    "dayofmonth(time) -> BIGINT": "day($0)",
    "weekofyear(time) -> BIGINT": "week($0)",
    "dayname(time) -> VARCHAR": "strftime($0, '%a')",
    "monthname(time) -> VARCHAR": "strftime($0, '%b')",
    "extract|date_part(word, time)": partial(shift.extract, _FIELDS, "BIGINT"),
    "date_trunc(word, time)": shift.truncate,
    "dateadd|timeadd|timestampadd(word, int, time)": shift.add_units,
    "datediff|timediff|timestampdiff(word, time, time)": shift.count_boundaries,
    "add_months(time, int)": shift.add_months_keeping_end,
    "last_day(date, word='month')": shift.last_day,
    "next_day(date, Text)": shift.next_day,
    "date_from_parts|datefromparts(int, int, int) -> DATE": (
        "make_date($0, 1, 1) + to_months(CAST($1 - 1 AS INTEGER)) + to_days(CAST($2 - 1 AS INTEGER))"
    ),
    "timestamp_from_parts|timestamp_ntz_from_parts(int, int, int, int, int, int) -> TIMESTAMP": (
        "make_date($0, 1, 1) + to_months(CAST($1 - 1 AS INTEGER)) + to_days(CAST($2 - 1 AS INTEGER))"
        " + to_hours($3) + to_minutes($4) + to_seconds($5)"
    ),
    "convert_timezone(text, text, timestamp)": shift.between_zones,
    # The aggregates read text as a float, where the operators read it as an exact number.
    "sum(over, Number)": partial(rows.total, MAX_DIGITS),
    "sum(over, double)": partial(rows.total, MAX_DIGITS),
    "avg(over, Number)": _mean,
    "avg(over, double)": _mean,
    **{
        f"{names}(over, {kind})": partial(_variance, function)
        for names, function in (("var_samp|variance", "var_samp"), ("var_pop", "var_pop"))
        for kind in ("Number", "double")
    },
    "median(over, Number)": _median,
    "mode(over, any) -> $0": "mode($0)",
    "percentile_cont(over, number)": partial(rows.percentile_within_group, "quantile_cont", type_of=_interpolated),
    "percentile_disc(over, number)": partial(rows.percentile_within_group, "quantile_disc", type_of=_percentile_type),
    "count_if(over, boolean) -> BIGINT": "sum(CASE WHEN $0 THEN 1 ELSE 0 END)",
    "booland_agg(over, boolean) -> BOOLEAN": "bool_and($0)",
    "boolor_agg(over, boolean) -> BOOLEAN": "bool_or($0)",
    "listagg(over, text, text='')": _listagg,
    "array_agg(over, any)": rows.collect,
    "first_value(over, any)": partial(rows.over_whole_partition, "first_value($0)"),
    "last_value(over, any)": partial(rows.over_whole_partition, "last_value($0)"),
    "nth_value(over, any, int)": partial(rows.over_whole_partition, "nth_value($0, $1)"),
}
