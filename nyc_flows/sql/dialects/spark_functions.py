"""Spark's functions, but for those of dates and times."""

import re
from functools import partial

from nyc_flows.sql.dialects.semantics import Definitions, Semantics
from nyc_flows.sql.dialects.standard import capitalize, cast_to, concat, decode, find_from
from nyc_flows.sql.dialects.types import MONTHS, decimal
from nyc_flows.sql.dialects.value import Value, build, build_as, constant, retype
from nyc_flows.sql.mistake import Mistake
from nyc_flows.sql.rules import aggregate_rows as rows
from nyc_flows.sql.rules import match_text as match
from nyc_flows.sql.rules.cast_value import cast_value
from nyc_flows.sql.rules.compute_number import compute_number, divide_whole, round_as_printed, round_towards, try_number
from nyc_flows.sql.rules.nest_values import make_map, map_part, named_struct, with_item
from nyc_flows.sql.rules.read_number import read_number


def _positive_remainder(dialect: Semantics, left: Value, right: Value) -> Value:
    rest = compute_number("%", dialect, left, right)
    shifted = retype(compute_number("%", dialect, compute_number("+", dialect, rest, right), right), rest.type)
    return build("CASE WHEN $0 < 0 THEN $1 ELSE $0 END", rest.type, rest, shifted)


def _mean(over: rows.Over, value: Value) -> Value:
    if value.family != "decimal":
        return rows.float_mean(over, value)
    precision, scale = value.digits
    return rows.exact_mean(over, value, decimal(precision + 4, scale + 4))


def _join(dialect: Semantics, separator: Value, *values: Value) -> Value:
    lists = [
        cast_value(dialect, v, "VARCHAR[]")
        if v.family == "list"
        else build("[$0]", "", cast_value(dialect, v, "VARCHAR"))
        for v in values
    ]
    return build(
        "coalesce(list_aggregate(flatten([$1*]), 'string_agg', $0), left($0, 0))", "VARCHAR", separator, *lists
    )


def _format_number(value: Value, places: Value) -> Value:
    count = places.as_integer("number of decimal places")
    exact = value if value.family == "float" else build(f"round_even($0, {count})", "", value)
    return build(f"printf('%,.{count}f', CAST($0 AS DOUBLE))", "VARCHAR", exact)


def _format_string(dialect: Semantics, pattern: Value, *values: Value) -> Value:
    pieces = re.split(r"(%(?:-?\d*s|[-0]?\d*d|\.\df|%))", pattern.as_text("format"))
    fields = [piece for piece in pieces[1::2] if piece != "%%"]
    if any("%" in piece for piece in pieces[::2]) or len(fields) != len(values):
        raise Mistake("The format may hold %s, %d, %5s, %05d, %.2f and %%, with one argument for each.")
    texts = []
    for field, value in zip(fields, values, strict=True):
        exact = cast_value(dialect, value, decimal(38, int(field[2]))) if field[-1] == "f" else value
        printed = build("printf($0, $1)", "", constant(field), value) if field[-1] == "d" else None
        texts.append(build("coalesce($0, 'null')", "", printed or cast_value(dialect, exact, "VARCHAR")))
    widths = re.sub(
        r"%%|%(?:(-?)0?(\d*)[sd]|\.\df)",
        lambda m: m[0] if m[0] == "%%" else f"%{m[1] or ''}{m[2] or ''}s",
        "".join(pieces),
    )
    return build("printf($0*)", "VARCHAR", constant(widths), *texts)


def _sha2(text: Value, bits: Value) -> Value:
    if bits.constant not in (0, 256):
        raise Mistake("sha2() is supported with 256 bits only.")
    return build("sha256($0)", "VARCHAR", text)


