"""Snowflake's operators, and its functions of numbers, text and times."""

import re
from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.value import Value, build, build_as, constant
from nyc_flows.dialects.rules import shift_time as shift
from nyc_flows.dialects.rules.compute_number import (
    compute_decimal,
    compute_number,
    round_number,
    round_towards,
    round_towards_places,
)
from nyc_flows.dialects.rules.match_text import count_groups, like, substring
from nyc_flows.dialects.vendors.standard import (
    SUBSTRING_INSIDE,
    capitalize,
    concat,
    decode,
    fail_if,
    find_from,
    sha2,
    split_part,
)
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
_WORD_ENDS = r"""\s!?@"^#$&~_,.:;+*%/|\\\[\](){}<>-"""


def _divide(dialect: Semantics, left: Value, right: Value) -> Value:
    """Integers divide to a decimal of six places."""
    compute = compute_number if "float" in (left.family, right.family) else compute_decimal
    return compute("/", dialect, left, right)


def _divide_or_zero(test: str, dialect: Semantics, left: Value, right: Value) -> Value:
    quotient = _divide(dialect, left, right)
    return build_as(f"CASE WHEN {test} THEN 0 * $0 ELSE $2 END", quotient.type, left, right, quotient)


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


OPERATORS: Definitions = {"-(Date, Date) -> BIGINT": "$0 - $1"}

FUNCTIONS: Definitions = {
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
    "sqrt(double) -> DOUBLE": fail_if("$0 < 0", "sqrt($0)"),
    "ln(double) -> DOUBLE": fail_if("$0 <= 0", "ln($0)"),
    "log(double, double) -> DOUBLE": fail_if("$0 <= 0 OR $0 = 1 OR $1 <= 0", "ln($1) / ln($0)"),
    "zeroifnull(number) -> $0": "coalesce($0, 0)",
    "nullifzero(number) -> $0": "nullif($0, 0)",
    "equal_null(same, same) -> BOOLEAN": "$0 IS NOT DISTINCT FROM $1",
    "greatest_ignore_nulls(same*) -> $0": "greatest($0*)",
    "least_ignore_nulls(same*) -> $0": "least($0*)",
    "decode(dialect, any, any*)": decode,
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
}
