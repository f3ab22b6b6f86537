"""Calls that give rows: explode and its kin, stack, UNNEST and range."""

import math
import re

from sqlglot import exp

from nyc_flows.dialects.compiler.resolve_name import Field, Scope
from nyc_flows.dialects.core.parse_query import line_of
from nyc_flows.dialects.core.types import family, parts
from nyc_flows.dialects.core.value import NULL_VALUE, Value, build
from nyc_flows.dialects.rules.call_function import call_function
from nyc_flows.dialects.rules.nest_values import read_field
from nyc_flows.sql.errors import QueryError

_GENERATOR = re.compile(r"stack|(?:(?P<position>pos)?explode|(?P<inline>inline))(?P<outer>_outer)?", re.IGNORECASE)


def is_generator(node: object, scope: Scope) -> bool:
    has_them = scope.dialect.name in ("spark", "databricks", "hive")
    return has_them and isinstance(node, exp.Anonymous) and bool(_GENERATOR.fullmatch(node.name))


def explode_list(node: exp.Expr, names: list[str], scope: Scope, *, outer: bool = False) -> list[Field]:
    """Select items that together give a row for each item of the list or map."""
    kind = _GENERATOR.fullmatch(node.name)
    values = [scope.compile(argument) for argument in node.expressions]
    assert kind
    if kind[0].lower() == "stack":
        fields = _stack(values, scope)
    elif len(values) != 1 or values[0].family not in ("list", "map"):
        raise QueryError(f"{node.name}() takes one array or map.", line_of(node))
    elif kind["inline"]:
        fields = _inline(values[0], outer=outer or bool(kind["outer"]))
    else:
        fields = unnest(values[0], position=bool(kind["position"]), outer=outer or bool(kind["outer"]))
    if names and len(names) != len(fields):
        raise QueryError(f"{node.name}() gives {len(fields)} columns here, but {len(names)} are named.", line_of(node))
    return [Field(name, field.value) for name, field in zip(names, fields, strict=True)] if names else fields


def unnest(value: Value, *, position: bool, outer: bool = False) -> list[Field]:
    """With `outer`, an empty or null list gives one row of nulls."""
    if value.is_random:
        raise QueryError("A random list cannot be exploded in place. Compute it in a subquery.")
    lists = {"col": "$0"} if value.family == "list" else {"key": "map_keys($0)", "value": "map_values($0)"}
    columns = [(name, items, part.type) for (name, items), part in zip(lists.items(), parts(value.type), strict=True)]
    if position:
        columns.insert(0, ("pos", f"CAST(range(len({columns[0][1]})) AS INTEGER[])", "INTEGER"))
    template = "CASE WHEN len({0}) > 0 THEN {0} ELSE [NULL] END" if outer else "{0}"
    lists_of = [(name, build(template.format(items), "", value), type_) for name, items, type_ in columns]
    return [Field(name, build("unnest($0)", type_, items)) for name, items, type_ in lists_of]


def _inline(structs: Value, *, outer: bool) -> list[Field]:
    item = parts(structs.type)[0].type
    if structs.family != "list" or family(item) != "struct":
        raise QueryError("inline() takes an array of structs.")
    return [_column(name, read_field(structs, name), outer=outer) for name, _ in parts(item)]


def _stack(values: list[Value], scope: Scope) -> list[Field]:
    """stack(2, a, b, c) gives the rows (a, b) and (c, null)."""
    if len(values) < 2 or (count := values[0].as_integer("number of rows")) not in range(1, len(values)):
        raise QueryError("stack() takes a number of rows, then at least as many values.")
    width = math.ceil((len(values) - 1) / count)
    cells = [*values[1:], *[NULL_VALUE] * (count * width + 1 - len(values))]
    return [_column(f"col{i}", call_function(scope.dialect, "array", *cells[i::width])) for i in range(width)]


def _column(name: str, items: Value, *, outer: bool = False) -> Field:
    return Field(name, unnest(items, position=False, outer=outer)[0].value)


def count_up(node: exp.Anonymous, scope: Scope) -> list[Field]:
    """Spark's range(end) and range(start, end, step)."""
    bounds = [scope.compile(argument) for argument in node.expressions[:3]]
    if not bounds or any(bound.family != "integer" for bound in bounds):
        raise QueryError("range() takes one to three integers.", line_of(node))
    return [Field("id", build("unnest(range($0*))", "BIGINT", *bounds))]