def _sequence(start: Value, stop: Value, step: Value | None = None) -> Value:
    type_ = "BIGINT" if stop.type == "BIGINT" else start.type
    if step is None:
        direction = "CASE WHEN $1 < $0 THEN -1 ELSE 1 END"
        step = build(f"to_days({direction})" if start.family == "date" else direction, "", start, stop)
    if step.type != MONTHS:
        return build_as("generate_series($0, $1, $2)", f"{type_}[]", start, stop, step)
    # Each item counts from the start, so that the 31st comes back after a short month.
    items = "list_transform(range(len(generate_series($0, $1, $2))), lambda __at: $0 + $2 * __at)"
    return build_as(
        f"list_filter({items}, lambda __item: __item BETWEEN least($0, $1) AND greatest($0, $1))",
        f"{type_}[]",
        start,
        stop,
        step,
    )


def _logarithm(function: str) -> str:
    return f"{function}(CASE WHEN $0 > 0 THEN $0 END)"


def _in_range(index: str, allowed: str) -> str:
    return f"CASE WHEN NOT ({allowed}) THEN error('The index ' || $1 || ' is outside an array of ' || len($0) || '.') ELSE list_extract($0, {index}) END"


_CASTS = {
    "boolean": "BOOLEAN",
    "tinyint": "TINYINT",
    "smallint": "SMALLINT",
    "int": "INTEGER",
    "bigint": "BIGINT",
    "float": "FLOAT",
    "double": "DOUBLE",
    "decimal": "DECIMAL(10,0)",
    "string": "VARCHAR",
    "binary": "BLOB",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
}
_TRIED = {"try_add": "+", "try_subtract": "-", "try_multiply": "*", "try_divide": "/", "try_mod": "%"}

NUMBERS: Definitions = {
    **{f"{name}(dialect, any)": partial(cast_to, type_) for name, type_ in _CASTS.items()},
    **{f"{name}(dialect, number, number)": partial(try_number, sign) for name, sign in _TRIED.items()},
    "div(dialect, number, number)": divide_whole,
    "pmod(dialect, number, number)": _positive_remainder,
    "round(number, int=0)": partial(round_as_printed, "round"),
    "bround(number, int=0)": partial(round_as_printed, "round_even"),
    "rint(double) -> DOUBLE": "round_even($0, 0)",
    "floor(number)": partial(round_towards, "floor", "BIGINT"),
    "ceil|ceiling(number)": partial(round_towards, "ceil", "BIGINT"),
    "sign|signum(double) -> DOUBLE": "CASE WHEN isnan($0) THEN $0 ELSE sign($0) END",
    "positive(number) -> $0": "$0",
    "ln|log(double) -> DOUBLE": _logarithm("ln"),
    "log(double, double) -> DOUBLE": "CASE WHEN $0 > 0 AND $1 > 0 THEN ln($1) / ln($0) END",
    "log10(double) -> DOUBLE": _logarithm("log10"),
    "log2(double) -> DOUBLE": _logarithm("log2"),
    "log1p(double) -> DOUBLE": "CASE WHEN abs($0) < 1e-5 THEN $0 - $0 * $0 / 2 + pow($0, 3) / 3 WHEN $0 > -1 THEN ln(1 + $0) END",
    "hypot(double, double) -> DOUBLE": "sqrt($0 * $0 + $1 * $1)",
    "e() -> DOUBLE": "exp(1)",
    "rand|random() -> DOUBLE": "random()",
    "shiftleft(Integer, int) -> $0": "$0 << $1",
    "shiftright(Integer, int) -> $0": "$0 >> $1",
    "to_number(text, Text)": partial(read_number, False),
    "try_to_number(text, Text)": partial(read_number, True),
}

NULLS: Definitions = {
    "greatest(same, same*) -> $0": "greatest($0*)",
    "least(same, same*) -> $0": "least($0*)",
    "isnull(any) -> BOOLEAN": "$0 IS NULL",
    "isnotnull(any) -> BOOLEAN": "$0 IS NOT NULL",
    "isnan(double) -> BOOLEAN": "coalesce(isnan($0), FALSE)",
    "nanvl(double, double) -> DOUBLE": "CASE WHEN isnan($0) THEN $1 ELSE $0 END",
    "equal_null(same, same) -> BOOLEAN": "$0 IS NOT DISTINCT FROM $1",
    "nullifzero(number) -> $0": "nullif($0, 0)",
    "zeroifnull(number) -> $0": "coalesce($0, 0)",
    "decode(dialect, any, any*)": decode,
    "raise_error(text) -> VARCHAR": "error($0)",
}

