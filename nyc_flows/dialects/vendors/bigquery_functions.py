"""BigQuery's functions."""

from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.types import MAX_DIGITS
from nyc_flows.dialects.core.value import Value, build, build_as, constant, retype
from nyc_flows.dialects.rules import aggregate_rows as rows
from nyc_flows.dialects.rules import shift_time as shift
from nyc_flows.dialects.rules.cast_value import cast_value
from nyc_flows.dialects.rules.compute_number import divide_whole
from nyc_flows.dialects.rules.format_time import format_time, parse_time
from nyc_flows.dialects.rules.match_text import count_groups, substring
from nyc_flows.dialects.rules.nest_values import empty_list, named_struct
from nyc_flows.dialects.rules.read_json import json_scalar
from nyc_flows.dialects.vendors.standard import capitalize, cast_to, concat, fail_if, pad
from nyc_flows.dialects.vendors.time_patterns import BIGQUERY
from nyc_flows.sql.errors import QueryError

NUMERIC = "DECIMAL(38,9)"

_FIELDS = {
    **{
        name: f"{name}($0)"
        for name in ("year", "quarter", "month", "day", "hour", "minute", "second", "dayofyear", "isoyear")
    },
    **dict.fromkeys(["week", "week sunday"], "strftime($0, '%U')"),
    "week monday": "strftime($0, '%W')",
    "isoweek": "week($0)",
    "dayofweek": "dayofweek($0) + 1",
    "millisecond": "millisecond($0) % 1000",
    "microsecond": "microsecond($0) % 1000000",
}
_SPACE = r"[\s\pZ\x0b\x85]+"
_WORD_ENDS = r"""\s\[\](){}/|\\<>!?@"^#$&~_,.:;*%+-"""


def _unit(word: Value) -> Value:
    """The unit by our name for it. BigQuery's WEEK starts on Sunday, and its ISOWEEK on Monday."""
    name = word.as_text("unit").lower()
    return constant({"week": "week sunday", "isoweek": "week"}.get(name, name))


def _extract(field: Value, time: Value) -> Value:
    if str(field.constant).lower() in ("date", "datetime"):
        return retype(time, str(field.constant).upper())
    return shift.extract(_FIELDS, "BIGINT", field, time)


def _truncate_in_zone(time: Value, unit: Value, zone: Value) -> Value:
    return shift.to_utc(shift.truncate(_unit(unit), shift.from_utc(time, zone)), zone)


def _date_diff(end: Value, start: Value, unit: Value) -> Value:
    """Counts whole units between TIMESTAMPs, and starts of units between dates or DATETIMEs."""
    if {end.type, start.type} <= {"DATE", "DATETIME"}:
        return shift.count_boundaries(_unit(unit), start, end)
    return shift.count_whole(unit, start, end)


def _datetime_diff(end: Value, start: Value, unit: Value) -> Value:
    """A stored timestamp with no zone is taken for the DATETIME that the call asks for."""
    end, start = (retype(time, "DATETIME") if time.type == "TIMESTAMP" else time for time in (end, start))
    return _date_diff(end, start, unit)


def _timestamp_in_zone(dialect: Semantics, local: Value, zone: Value) -> Value:
    return shift.to_utc(cast_value(dialect, local, "DATETIME"), zone)


def _format_in_zone(pattern: Value, time: Value, zone: Value) -> Value:
    if "z" in pattern.as_text("pattern").replace("%%", ""):
        raise QueryError("An offset can be printed only for UTC.")
    return format_time(BIGQUERY, shift.from_utc(time, zone), pattern)


def _parse(type_: str, pattern: Value, text: Value) -> Value:
    return retype(parse_time(BIGQUERY, False, build("trim($0)", "VARCHAR", text), pattern), type_)


def _round(function: str, value: Value, places: Value) -> Value:
    """An integer is rounded as a float, and a NUMERIC keeps its scale."""
    type_ = NUMERIC if value.family == "decimal" else "DOUBLE"
    count = constant(places.constant) if isinstance(places.constant, int) else retype(places, "INTEGER")
    return build_as(f"{function}($0, $1)", type_, retype(value, type_), count)


def _whole(function: str, value: Value) -> Value:
    return build_as(f"{function}($0)", NUMERIC if value.family == "decimal" else "DOUBLE", value)


def _matches(text: Value, pattern: Value) -> Value:
    if (groups := count_groups(pattern)) > 1:
        raise QueryError("The regular expression may have one capturing group at most.")
    return build(f"regexp_extract_all($0, $1, {groups})", "VARCHAR[]", text, pattern)


def _nth_match(text: Value, pattern: Value, start: Value, nth: Value) -> Value:
    return build("list_extract($0, $1)", "VARCHAR", _matches(build("substring($0, $1)", "", text, start), pattern), nth)


