"""Hive 3. It has many of Spark's functions, but gives null for a bad cast or a division by zero."""

from dataclasses import replace
from decimal import Decimal
from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, define, pick
from nyc_flows.dialects.core.value import Value, retype
from nyc_flows.dialects.rules import cast_templates as casts
from nyc_flows.dialects.rules import shift_time as shift
from nyc_flows.dialects.rules.cast_templates import first_case, when_matches
from nyc_flows.dialects.rules.compute_number import exact_literal
from nyc_flows.dialects.rules.format_time import format_time
from nyc_flows.dialects.rules.match_text import substring
from nyc_flows.dialects.vendors import spark, standard
from nyc_flows.dialects.vendors.spark_times import (
    DEFAULT_PATTERN,
    FIELDS,
    INTERVALS,
    SECONDS_SINCE_1970,
    print_unix_time,
    unix_time,
)
from nyc_flows.dialects.vendors.time_patterns import OLD_JAVA
from nyc_flows.sql.errors import QueryError

_AS_IN_SPARK = """
    div pmod positive abs round bround floor ceil ceiling sign exp ln log log10 log2 pow power cbrt sin cos tan asin
    acos atan degrees radians pi e rand shiftleft shiftright coalesce nvl if nullif isnull isnotnull rlike concat
    concat_ws length char_length character_length octet_length lower lcase upper ucase initcap reverse repeat replace
    translate trim btrim ltrim rtrim ascii chr space instr locate substring_index regexp_extract regexp_replace split
    format_number md5 sha sha1 sha2 hex get_json_object current_date current_timestamp year quarter month day dayofmonth
    dayofweek weekofyear hour minute second date_add date_sub datediff months_between from_utc_timestamp
    to_utc_timestamp array map struct named_struct map_keys map_values sort_array count sum avg min max stddev_pop
    stddev_samp var_pop var_samp covar_pop covar_samp corr percentile collect_list collect_set grouping row_number rank
    dense_rank percent_rank bin cume_dist ntile lag lead first_value last_value
"""
# Hive versions differ on whether they read such a year, so a null could be wrong.
_REFUSE_OTHER_YEAR = casts.refused(
    r"([+-]\d+|\d{1,3}|\d{5,})-\d\d?-\d\d?([ T].*)?", "a year has four digits and no sign here."
)
_CUTS = ("YEAR", "YYYY", "YY", "QUARTER", "Q", "MONTH", "MON", "MM")
_WIDTH = "CAST(CASE WHEN $1 >= 0 THEN $1 END AS INTEGER)"


def _trunc(day: Value, unit: Value) -> Value:
    if unit.constant not in _CUTS:
        raise QueryError(f"trunc() cuts a date to one of: {', '.join(_CUTS)}.")
    return retype(shift.truncate(unit, day), "VARCHAR")


def _number(text: str) -> Value:
    value = spark.number(text)
    return exact_literal(Decimal(text.rstrip("0"))) if value.family == "decimal" and "." in text else value


_FUNCTIONS: Definitions = {
    **{f"{name}(same, same*)": partial(standard.extreme_or_null, name) for name in ("greatest", "least")},
    "sqrt(double) -> DOUBLE": "sqrt(CASE WHEN $0 >= 0 THEN $0 END)",
    "substring|substr(text, int, int=2147483647)": partial(substring, standard.SUBSTRING_INSIDE),
    **{f"{side}pad(text, int, text) -> VARCHAR": f"{side}pad($0, {_WIDTH}, nullif($2, ''))" for side in "lr"},
    "cast to a varchar with a length(text, int) -> VARCHAR": "left($0, $1)",
    "to_date(dialect, any)": partial(standard.cast_to, "DATE"),
    "date_format(timestamp, Text)": partial(format_time, OLD_JAVA),
    f"unix_timestamp|to_unix_timestamp(Text, Text={DEFAULT_PATTERN})": partial(unix_time, OLD_JAVA, True),
    "unix_timestamp|to_unix_timestamp(time, Text='') -> BIGINT": SECONDS_SINCE_1970,
    "unix_timestamp() -> BIGINT": "epoch_us(now()) // 1000000",
    f"from_unixtime(number, Text={DEFAULT_PATTERN})": partial(print_unix_time, OLD_JAVA),
    "extract(word, time)": partial(shift.extract, FIELDS, "INTEGER"),
    "trunc(date, Text)": _trunc,
    "last_day(date) -> VARCHAR": "CAST(last_day($0) AS VARCHAR)",
    "next_day(date, Text)": lambda day, weekday: retype(shift.next_day(day, weekday), "VARCHAR"),
    "add_months(date, int)": lambda day, count: retype(shift.add_months_keeping_end(day, count), "VARCHAR"),
    "[](List, int) -> item": "CASE WHEN $1 >= 0 THEN list_extract($0, $1 + 1) END",
    "[](Map, any) -> item": "map_extract_value($0, $1)",
    "size(List) -> INTEGER": "coalesce(len($0), -1)",
    "size(Map) -> INTEGER": "coalesce(CAST(cardinality($0) AS INTEGER), -1)",
    "array_contains(List, any) -> BOOLEAN": "coalesce(list_contains($0, $1), FALSE)",
    "stddev|std(over, double) -> DOUBLE": "stddev_pop($0)",
    "variance(over, double) -> DOUBLE": "var_pop($0)",
}

HIVE = replace(
    spark.SPARK,
    name="hive",
    functions={
        **pick(spark.SPARK.functions, *_AS_IN_SPARK.split(), "trim leading", "trim trailing"),
        **define({**INTERVALS, **standard.OPERATORS}, _FUNCTIONS),
    },
    casts={
        # A number is seconds or milliseconds since 1970, by a setting.
        **{pair: rule for pair, rule in spark.CASTS.items() if pair != ("integer", "timestamp")},
        ("boolean", "text"): "upper(CAST($0 AS VARCHAR))",
        ("text", "integer"): first_case(when_matches(r"[+-]?\d+(\.\d*)?", "split_part($0, '.', 1)")),
        ("text", "boolean"): "lower($0) NOT IN ('', 'false', 'no', 'off', '0')",
        ("text", "date"): first_case(when_matches(f"{casts.DATE}([ T].*)?", casts.DATE_PART), _REFUSE_OTHER_YEAR),
        ("text", "timestamp"): first_case(
            casts.REFUSE_NANOSECONDS,
            casts.PLAIN_TIME,
            _REFUSE_OTHER_YEAR,
            when_matches(
                f"{casts.DATE}[ T]{casts.CLOCK}{casts.ZONE}",
                "error('Hive versions differ on the zone in ' || $0 || '.')",
            ),
        ),
    },
    number=_number,
    text_meets=lambda other: "VARCHAR",
    time_words=frozenset(),
    lenient=True,
)
