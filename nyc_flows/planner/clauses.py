"""The parts of one SELECT, apart from those of its subqueries."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from nyc_flows.sql import catalog


def own_nodes(select: exp.Select) -> Iterator[exp.Expr]:
    """The nodes of a SELECT outside its subqueries."""
    return select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query))


def expression_subqueries(select: exp.Select) -> list[exp.Query]:
    nested = (node for node in own_nodes(select) if node is not select and isinstance(node, exp.Query))
    return [node for node in nested if not (node.arg_key == "this" and _is_source_clause(node.parent, select))]


def _is_source_clause(clause: exp.Expr | None, select: exp.Select) -> bool:
    return isinstance(clause, exp.From | exp.Join) and clause.parent is select


def aggregates(select: exp.Select) -> list[exp.Expr]:
    """The SELECT's aggregate calls, apart from those that are window functions."""
    return [node for node in own_nodes(select) if catalog.is_aggregate(node) and not is_window_function(node)]


def group_keys(select: exp.Select) -> list[exp.Expr]:
    group = select.args.get("group")
    if group is None or not group.args.get("all"):
        return group.expressions if group else []
    return [
        column.unalias()
        for column in select.selects
        if column.find(exp.Column)
        and not any(catalog.is_aggregate(n) or isinstance(n, exp.Window) for n in column.walk())
    ]


def is_window_function(node: exp.Expr) -> bool:
    while node.arg_key == "this" and isinstance(node.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls):
        node = node.parent
    return node.arg_key == "this" and isinstance(node.parent, exp.Window)


def conjuncts(conditions: Iterable[exp.Expr | None]) -> Iterator[exp.Expr]:
    for condition in filter(None, conditions):
        condition = condition.unnest()
        yield from conjuncts([condition.left, condition.right]) if isinstance(condition, exp.And) else [condition]