def _mean(over: rows.AggregateClauses, value: Value) -> Value:
    return rows.exact_mean(over, value, NUMERIC) if value.family == "decimal" else rows.float_mean(over, value)


def _array_agg(over: rows.AggregateClauses, value: Value, limit: Value | None = None) -> Value:
    items = (over.without_nulls(value) if over.ignore_nulls else over).apply("list($0)", f"{value.type}[]", value)
    return build("list_slice($0, 1, $1)", items.type, items, limit) if limit else items


FUNCTIONS: Definitions = {
    "div(dialect, Number, Number)": divide_whole,
    "ieee_divide(double, double) -> DOUBLE": "$0 / $1",
    "round(Number, Integer=0)": partial(_round, "round"),
    "trunc(Number, Integer=0)": partial(_round, "trunc"),
    "floor(Number)": partial(_whole, "floor"),
    "ceil|ceiling(Number)": partial(_whole, "ceil"),
    "sign(Number)": lambda value: build_as("sign($0)", value.type, value),
    "sqrt(double) -> DOUBLE": fail_if("$0 < 0", "sqrt($0)"),
    "ln|log(double) -> DOUBLE": fail_if("$0 <= 0", "ln($0)"),
    "log(double, double) -> DOUBLE": fail_if("$0 <= 0 OR $1 <= 0 OR $1 = 1", "ln($0) / ln($1)"),
    "log10(double) -> DOUBLE": fail_if("$0 <= 0", "log10($0)"),
    "is_nan(double) -> BOOLEAN": "isnan($0)",
    "is_inf(double) -> BOOLEAN": "isinf($0)",
    "rand() -> DOUBLE": "random()",
    "concat(text*)": concat,
    "concat|array_concat(same*)": concat,
    "trim|btrim(text) -> VARCHAR": f"regexp_replace($0, '^{_SPACE}|{_SPACE}$', '', 'g')",
    "ltrim(text) -> VARCHAR": f"regexp_replace($0, '^{_SPACE}', '')",
    "rtrim(text) -> VARCHAR": f"regexp_replace($0, '{_SPACE}$', '')",
    "trim|btrim(text, text) -> VARCHAR": "trim($0, $1)",
    "ltrim(text, text) -> VARCHAR": "ltrim($0, $1)",
    "rtrim(text, text) -> VARCHAR": "rtrim($0, $1)",
    **{f"{side}(text, Integer) -> VARCHAR": fail_if("$1 < 0", f"{side}($0, $1)") for side in ("left", "right")},
    **{f"{side}pad(text, Integer, text=' ') -> VARCHAR": fail_if("$1 < 0 OR $2 = ''", pad(side)) for side in "lr"},
    "substring|substr(text, Integer, Integer=2147483647)": partial(
        substring, fail_if("$2 < 0", "substring($0, CASE WHEN $1 = 0 OR -$1 > length($0) THEN 1 ELSE $1 END, $2)")
    ),
    "strpos|instr(text, text) -> BIGINT": "strpos($0, $1)",
    "starts_with(text, text) -> BOOLEAN": "starts_with($0, $1)",
    "ends_with(text, text) -> BOOLEAN": "ends_with($0, $1)",
    "byte_length|octet_length(text) -> BIGINT": "strlen($0)",
    "initcap(text) -> VARCHAR": capitalize(_WORD_ENDS),
    "split(text, text=',') -> VARCHAR[]": "CASE WHEN $1 IS NOT NULL THEN string_split($0, $1) END",
    "regexp_contains(text, text) -> BOOLEAN": "regexp_matches($0, $1)",
    "regexp_extract|regexp_substr(text, Text, Integer=1, Integer=1)": _nth_match,
    "regexp_extract_all(text, Text)": _matches,
    "regexp_replace(text, text, text) -> VARCHAR": "regexp_replace($0, $1, $2, 'g')",
    "md5(text) -> BLOB": "unhex(md5($0))",
    "sha1(text) -> BLOB": "unhex(sha1($0))",
    "sha256(text) -> BLOB": "unhex(sha256($0))",
    "to_hex(Binary) -> VARCHAR": "lower(hex($0))",
    "to_base64(Binary) -> VARCHAR": "to_base64($0)",
    "from_base64(Text) -> BLOB": "from_base64($0)",
    "chr(Integer) -> VARCHAR": "CASE WHEN $0 = 0 THEN '' ELSE chr(CAST($0 AS INTEGER)) END",
    "json_value|json_extract_scalar(Text, Text='$')": json_scalar,
    "string(dialect, Timestamp)": partial(cast_to, "VARCHAR"),
    "generate_uuid() -> VARCHAR": "CAST(uuid() AS VARCHAR)",
    "current_datetime() -> DATETIME": "now()",
    "date(time)": lambda time: retype(time, "DATE"),
    "date(Integer, Integer, Integer) -> DATE": "make_date($0, $1, $2)",
    "date(timestamp, Text)": lambda time, zone: retype(shift.from_utc(time, zone), "DATE"),
    "datetime(dialect, any)": partial(cast_to, "DATETIME"),
    "datetime(timestamp, Text)": lambda time, zone: retype(shift.from_utc(time, zone), "DATETIME"),
    "datetime(int, int, int, int, int, int) -> DATETIME": "make_timestamp($0*)",
    "timestamp(dialect, any)": partial(cast_to, "TIMESTAMP"),
    "timestamp(dialect, any, Text)": _timestamp_in_zone,
    "at time zone(timestamp, Text)": shift.from_utc,
    "extract(word, time)": _extract,
    **{
        f"{kind}_{name}({parameter}, Interval)": partial(shift.shift_time, sign)
        for name, sign in (("add", "+"), ("sub", "-"))
        for kind, parameter in (("date", "day"), ("datetime", "time"), ("timestamp", "time"))
    },
    "date_trunc(day, word)": lambda time, unit: shift.truncate(_unit(unit), time),
    "datetime_trunc|timestamp_trunc(time, word)": lambda time, unit: shift.truncate(_unit(unit), time),
    "timestamp_trunc(timestamp, word, Text)": _truncate_in_zone,
    "date_diff(day, day, word)": _date_diff,
    "datetime_diff(time, time, word)": _datetime_diff,
    "timestamp_diff(time, time, word)": _date_diff,
    "last_day(date, word='month')": lambda day, unit: shift.last_day(day, _unit(unit)),
    "format_date|format_datetime|format_timestamp(Text, timestamp)": lambda pattern, time: format_time(
        BIGQUERY, time, pattern
    ),
    "format_timestamp(Text, timestamp, Text)": _format_in_zone,
    **{f"parse_{type_.lower()}(Text, Text)": partial(_parse, type_) for type_ in ("DATE", "DATETIME", "TIMESTAMP")},
    "unix_seconds(timestamp) -> BIGINT": "floor(epoch($0))",
    "unix_millis(timestamp) -> BIGINT": "epoch_ms(date_trunc('millisecond', $0))",
    "unix_micros(timestamp) -> BIGINT": "epoch_us($0)",
    "unix_date(date) -> BIGINT": "$0 - CAST('1970-01-01' AS DATE)",
    "date_from_unix_date(Integer) -> DATE": "CAST('1970-01-01' AS DATE) + CAST($0 AS INTEGER)",
    "timestamp_seconds(Integer) -> TIMESTAMP": "make_timestamp(CAST($0 AS BIGINT) * 1000000)",
    "timestamp_millis(Integer) -> TIMESTAMP": "make_timestamp(CAST($0 AS BIGINT) * 1000)",
    "timestamp_micros(Integer) -> TIMESTAMP": "make_timestamp(CAST($0 AS BIGINT))",
    "array()": empty_list,
    "array(same*) -> $0[]": "[$0*]",
    "struct(any*)": named_struct,
    "[](List, Integer) -> item": fail_if("$1 < 0 OR $1 >= len($0)", "list_extract($0, $1 + 1)"),
    "safe [](List, Integer) -> item": "CASE WHEN $1 >= 0 THEN list_extract($0, $1 + 1) END",
    "array_length(List) -> BIGINT": "len($0)",
    "array_reverse(List) -> $0": "list_reverse($0)",
    "array_to_string(List, text) -> VARCHAR": "array_to_string($0, $1)",
    "generate_array(Integer, Integer, Integer=1) -> BIGINT[]": "generate_series($0, $1, $2)",
    "generate_date_array(date, date) -> DATE[]": "CAST(generate_series($0, $1, to_days(1)) AS DATE[])",
    "generate_date_array(date, date, Interval) -> DATE[]": "CAST(generate_series($0, $1, $2) AS DATE[])",
    "sum(over, Number)": partial(rows.sum_values, MAX_DIGITS),
    "avg(over, Number)": _mean,
    "countif(over, boolean) -> BIGINT": "count(CASE WHEN $0 THEN 1 END)",
    "logical_and(over, boolean) -> BOOLEAN": "bool_and($0)",
    "logical_or(over, boolean) -> BOOLEAN": "bool_or($0)",
    "string_agg(over, text, text=',')": rows.join_texts,
    "array_agg(over, any)": _array_agg,
    "array_agg with limit(over, any, Integer)": _array_agg,
}
