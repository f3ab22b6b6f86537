"""Calls that give rows: explode and its kin, UNNEST and range."""

import re

from sqlglot import exp

from nyc_flows.sql.dialects.types import parts
from nyc_flows.sql.dialects.value import Value, build
from nyc_flows.sql.mistake import Mistake
from nyc_flows.sql.rules.parse_query import line_of
from nyc_flows.sql.rules.resolve_name import Field, Scope

_GENERATOR = re.compile(r"(?P<position>pos)?explode(?P<outer>_outer)?", re.IGNORECASE)


def is_generator(node: object, scope: Scope) -> bool:
    has_them = scope.dialect.name in ("spark", "databricks", "hive")
    return has_them and isinstance(node, exp.Anonymous) and bool(_GENERATOR.fullmatch(node.name))


def explode_list(node: exp.Expr, names: list[str], scope: Scope, *, outer: bool = False) -> list[Field]:
    """Select items that together give a row for each item of the list or map."""
    kind = _GENERATOR.fullmatch(node.name)
    values = [scope.compile(argument) for argument in node.expressions]
    if not kind or len(values) != 1 or values[0].family not in ("list", "map"):
        raise Mistake(f"{node.name}() takes one array or map.", line_of(node))
    fields = unnest(values[0], position=bool(kind["position"]), outer=outer or bool(kind["outer"]))
    if names and len(names) != len(fields):
        raise Mistake(f"{node.name}() gives {len(fields)} columns here, but {len(names)} are named.", line_of(node))
    return [Field(name, field.value) for name, field in zip(names, fields, strict=True)] if names else fields


def unnest(value: Value, *, position: bool, outer: bool = False) -> list[Field]:
    """With `outer`, an empty or null list gives one row of nulls."""
    if value.is_random:
        raise Mistake("A random list cannot be exploded in place. Compute it in a subquery.")
    lists = {"col": "$0"} if value.family == "list" else {"key": "map_keys($0)", "value": "map_values($0)"}
    columns = [(name, items, part.type) for (name, items), part in zip(lists.items(), parts(value.type), strict=True)]
    if position:
        columns.insert(0, ("pos", f"CAST(range(len({columns[0][1]})) AS INTEGER[])", "INTEGER"))
    template = "unnest(CASE WHEN len({0}) > 0 THEN {0} ELSE [NULL] END)" if outer else "unnest({0})"
    return [Field(name, build(template.format(items), type_, value)) for name, items, type_ in columns]


def count_up(node: exp.Anonymous, scope: Scope) -> list[Field]:
    """Spark's range(end) and range(start, end, step)."""
    bounds = [scope.compile(argument) for argument in node.expressions[:3]]
    if not bounds or any(bound.family != "integer" for bound in bounds):
        raise Mistake("range() takes one to three integers.", line_of(node))
    return [Field("id", build("unnest(range($0*))", "BIGINT", *bounds))]
