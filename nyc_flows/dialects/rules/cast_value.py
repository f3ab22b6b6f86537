"""Casts a value as the dialect does, by the dialect's table of casts."""

import re
from dataclasses import replace

from sqlglot import exp

from nyc_flows.dialects.core.parse_query import unsupported
from nyc_flows.dialects.core.semantics import Semantics
from nyc_flows.dialects.core.types import MAX_DIGITS, TIMES, ZONED, decimal, family, nest, parts
from nyc_flows.dialects.core.value import Value, build, build_as, constant, retype
from nyc_flows.model.schema import Column
from nyc_flows.sql.errors import QueryError

_NESTED = {exp.DType.ARRAY: "list", exp.DType.MAP: "map", exp.DType.STRUCT: "struct"}

# Literals that every dialect reads as DuckDB does. A bare cast of one can be folded and can prune files.
_PLAIN = {
    "date": r"\d{4}-\d\d-\d\d",
    "timestamp": r"\d{4}-\d\d-\d\d( [01]\d:\d\d:\d\d| 2[0-3]:\d\d:\d\d)?",
    "integer": r"-?\d+",
    "decimal": r"-?\d+(\.\d+)?",
    "float": r"-?\d+(\.\d+)?",
}


def cast_value(dialect: Semantics, value: Value, target: str, *, safe: bool = False) -> Value:
    """Casts to the DuckDB type `target`. With `safe`, a value that cannot be cast gives null and no error."""
    safe = safe or dialect.lenient
    kind = family(target)
    # A timestamp's text may have lost digits, but a day's has not.
    if value.text_of and kind in TIMES and "date" in (kind, value.text_of.family):
        value = value.text_of
    if value.type == target or (value.type, target) == (ZONED, "TIMESTAMP"):
        return value
    if kind in TIMES and str(value.constant).strip().lower().partition(" ")[0] in dialect.time_words:
        raise QueryError(f"'{value.constant}' is not supported as a time. Write current_date(), now() or a date.")
    if value.family == "null" or (not safe and _is_plain(value, kind)):
        return retype(value, target)
    if value.family == kind and kind in _NESTED.values():
        result = _cast_parts(dialect, value, target, safe)
        return _whole_or_null(value, result) if safe and dialect.safe_cast_is_whole else result
    pairs = [(value.type, kind), (value.family, target), (value.family, kind)]
    rule = next((dialect.casts[pair] for pair in pairs if pair in dialect.casts), None)
    if rule is None:
        raise QueryError(f"In the {dialect.name} dialect, no cast from {value.type} to {target} is supported.")
    result = build(_template(rule, value, target, safe), target, value)
    return replace(result, text_of=value) if kind == "text" and value.family in TIMES else result


def read_type(dialect: Semantics, node: exp.DataType) -> str:
    """The DuckDB type for a type that the query names."""
    if node.this in _NESTED and node.expressions:
        members = [
            Column(part.name, read_type(dialect, part.args["kind"] if isinstance(part, exp.ColumnDef) else part))
            for part in node.expressions
        ]
        return nest(_NESTED[node.this], members)
    if node.this not in dialect.types or not all(part.name.isdigit() for part in node.expressions):
        raise unsupported(node, dialect.name)
    if node.this != exp.DType.DECIMAL or not node.expressions:
        return dialect.types[node.this]
    precision, scale, *_ = [*(int(part.name) for part in node.expressions), 0]
    return checked_decimal(precision, scale)


def checked_decimal(precision: int, scale: int) -> str:
    """The decimal type with this precision and scale. It is an error if there is no such type."""
    if not 0 <= scale <= precision <= MAX_DIGITS:
        raise QueryError(f"DECIMAL({precision},{scale}) is no type: it needs 0 <= scale <= precision <= {MAX_DIGITS}.")
    return decimal(precision, scale)


def _is_plain(value: Value, kind: str) -> bool:
    return isinstance(value.constant, str) and kind in _PLAIN and bool(re.fullmatch(_PLAIN[kind], value.constant))


def _template(rule: str, value: Value, target: str, safe: bool) -> str:
    cannot_fail = family(target) == "text" or (value.family in TIMES and family(target) in TIMES)
    if cannot_fail or not (safe or value.family == "text"):
        return f"CAST({rule} AS {target})"
    tried = f"TRY_CAST({rule} AS {target})"
    # error(NULL) is null, so a null stays one.
    return tried if safe else f"coalesce({tried}, error('Cannot cast ''' || $0 || ''' to {target}.'))"


def _cast_parts(dialect: Semantics, value: Value, target: str, safe: bool) -> Value:
    """Casts each item of a list, each key and value of a map, or each field of a struct."""
    sources, targets = parts(value.type), parts(target)
    if len(sources) != len(targets):
        raise QueryError(f"There is no cast from {value.type} to {target}: the numbers of fields differ.")

    def each(items: Value, index: int) -> Value:
        item = cast_value(dialect, Value("__item", sources[index].type), targets[index].type, safe=safe)
        return build("list_transform($0, lambda __item: $1)", "", items, item)

    if value.family == "list":
        return retype(each(value, 0), target)
    if value.family == "map":
        keys, values = build("map_keys($0)", "", value), build("map_values($0)", "", value)
        return build_as("map($0, $1)", target, each(keys, 0), each(values, 1))
    fields = [
        cast_value(dialect, build("struct_extract($0, $1)", old.type, value, constant(old.name)), new.type, safe=safe)
        for old, new in zip(sources, targets, strict=True)
    ]
    return build("CASE WHEN $0 IS NOT NULL THEN $1 END", target, value, build_as("row($0*)", target, *fields))


def _whole_or_null(value: Value, result: Value) -> Value:
    """`result`, which is a safe cast of each part of `value`, or null if a part could not be cast."""
    if value.family == "list":
        return build("CASE WHEN list_count($0) = list_count($1) THEN $1 END", result.type, value, result)
    if value.family != "struct":
        return result
    positions = range(1, len(parts(value.type)) + 1)
    kept = [f"(struct_extract_at($0, {n}) IS NULL) = (struct_extract_at($1, {n}) IS NULL)" for n in positions]
    return build(f"CASE WHEN {' AND '.join(kept)} THEN $1 END", result.type, value, result)