_FROM = "CASE WHEN $1 = 0 THEN 1 ELSE $1 END"
_FIELD = "CASE WHEN $1 = '' THEN [$0] ELSE string_split($0, $1) END"
_UP_TO = "CASE WHEN $2 < 0 THEN list_slice({0}, greatest($2, -len({0})), -1) ELSE list_slice({0}, 1, $2) END"
SPLIT_PART = f"CASE WHEN $0 || $1 || $2 IS NOT NULL THEN coalesce(list_extract({_FIELD}, {{}}), '') END"
AT_LEAST_NONE = "CASE WHEN $2 < 0 THEN 0 ELSE $2 END"

TEXTS: Definitions = {
    "concat(text*)": concat,
    "concat(same*)": concat,
    "concat_ws(dialect, text, any*)": _join,
    "length|char_length|character_length|len(Binary) -> INTEGER": "octet_length($0)",
    "length|char_length|character_length|len(text) -> INTEGER": "length($0)",
    "octet_length(text) -> INTEGER": "strlen($0)",
    "bit_length(text) -> INTEGER": "8 * strlen($0)",
    "lcase(text) -> VARCHAR": "lower($0)",
    "ucase(text) -> VARCHAR": "upper(replace($0, 'ß', 'SS'))",
    "initcap(text) -> VARCHAR": capitalize(" "),
    "ltrim(text) -> VARCHAR": "ltrim($0, ' ')",
    "ltrim(text, text) -> VARCHAR": "ltrim($1, $0)",
    "rtrim(text) -> VARCHAR": "rtrim($0, ' ')",
    "rtrim(text, text) -> VARCHAR": "rtrim($1, $0)",
    "substring|substr(text, int, int=2147483647)": partial(match.substring, f"substring($0, {_FROM}, {AT_LEAST_NONE})"),
    "substring_index(text, text, int) -> VARCHAR": (
        f"CASE WHEN $1 = '' THEN left($0, 0 * $2) ELSE array_to_string({_UP_TO.format('string_split($0, $1)')}, $1) END"
    ),
    "split_part(text, text, int) -> VARCHAR": SPLIT_PART.format(
        "CASE WHEN $2 = 0 THEN error('Parts count from 1.') ELSE $2 END"
    ),
    "overlay(text, text, int, int=-1) -> VARCHAR": (
        "left($0, greatest($2 - 1, 0)) || $1 || substring($0, $2 + CASE WHEN $3 < 0 THEN length($1) ELSE $3 END)"
    ),
    "instr(text, text) -> INTEGER": "strpos($0, $1)",
    "locate|position(text, text) -> INTEGER": "strpos($1, $0)",
    "locate|position(text, text, int) -> INTEGER": f"CASE WHEN $2 IS NULL THEN 0 ELSE {find_from('$0', '$1')} END",
    "contains(text, text) -> BOOLEAN": "contains($0, $1)",
    "startswith(text, text) -> BOOLEAN": "starts_with($0, $1)",
    "endswith(text, text) -> BOOLEAN": "ends_with($0, $1)",
    "space(int) -> VARCHAR": "repeat(' ', $0)",
    "char|chr(int) -> VARCHAR": "CASE WHEN $0 < 0 THEN '' ELSE chr(CAST($0 % 256 AS INTEGER)) END",
    "rlike|regexp|regexp_like(text, text)": partial(match.with_java_regex, "regexp_matches($0, $1)", "BOOLEAN"),
    "regexp_count(text, text)": partial(
        match.with_java_regex, "CAST(len(regexp_extract_all($0, $1)) AS INTEGER)", "INTEGER"
    ),
    "regexp_substr(text, text)": partial(match.with_java_regex, "nullif(regexp_extract($0, $1), '')", "VARCHAR"),
    "regexp_extract(text, text, int=1)": partial(match.java_extract, "regexp_extract($0, $1, $2)", "VARCHAR"),
    "regexp_extract_all(text, text, int=1)": partial(
        match.java_extract,
        "list_transform(regexp_extract_all($0, $1, $2), lambda __item: coalesce(__item, ''))",
        "VARCHAR[]",
    ),
    "regexp_replace(text, text, text)": match.java_replace,
    "split(text, text, int=-1)": match.java_split,
    "format_number(number, int)": _format_number,
    "format_string|printf(dialect, text, any*)": _format_string,
    "md5(text) -> VARCHAR": "md5($0)",
    "sha|sha1(text) -> VARCHAR": "sha1($0)",
    "sha2(text, int)": _sha2,
    "hex(Integer) -> VARCHAR": "hex(CAST($0 AS BIGINT))",
    "hex(Text) -> VARCHAR": "hex($0)",
    "unbase64(text) -> BLOB": "from_base64($0)",
    "base64(Binary) -> VARCHAR": r"regexp_replace(regexp_replace(to_base64($0), '(.{76})', '\1' || chr(13) || chr(10), 'g'), '\s+$', '')",
    "uuid() -> VARCHAR": "CAST(uuid() AS VARCHAR)",
    "get_json_object(text, text) -> VARCHAR": "CASE WHEN json_valid($0) THEN json_extract_string($0, $1) END",
}

