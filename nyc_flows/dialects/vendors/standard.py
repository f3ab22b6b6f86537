"""Operators and functions that mean the same in every dialect that has them."""

import re
from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.value import NULL_VALUE, Value, build
from nyc_flows.dialects.rules import aggregate_rows as rows
from nyc_flows.dialects.rules.cast_value import cast_value
from nyc_flows.dialects.rules.change_case import upper_case
from nyc_flows.dialects.rules.compute_number import compute_number
from nyc_flows.dialects.rules.match_text import like
from nyc_flows.dialects.rules.shift_time import shift_time
from nyc_flows.dialects.rules.unify_types import comparable, unify_types
from nyc_flows.sql.errors import QueryError


def cast_to(target: str, dialect: Semantics, value: Value, *, safe: bool = False) -> Value:
    """`cast_value` with the target first, so that a table of functions can fix it with `partial`."""
    return cast_value(dialect, value, target, safe=safe)


def extreme_or_null(function: str, *values: Value) -> Value:
    """GREATEST or LEAST that is null if any argument is. DuckDB's own skip nulls."""
    present = " AND ".join(f"${i} IS NOT NULL" for i in range(len(values)))
    return build(f"CASE WHEN {present} THEN {function}($0*) END", values[0].type, *values)


def decode(dialect: Semantics, subject: Value, *rest: Value) -> Value:
    """DECODE(x, key, result, ..., default), in which a null matches a null key."""
    if len(rest) < 2:
        raise QueryError("decode() takes a value, then pairs of a key and a result.")
    count = len(rest) // 2
    keys = comparable(dialect, [subject, *rest[: 2 * count : 2]])
    results = unify_types(dialect, [*rest[1::2], rest[-1] if len(rest) % 2 else NULL_VALUE])
    whens = " ".join(f"WHEN $0 IS NOT DISTINCT FROM ${i} THEN ${count + i}" for i in range(1, count + 1))
    return build(f"CASE {whens} ELSE ${2 * count + 1} END", results[0].type, *keys, *results)


def concat(*values: Value) -> Value:
    """Joins texts or lists. The result is null if any of them is."""
    return build(" || ".join(f"${i}" for i in range(len(values))), values[0].type, *values)


def null_if(dialect: Semantics, value: Value, other: Value) -> Value:
    """NULLIF, which compares after implicit casts and keeps the type of its first argument."""
    if value.type == other.type:
        return build("nullif($0, $1)", value.type, value, other)
    return build("CASE WHEN $1 = $2 THEN NULL ELSE $0 END", value.type, value, *comparable(dialect, [value, other]))


def sha2(text: Value, bits: Value) -> Value:
    """SHA2 as hexadecimal text. DuckDB has it only for 256 bits."""
    if bits.constant not in (0, 256):
        raise QueryError("sha2() is supported with 256 bits only.")
    return build("sha256($0)", "VARCHAR", text)


def split_part(at_zero: str) -> str:
    """The template for SPLIT_PART. `at_zero` is the SQL to use in the place of a part number of 0."""
    pieces = "CASE WHEN $1 = '' THEN [$0] ELSE string_split($0, $1) END"
    part = f"list_extract({pieces}, CASE WHEN $2 = 0 THEN {at_zero} ELSE $2 END)"
    return f"CASE WHEN $0 || $1 || $2 IS NOT NULL THEN coalesce({part}, '') END"


def fail_if(condition: str, template: str) -> str:
    """A template that fails where `condition` holds, for arguments that the vendor rejects and DuckDB would take.

    The message shows the first argument that the condition mentions.
    """
    shown = re.findall(r"\$\d", condition)[0]
    return f"CASE WHEN {condition} THEN error('The argument ' || {shown} || ' is out of range.') ELSE {template} END"


def pad(side: str) -> str:
    """The template for LPAD if `side` is l, and for RPAD if it is r."""
    width = "CAST(CASE WHEN $1 < 0 THEN 0 ELSE $1 END AS INTEGER)"
    return f"CASE WHEN $2 = '' THEN left($0, {width}) ELSE {side}pad($0, {width}, $2) END"


def take_end(side: str) -> str:
    """The template for LEFT or RIGHT, as `side` says. A negative length gives empty text."""
    return f"{side}($0, CASE WHEN $1 < 0 THEN 0 ELSE $1 END)"


def find_from(needle: str, text: str) -> str:
    """A template for the position of `needle` in `text`, searching from position $2. It is 0 if there is none."""
    found = f"strpos(substring({text}, $2), {needle})"
    return f"CASE WHEN {found} = 0 OR $2 < 1 THEN 0 * length({needle} || {text}) ELSE {found} + $2 - 1 END"


def capitalize(delimiters: str) -> str:
    """The template for INITCAP. `delimiters` is the inside of a character class for what separates words."""
    words = f"regexp_extract_all(lower($0), '[^{delimiters}]+|[{delimiters}]')"
    return (
        f"array_to_string(list_transform({words}, lambda __word: upper(left(__word, 1)) || substring(__word, 2)), '')"
    )


# In these templates, 0 * x and left(x, 0) give zero and empty text that are still null when x is.
SUBSTRING = "substring($0, CASE WHEN $1 = 0 THEN 1 ELSE $1 END, CASE WHEN $2 < 0 THEN 0 ELSE $2 END)"
SUBSTRING_INSIDE = f"CASE WHEN -$1 > length($0) THEN left($0, 0 * $2) ELSE {SUBSTRING} END"
"""Like SUBSTRING, but the result is empty if it would start before the text."""
REVERSE = "array_to_string(list_reverse(regexp_extract_all($0, '(?s).')), '')"

