"""Spark's functions of text."""

import re
from functools import partial

from nyc_flows.dialects.core.semantics import Definitions, Semantics
from nyc_flows.dialects.core.types import decimal
from nyc_flows.dialects.core.value import Value, build, build_as, constant
from nyc_flows.dialects.rules import match_text as match
from nyc_flows.dialects.rules.cast_value import cast_value
from nyc_flows.dialects.rules.change_case import lower_case, upper_case
from nyc_flows.dialects.rules.read_json import json_part
from nyc_flows.dialects.vendors.standard import (
    REVERSE,
    SUBSTRING,
    capitalize,
    concat,
    fail_if,
    find_from,
    sha2,
    split_part,
)
from nyc_flows.sql.errors import QueryError


def _join(dialect: Semantics, separator: Value, *values: Value) -> Value:
    """CONCAT_WS, which leaves out nulls and takes each item of a list."""
    texts = [cast_value(dialect, value, "VARCHAR[]" if value.family == "list" else "VARCHAR") for value in values]
    if all(text.family == "text" for text in texts):
        return build("concat_ws($0*)", "VARCHAR", separator, *texts)
    lists = [text if text.family == "list" else build("[$0]", "", text) for text in texts]
    return build("coalesce(array_to_string(flatten([$1*]), $0), left($0, 0))", "VARCHAR", separator, *lists)


def _format_number(value: Value, places: Value) -> Value:
    count = places.as_integer("number of decimal places")
    if value.family == "float":
        return build(f"printf('%,.{count}f', $0)", "VARCHAR", value)
    whole = "CASE WHEN $0 < 0 THEN '-' ELSE '' END || printf('%,d', CAST(trunc(abs($0)) AS HUGEINT))"
    rounded = build_as(f"round_even($0, {count})", decimal(38, count), value)
    return build(f"{whole} || regexp_extract(CAST($0 AS VARCHAR), '[.].*')", "VARCHAR", rounded)


def _format_string(dialect: Semantics, pattern: Value, *values: Value) -> Value:
    pieces = re.split(r"(%(?:-?\d*s|[-0]?\d*d|\.\df|%))", pattern.as_text("format"))
    fields = [piece for piece in pieces[1::2] if piece != "%%"]
    if any("%" in piece for piece in pieces[::2]) or len(fields) != len(values):
        raise QueryError("The format may hold %s, %d, %5s, %05d, %.2f and %%, with one argument for each.")
    printed = map(partial(_format_field, dialect), fields, values)
    return concat(*(next(printed) if piece in fields else constant(piece.replace("%%", "%")) for piece in pieces))


def _format_field(dialect: Semantics, field: str, value: Value) -> Value:
    if field.endswith("f"):
        text = cast_value(dialect, cast_value(dialect, value, decimal(38, int(field[2]))), "VARCHAR")
        return build(f"coalesce($0, '{'null'[: int(field[2])]}')", "VARCHAR", text)
    shown = value if field.endswith("d") else cast_value(dialect, value, "VARCHAR")
    as_text = field[:-1].replace("%0", "%") + "s"
    return build(f"coalesce(printf('{field}', $0), printf('{as_text}', 'null'))", "VARCHAR", shown)


def _base64(dialect: Semantics, value: Value) -> Value:
    lines = "regexp_extract_all(to_base64($0), '.{1,76}')"
    return build(f"array_to_string({lines}, chr(13) || chr(10))", "VARCHAR", cast_value(dialect, value, "BLOB"))


_PIECES = "string_split($0, $1)"
_FROM_THE_END = f"list_slice({_PIECES}, greatest($2, -len({_PIECES})), -1)"
_UP_TO = f"CASE WHEN $2 < 0 THEN {_FROM_THE_END} ELSE list_slice({_PIECES}, 1, $2) END"

TEXTS: Definitions = {
    "concat(text*)": concat,
    "concat(same*)": concat,
    "concat_ws(dialect, text, any*)": _join,
    "length|char_length|character_length|len(Binary) -> INTEGER": "octet_length($0)",
    "length|char_length|character_length|len(text) -> INTEGER": "length($0)",
    "octet_length(text) -> INTEGER": "strlen($0)",
    "bit_length(text) -> INTEGER": "8 * strlen($0)",
    "reverse(text) -> VARCHAR": REVERSE,
    "reverse(List) -> $0": "list_reverse($0)",
    "lower|lcase(text)": lower_case,
    "ucase(text)": upper_case,
    "initcap(text) -> VARCHAR": capitalize(" "),
    "ltrim(text) -> VARCHAR": "ltrim($0, ' ')",
    "ltrim(text, text) -> VARCHAR": "ltrim($1, $0)",
    "rtrim(text) -> VARCHAR": "rtrim($0, ' ')",
    "rtrim(text, text) -> VARCHAR": "rtrim($1, $0)",
    "substring|substr(text, int, int=2147483647)": partial(match.substring, SUBSTRING),
    "substring_index(text, text, int) -> VARCHAR": (
        f"CASE WHEN $1 = '' THEN left($0, 0 * $2) ELSE array_to_string({_UP_TO}, $1) END"
    ),
    "split_part(text, text, int) -> VARCHAR": split_part("error('The parts of split_part() count from 1.')"),
    "overlay(text, text, int, int=-1) -> VARCHAR": (
        "left($0, greatest($2 - 1, 0)) || $1 || substring($0, $2 + CASE WHEN $3 < 0 THEN length($1) ELSE $3 END)"
    ),
    "instr(text, text) -> INTEGER": "strpos($0, $1)",
    "locate|position(text, text) -> INTEGER": "strpos($1, $0)",
    "locate|position(text, text, int) -> INTEGER": f"CASE WHEN $2 IS NULL THEN 0 ELSE {find_from('$0', '$1')} END",
    "find_in_set(text, text) -> INTEGER": "coalesce(list_position(string_split($1, ','), $0), 0 * length($0 || $1))",
    "contains(text, text) -> BOOLEAN": "contains($0, $1)",
    "startswith(text, text) -> BOOLEAN": "starts_with($0, $1)",
    "endswith(text, text) -> BOOLEAN": "ends_with($0, $1)",
    "elt(int, text*) -> VARCHAR": fail_if("$0 < 1 OR $0 > len([$1*])", "list_extract([$1*], $0)"),
    "space(int) -> VARCHAR": "repeat(' ', $0)",
    "char|chr(int) -> VARCHAR": "CASE WHEN $0 < 0 THEN '' ELSE chr(CAST($0 % 256 AS INTEGER)) END",
    "rlike|regexp|regexp_like(text, text)": match.java_match,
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
    "sha2(text, int)": sha2,
    "hex(Integer) -> VARCHAR": "hex(CAST($0 AS BIGINT))",
    "bin(Integer) -> VARCHAR": "bin(CAST($0 AS BIGINT))",
    "hex(Text) -> VARCHAR": "hex($0)",
    "unbase64(text) -> BLOB": "from_base64($0)",
    "base64(dialect, any)": _base64,
    "uuid() -> VARCHAR": "CAST(uuid() AS VARCHAR)",
    "get_json_object(text, text)": json_part,
}