_SORTED = "CASE WHEN $1 THEN list_sort($0, 'ASC', 'NULLS FIRST') ELSE list_sort($0, 'DESC', 'NULLS LAST') END"
_FIRSTS = "list_filter({0}, lambda __item, __at: list_position({0}, __item) = __at{1})"
_HAS_NULL = "list_count({0}) < len({0})"
_TESTS = "list_transform($0, $1)"

COLLECTIONS: Definitions = {
    "array(same*) -> $0[]": "[$0*]",
    "map(dialect, any*)": make_map,
    "named_struct|struct(any*)": named_struct,
    "[](List, int) -> item": _in_range("$1 + 1", "$1 >= 0 AND $1 < len($0)"),
    "element_at(List, int) -> item": _in_range("$1", "abs($1) BETWEEN 1 AND len($0)"),
    "try_element_at(List, int) -> item": "list_extract($0, $1)",
    "[]|element_at|try_element_at(Map, any) -> item": "map_extract_value($0, $1)",
    "get(List, int) -> item": "CASE WHEN $1 >= 0 THEN list_extract($0, $1 + 1) END",
    "size|cardinality|array_size(List) -> INTEGER": "len($0)",
    "size|cardinality(Map) -> INTEGER": "cardinality($0)",
    "map_keys(Map)": partial(map_part, 0, "map_keys($0)"),
    "map_values(Map)": partial(map_part, 1, "map_values($0)"),
    "map_contains_key(Map, any) -> BOOLEAN": "map_contains($0, $1)",
    "array_contains(dialect, List, any)": partial(
        with_item,
        f"CASE WHEN list_contains($0, $1) THEN TRUE WHEN NOT {_HAS_NULL.format('$0')} THEN list_contains($0, $1) END",
        "BOOLEAN",
    ),
    "array_position(dialect, List, any)": partial(
        with_item,
        "CASE WHEN $0 IS NOT NULL AND $1 IS NOT NULL THEN CAST(coalesce(list_position($0, $1), 0) AS BIGINT) END",
        "BIGINT",
    ),
    "array_append(dialect, List, any)": partial(with_item, "$0 || [$1]", None),
    "array_remove(dialect, List, any)": partial(
        with_item, "CASE WHEN $1 IS NOT NULL THEN list_filter($0, lambda __item: __item IS DISTINCT FROM $1) END", None
    ),
    "array_compact(List) -> $0": "list_filter($0, lambda __item: __item IS NOT NULL)",
    "array_distinct(List) -> $0": _FIRSTS.format("$0", ""),
    "array_union(same, same) -> $0": _FIRSTS.format("$0 || $1", ""),
    **{
        f"array_{name}(same, same) -> $0": f"CASE WHEN $1 IS NOT NULL THEN {_FIRSTS.format('$0', f' AND list_position($1, __item) {test}')} END"
        for name, test in (("intersect", "IS NOT NULL"), ("except", "IS NULL"))
    },
    "array_min(List) -> item": "list_min($0)",
    "array_max(List) -> item": "list_max($0)",
    "array_join(List, text) -> VARCHAR": "CASE WHEN $0 IS NOT NULL THEN coalesce(array_to_string($0, $1), left($1, 0)) END",
    "sort_array(List, boolean=True) -> $0": _SORTED,
    "array_sort(List) -> $0": "list_sort($0, 'ASC', 'NULLS LAST')",
    "slice(List, int, int) -> $0": (
        "CASE WHEN $1 = 0 OR $2 < 0 THEN error('A slice starts at 1 or -1, and has no negative length.')"
        " WHEN -$1 > len($0) THEN [] ELSE list_slice(list_slice($0, $1, -1), 1, $2) END"
    ),
    "flatten(List) -> item": f"CASE WHEN NOT {_HAS_NULL.format('$0')} THEN flatten($0) END",
    "sequence(Date, Date)": _sequence,
    "sequence(Integer, Integer)": _sequence,
    "sequence(Integer, Integer, Integer)": _sequence,
    "sequence(time, time, Interval)": _sequence,
    "transform(List, lambda) -> $1[]": _TESTS,
    "filter(List, lambda) -> $0": "list_filter($0, $1)",
    "exists(List, lambda) -> BOOLEAN": (
        f"CASE WHEN list_contains({_TESTS}, TRUE) THEN TRUE WHEN NOT {_HAS_NULL.format(_TESTS)} THEN FALSE END"
    ),
    "forall(List, lambda) -> BOOLEAN": (
        f"CASE WHEN list_contains({_TESTS}, FALSE) THEN FALSE WHEN NOT {_HAS_NULL.format(_TESTS)} THEN TRUE END"
    ),
}

