"""Compiles the calls that give rows: explode and its variants, inline, stack, UNNEST and range."""

import math
import re

from sqlglot import exp

from nyc_flows.dialects.compiler.resolve_name import Scope, ScopeColumn
from nyc_flows.dialects.core.parse_query import line_of
from nyc_flows.dialects.core.types import family, parts
from nyc_flows.dialects.core.value import NULL_VALUE, Value, build
from nyc_flows.dialects.rules.call_function import call_function
from nyc_flows.dialects.rules.nest_values import read_field
from nyc_flows.sql.errors import QueryError

_GENERATOR = re.compile(r"stack|(?:(?P<position>pos)?explode|(?P<inline>inline))(?P<outer>_outer)?", re.IGNORECASE)


def is_generator(node: object, scope: Scope) -> bool:
    """Whether the node is a call that gives rows, in a dialect that has such calls."""
    has_them = scope.dialect.name in ("spark", "databricks", "hive")
    return has_them and isinstance(node, exp.Anonymous) and bool(_GENERATOR.fullmatch(node.name))


def explode_list(node: exp.Expr, names: list[str], scope: Scope, *, outer: bool = False) -> list[ScopeColumn]:
    """Compiles a call that gives rows into the select items for its columns. `names` renames those columns."""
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
    return [ScopeColumn(name, field.value) for name, field in zip(names, fields, strict=True)] if names else fields


def unnest(value: Value, *, position: bool, outer: bool = False) -> list[ScopeColumn]:
    """Select items that give one row for each item of a list or entry of a map.

    With `position`, the first column counts from 0. With `outer`, an empty or null value gives one row of nulls.
    """
    if value.is_random:
        raise QueryError("A random list cannot be exploded in place. Compute it in a subquery.")
    # Each column's name, and a template for the list of its values.
    lists = {"col": "$0"} if value.family == "list" else {"key": "map_keys($0)", "value": "map_values($0)"}
    types = [part.type for part in parts(value.type)]
    if position:
        first_list = next(iter(lists.values()))
        lists = {"pos": f"CAST(range(len({first_list})) AS INTEGER[])", **lists}
        types.insert(0, "INTEGER")
    columns = []
    for (name, items), type_ in zip(lists.items(), types, strict=True):
        template = f"CASE WHEN len({items}) > 0 THEN {items} ELSE [NULL] END" if outer else items
        columns.append(ScopeColumn(name, build("unnest($0)", type_, build(template, "", value))))
    return columns


def _inline(structs: Value, *, outer: bool) -> list[ScopeColumn]:
    item = parts(structs.type)[0].type
    if structs.family != "list" or family(item) != "struct":
        raise QueryError("inline() takes an array of structs.")
    return [_column(name, read_field(structs, name), outer=outer) for name, _ in parts(item)]


def _stack(values: list[Value], scope: Scope) -> list[ScopeColumn]:
    """stack(2, a, b, c) gives the rows (a, b) and (c, null)."""
    if len(values) < 2 or (count := values[0].as_integer("number of rows")) not in range(1, len(values)):
        raise QueryError("stack() takes a number of rows, then at least as many values.")
    width = math.ceil((len(values) - 1) / count)
    cells = [*values[1:], *[NULL_VALUE] * (count * width + 1 - len(values))]
    return [_column(f"col{i}", call_function(scope.dialect, "array", *cells[i::width])) for i in range(width)]


def _column(name: str, items: Value, *, outer: bool = False) -> ScopeColumn:
    return ScopeColumn(name, unnest(items, position=False, outer=outer)[0].value)


def count_up(node: exp.Anonymous, scope: Scope) -> list[ScopeColumn]:
    """Compiles Spark's range(end) or range(start, end, step), which gives a column `id`."""
    bounds = [scope.compile(argument) for argument in node.expressions[:3]]
    if not bounds or any(bound.family != "integer" for bound in bounds):
        raise QueryError("range() takes one to three integers.", line_of(node))
    return [ScopeColumn("id", build("unnest(range($0*))", "BIGINT", *bounds))]
