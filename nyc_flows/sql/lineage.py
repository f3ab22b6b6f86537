"""The input columns that one output column of a query is computed from."""

from sqlglot import exp

from nyc_flows.sql.analysis import output_names
from nyc_flows.sql.query import input_name

Origin = tuple[str, str]
"""An input's name and one of its columns, in lower case."""


def column_origins(tree: exp.Query, position: int) -> list[Origin]:
    """`tree` comes from `analyse`, which gives every source an alias of its own."""
    sources: dict[str, exp.Expr] = {
        node.alias: node for node in tree.find_all(exp.Table, exp.Subquery, exp.Unnest, exp.Lateral)
    }
    return list(dict.fromkeys(_of_output(tree, position, sources)))


def _of_output(query: exp.Expr, position: int, sources: dict[str, exp.Expr]) -> list[Origin]:
    query = query.unnest()
    if isinstance(query, exp.SetOperation):
        sides = [query.left] if isinstance(query, exp.Except) else [query.left, query.right]
        if not query.args.get("by_name"):
            return [origin for side in sides for origin in _of_output(side, position, sources)]
        name = output_names(query)[position]
        return [origin for side in sides for origin in _of_named(side, output_names(side), name, sources)]
    return _of_expression(query.selects[position], sources) if isinstance(query, exp.Select) else []


def _of_named(query: exp.Expr, names: list[str], name: str, sources: dict[str, exp.Expr]) -> list[Origin]:
    return _of_output(query, names.index(name), sources) if name in names else []


def _of_expression(expression: exp.Expr, sources: dict[str, exp.Expr]) -> list[Origin]:
    origins = []
    for column in expression.find_all(exp.Column, bfs=False):
        source = sources.get(column.table) if column.table else None
        if isinstance(source, exp.Table) and (name := input_name(source.name)):
            origins.append((name, column.name.lower()))
        elif isinstance(source, exp.Subquery):
            renamed = source.alias_column_names
            origins += _of_named(source, [*renamed, *output_names(source)[len(renamed) :]], column.name, sources)
        elif source is not None:
            origins += _of_expression(source, {alias: node for alias, node in sources.items() if node is not source})
    return origins