AGGREGATES: Definitions = {
    "sum(over, number)": partial(rows.total, 10),
    "avg|mean(over, number)": _mean,
    "count_if(over, boolean) -> BIGINT": "count(CASE WHEN $0 THEN 1 END)",
    "bool_and|every(over, boolean) -> BOOLEAN": "bool_and($0)",
    "bool_or|any|some(over, boolean) -> BOOLEAN": "bool_or($0)",
    "std(over, double) -> DOUBLE": "stddev_samp($0)",
    "first|first_value|any_value(over, any, boolean=False)": partial(rows.pick_row, "first"),
    "last|last_value(over, any, boolean=False)": partial(rows.pick_row, "last"),
    "collect_list|array_agg(over, any)": rows.collect,
    "collect_set(over, any)": rows.collect_set,
    "listagg|string_agg(over, text, text='')": rows.join_texts,
    "mode(over, any) -> $0": "mode($0)",
    "median(over, double) -> DOUBLE": "median($0)",
    "percentile(over, double, any)": partial(rows.percentile, "quantile_cont"),
    "percentile_approx|approx_percentile(over, number, any, int=0)": (
        lambda over, value, fraction, _accuracy: rows.percentile("quantile_disc", over, value, fraction)
    ),
    "percentile_cont(over, number)": partial(rows.percentile_within_group, "quantile_cont"),
    "percentile_disc(over, number)": partial(rows.percentile_within_group, "quantile_disc"),
    "grouping_id(over, any*) -> BIGINT": "grouping($0*)",
    **{f"{name}(over) -> INTEGER": f"{name}()" for name in ("row_number", "rank", "dense_rank")},
    "ntile(over, int) -> INTEGER": "ntile($0)",
}