_FLOAT_FUNCTIONS = "acos asin atan cbrt cos cosh degrees exp radians sin sinh sqrt tan tanh"
_STATISTICS = "stddev_pop stddev_samp var_pop var_samp"

OPERATORS: Definitions = {
    **{f"{sign}(time, Interval)": partial(shift_time, sign) for sign in "+-"},
    "+(Interval, time)": lambda step, time: shift_time("+", time, step),
    **{f"{sign}(Date, Integer) -> DATE": f"$0 {sign} CAST($1 AS INTEGER)" for sign in "+-"},
    "+(Integer, Date) -> DATE": "$1 + CAST($0 AS INTEGER)",
    **{f"{sign}(dialect, number, number)": partial(compute_number, sign) for sign in "+-*/%"},
    "mod(dialect, number, number)": partial(compute_number, "%"),
    "negative(Interval) -> $0": "-$0",
    "negative(number) -> $0": "-$0",
    "bitwise and(same, same) -> $0": "$0 & $1",
    "bitwise or(same, same) -> $0": "$0 | $1",
    "bitwise xor(same, same) -> $0": "xor($0, $1)",
    "bitwise not(Integer) -> $0": "~$0",
    "like(text, text, Text='\\\\')": partial(like, "LIKE"),
    "ilike(text, text, Text='\\\\')": partial(like, "ILIKE"),
}

SCALARS: Definitions = {
    "coalesce(same, same*) -> $0": "coalesce($0*)",
    "coalesce(any) -> $0": "$0",
    "ifnull|nvl(same, same) -> $0": "coalesce($0, $1)",
    "nvl2(any, same, same) -> $1": "CASE WHEN $0 IS NOT NULL THEN $1 ELSE $2 END",
    "if|iff(boolean, same, same) -> $1": "CASE WHEN $0 THEN $1 ELSE $2 END",
    "nullif(dialect, any, any)": null_if,
    **{f"{name}(same, same*)": partial(extreme_or_null, name) for name in ("greatest", "least")},
    "abs(number) -> $0": "abs($0)",
    **{f"{name}(double) -> DOUBLE": f"{name}($0)" for name in _FLOAT_FUNCTIONS.split()},
    "atan2(double, double) -> DOUBLE": "atan2($0, $1)",
    "pow|power(double, double) -> DOUBLE": "pow($0, $1)",
    "pi() -> DOUBLE": "pi()",
    "concat(text*)": concat,
    "length|char_length|character_length(Binary) -> BIGINT": "octet_length($0)",
    "length|char_length|character_length(text) -> BIGINT": "length($0)",
    "lower(text) -> VARCHAR": "lower($0)",
    "upper(text)": upper_case,
    "reverse(text) -> VARCHAR": REVERSE,
    "repeat(text, int) -> VARCHAR": "repeat($0, $1)",
    "replace(text, text, text='') -> VARCHAR": "replace($0, $1, $2)",
    "translate(text, text, text) -> VARCHAR": "translate($0, $1, $2)",
    "trim|btrim(text, text=' ') -> VARCHAR": "trim($0, $1)",
    "ltrim|trim leading(text, text=' ') -> VARCHAR": "ltrim($0, $1)",
    "rtrim|trim trailing(text, text=' ') -> VARCHAR": "rtrim($0, $1)",
    "lpad(text, int, text=' ') -> VARCHAR": pad("l"),
    "rpad(text, int, text=' ') -> VARCHAR": pad("r"),
    "left(text, int) -> VARCHAR": take_end("left"),
    "right(text, int) -> VARCHAR": take_end("right"),
    "ascii(text) -> INTEGER": "ascii($0)",
    "current_date() -> DATE": "today()",
    "current_timestamp() -> TIMESTAMP": "now()",
}

AGGREGATES: Definitions = {
    "count(over)": rows.count_rows,
    "count(over, any*)": rows.count_rows,
    **{f"{end}(over, any)": partial(rows.extreme, end) for end in ("min", "max")},
    **{f"{name}(over, double) -> DOUBLE": f"{name}($0)" for name in _STATISTICS.split()},
    "stddev(over, double) -> DOUBLE": "stddev_samp($0)",
    "variance(over, double) -> DOUBLE": "var_samp($0)",
    "covar_pop(over, double, double) -> DOUBLE": "covar_pop($0, $1)",
    "covar_samp(over, double, double) -> DOUBLE": "covar_samp($0, $1)",
    "corr(over, double, double)": rows.correlation,
    "grouping(over, any) -> TINYINT": "grouping($0)",
    **{f"{name}(over) -> BIGINT": f"{name}()" for name in ("row_number", "rank", "dense_rank")},
    **{f"{name}(over) -> DOUBLE": f"{name}()" for name in ("percent_rank", "cume_dist")},
    "ntile(over, int) -> BIGINT": "ntile($0)",
    **{f"{name}(over, any, int=1) -> $0": f"{name}($0, $1)" for name in ("lag", "lead")},
    **{f"{name}(over, same, int, same) -> $0": f"{name}($0, $1, $2)" for name in ("lag", "lead")},
    "first_value(over, any) -> $0": "first_value($0)",
    "last_value(over, any) -> $0": "last_value($0)",
    "nth_value(over, any, int) -> $0": "nth_value($0, $1)",
}

# Hive has none of these.
NEWER_AGGREGATES: Definitions = {
    "any_value(over, any) -> $0": "any_value($0)",
    **{f"{end}_by(over, any, any)": partial(rows.at_extreme, end) for end in ("min", "max")},
    "approx_count_distinct(over, any) -> BIGINT": "count(DISTINCT $0)",
}
