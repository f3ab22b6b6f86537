"""Compiles ORDER BY, LIMIT and OFFSET."""

from dataclasses import replace

from sqlglot import exp

from nyc_flows.dialects.compiler.compile_window import direction_of
from nyc_flows.dialects.compiler.resolve_name import Scope, ScopeColumn
from nyc_flows.dialects.core.parse_query import allow_only, line_of, unsupported
from nyc_flows.dialects.rules.aggregate_rows import not_a_position
from nyc_flows.dialects.rules.not_a_number import is_unordered, nan_first_key
from nyc_flows.dialects.rules.order_nested import is_nested, sortable
from nyc_flows.sql.errors import QueryError


def sort_rows(node: exp.Expr, outputs: list[ScopeColumn], scope: Scope) -> list[str]:
    """Those of the three clauses that the query has. `outputs` is its select list."""
    clauses = []
    # SORT BY orders each of Spark's partitions alone, so it matters only for the rows that a LIMIT keeps.
    partly = node.args.get("limit") and (node.args.get("sort") or node.args.get("cluster"))
    if order := node.args.get("order") or partly:
        scope = replace(scope, preferred=tuple(outputs))
        clauses.append(f"ORDER BY {', '.join(sql for key in order.expressions for sql in _keys(key, outputs, scope))}")
    if limit := node.args.get("limit"):
        clauses += _limit(limit, scope)
    if offset := node.args.get("offset"):
        clauses.append(f"OFFSET {scope.compile(offset.expression).sql}")
    return clauses


def position_in(node: exp.Expr, outputs: list[ScopeColumn]) -> int | None:
    """If the node is a bare number, the index from 0 of the output that it stands for."""
    if not (isinstance(node, exp.Literal) and node.is_int):
        return None
    if not 1 <= int(node.name) <= len(outputs):
        raise QueryError(f"There is no column {node.name}: the select list has {len(outputs)}.", line_of(node))
    return int(node.name) - 1


def _keys(key: exp.Ordered, outputs: list[ScopeColumn], scope: Scope) -> list[str]:
    direction = direction_of(key)
    node = key.this
    if isinstance(node, exp.Var) and node.name.upper() == "ALL":
        return [f"{i} {direction}" for i in range(1, len(outputs) + 1)]
    named = [i for i, field in enumerate(outputs) if field.name.lower() == node.name.lower()]
    is_output = isinstance(node, exp.Column) and not node.table and len(named) == 1
    position = named[0] if is_output else position_in(node, outputs)
    value = scope.compile(node) if position is None else outputs[position].value
    keys = [not_a_position(sortable(value)) if position is None or is_nested(value) else str(position + 1)]
    if is_unordered(scope.dialect, value):
        keys.insert(0, nan_first_key(value).sql)
    return [f"{sql} {direction}" for sql in keys]


def _limit(limit: exp.Expr, scope: Scope) -> list[str]:
    allow_only(limit, scope.dialect.name, "expression", "count", "direction", "limit_options")
    options = limit.args.get("limit_options")
    if options and (options.args.get("percent") or options.args.get("with_ties")):
        raise unsupported(limit, scope.dialect.name)
    count = limit.args.get("expression") or limit.args.get("count") or exp.Literal.number(1)
    return [] if isinstance(count, exp.Var) else [f"LIMIT {scope.compile(count).sql}"]
