"""Expands a star in a select list."""

from dataclasses import replace

from sqlglot import exp

from nyc_flows.dialects.compiler.resolve_name import Scope, ScopeColumn, resolve_name
from nyc_flows.dialects.core.parse_query import allow_only, line_of
from nyc_flows.dialects.core.types import parts
from nyc_flows.dialects.rules.nest_values import read_field
from nyc_flows.model.errors import suggest
from nyc_flows.sql.errors import QueryError
from nyc_flows.sql.query import input_name


def expand_star(node: exp.Star | exp.Column, scope: Scope) -> list[ScopeColumn]:
    """The columns that `*`, `table.*` or `struct.*` stands for, after its EXCEPT, REPLACE and RENAME."""
    star = node.this if isinstance(node, exp.Column) else node
    allow_only(star, scope.dialect.name, "except_", "replace", "rename")
    fields = _all(node, scope)
    for item in star.args.get("except_") or []:
        dropped = _named(item, fields)
        fields = [field for field in fields if field not in dropped]
    for item in star.args.get("replace") or []:
        replaced = _named(item.args["alias"], fields)
        fields = [replace(f, value=scope.compile(item.this)) if f in replaced else f for f in fields]
    for item in star.args.get("rename") or []:
        renamed = _named(item.this, fields)
        fields = [replace(f, name=item.alias) if f in renamed else f for f in fields]
    return [ScopeColumn(field.name, field.value) for field in fields]


def _all(node: exp.Star | exp.Column, scope: Scope) -> list[ScopeColumn]:
    if isinstance(node, exp.Star):
        return [field for field in scope.levels[0] if not field.merged]
    table = input_name(node.table) or node.table.lower()
    if in_table := [field for field in scope.levels[0] if field.table == table]:
        return in_table
    value, path = resolve_name(scope, [part.name for part in node.parts[:-1]])
    for name in path:
        value = read_field(value, name)
    if value.family != "struct":
        raise QueryError(f"'{node.table}' is neither a table nor a struct.", line_of(node))
    return [ScopeColumn(name, read_field(value, name)) for name, _ in parts(value.type)]


def _named(node: exp.Expr, fields: list[ScopeColumn]) -> list[ScopeColumn]:
    table = node.text("table").lower()
    found = [field for field in fields if field.name.lower() == node.name.lower() and table in ("", field.table)]
    if not found:
        nearest = suggest(node.name, (field.name for field in fields))
        raise QueryError(f"There is no column '{node.name}' here.{nearest}", line_of(node))
    return found
