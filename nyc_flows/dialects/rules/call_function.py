"""A call, by the first of the dialect's signatures for it that the arguments fit."""

import difflib
from collections.abc import Sequence, Set

from nyc_flows.dialects.core.semantics import Function, Semantics
from nyc_flows.dialects.core.types import NUMBERS, TIMES, parts
from nyc_flows.dialects.core.value import Value, build, retype
from nyc_flows.dialects.rules.aggregate_rows import Over
from nyc_flows.dialects.rules.cast_value import cast_value
from nyc_flows.dialects.rules.unify_types import unify_types
from nyc_flows.model.errors import suggest
from nyc_flows.sql.errors import QueryError

_SCALARS = NUMBERS | TIMES | {"text", "boolean", "binary"}

# For each kind of parameter: the families that pass as they are, those that are cast, and the type they are cast to.
_KINDS: dict[str, tuple[Set[str], Set[str], str]] = {
    "text": (set(), _SCALARS, "VARCHAR"),
    "word": ({"text"}, set(), "VARCHAR"),
    "int": ({"integer"}, NUMBERS | {"text"}, "INTEGER"),
    "double": (set(), NUMBERS | {"text"}, "DOUBLE"),
    "number": (NUMBERS, {"text"}, "INTEGER"),
    "boolean": (set(), {"boolean", "text"}, "BOOLEAN"),
    "date": (set(), TIMES | {"text"}, "DATE"),
    "timestamp": (set(), TIMES | {"text"}, "TIMESTAMP"),
    "time": (TIMES, {"text"}, "TIMESTAMP"),
    "day": (TIMES, {"text"}, "DATE"),
    "Text": ({"text", "null"}, set(), "VARCHAR"),
    "Integer": ({"integer"}, set(), "INTEGER"),
    "Number": (NUMBERS, set(), "INTEGER"),
}
_GIVEN_AS_DECLARED = ("BOOLEAN", "VARCHAR", "item", "$0", "$1")


def call_function(dialect: Semantics, name: str, *args: Value, over: Over | None = None) -> Value:
    for function in signatures(dialect, name):
        kinds = function.kinds_for(len(args))
        if kinds is not None and all(map(_fits, kinds, args)):
            missing = function.defaults[len(function.defaults) - (len(kinds) - len(args)) :]
            if over and function.given != "over":
                raise QueryError(f"{name}() is no aggregate or window function.")
            return _run(dialect, function, _convert(dialect, kinds, [*args, *missing]), over or Over())
    given = ", ".join(arg.type for arg in args)
    raise QueryError(f"'{name}' does not take ({given}) in the {dialect.name} dialect.")


def signatures(dialect: Semantics, name: str) -> list[Function]:
    if name not in dialect.functions:
        close = difflib.get_close_matches(name, filter(str.isidentifier, dialect.functions), cutoff=0.8)
        advice = suggest(name, close) or " Write it another way, or use the duckdb dialect."
        raise QueryError(f"'{name}' is not supported in the {dialect.name} dialect.{advice}")
    return dialect.functions[name]


def _fits(kind: str, arg: Value) -> bool:
    if (kind == "lambda") != arg.sql.startswith("lambda "):
        return False
    if kind in _KINDS:
        as_is, converted, _ = _KINDS[kind]
        return arg.family in as_is or arg.family in converted or arg.family == "null"
    return kind in ("any", "same", "lambda") or arg.family == kind.lower()


def _convert(dialect: Semantics, kinds: Sequence[str], args: list[Value]) -> list[Value]:
    same = iter(unify_types(dialect, [arg for kind, arg in zip(kinds, args, strict=True) if kind == "same"]))
    return [
        next(same) if kind == "same" else _to_kind(dialect, kind, arg) for kind, arg in zip(kinds, args, strict=True)
    ]


def _to_kind(dialect: Semantics, kind: str, arg: Value) -> Value:
    if kind not in _KINDS or arg.family in _KINDS[kind][0]:
        return arg
    if (kind, arg.family) == ("number", "text"):
        return _text_to_number(dialect, arg)
    target = _KINDS[kind][2]
    return retype(cast_value(dialect, arg, target), target)


def _text_to_number(dialect: Semantics, text: Value) -> Value:
    number = retype(cast_value(dialect, text, dialect.text_as_number), dialect.text_as_number)
    if number.family == "float":
        return number
    # Snowflake's manual does not say which calls round text to a fixed scale, so text that would be rounded fails.
    failure = "error('''' || $0 || ''' has too many decimal places to be used as a number. Cast it first.')"
    is_rounded = "$1 <> TRY_CAST($0 AS DECIMAL(38,24))"
    return build(f"CASE WHEN {is_rounded} THEN {failure} ELSE $1 END", number.type, text, number)


def _run(dialect: Semantics, function: Function, args: list[Value], over: Over) -> Value:
    if callable(function.body):
        given = {"dialect": dialect, "over": over}
        return function.body(given[function.given], *args) if function.given else function.body(*args)
    type_ = _result_type(function.result, args)
    value = over.apply(function.body, type_, *args) if function.given == "over" else build(function.body, type_, *args)
    if function.result in _GIVEN_AS_DECLARED or value.family in ("interval", "list", "map", "struct"):
        return value
    return retype(Value(value.sql, ""), type_)


def _result_type(result: str, args: list[Value]) -> str:
    if result == "item":
        return parts(args[0].type)[-1].type
    if result.startswith("$"):
        return args[int(result[1])].type + result[2:]
    return result
