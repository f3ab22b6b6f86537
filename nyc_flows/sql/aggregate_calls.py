"""Finds the aggregate calls in a syntax tree, and builds other calls from their arguments."""

from collections.abc import Iterator, Sequence
from typing import Any

from nyc_flows.sql.binder import Binder
from nyc_flows.sql.catalog import function_catalog, function_name, nodes_with_macros
from nyc_flows.sql.syntax import Node, bare_name, nodes_in, rewritten

_GEOMETRIC_MEAN = "exp(avg(ln(_0)))"
_WEIGHTED_AVERAGE = "sum(_0 * _1) / sum(CASE WHEN _0 IS NOT NULL THEN _1 ELSE 0 END)"
# If DuckDB came to define one of these differently, the parts would not bind as the whole does, and be rejected.
_MACRO_BODIES = {
    "geomean": _GEOMETRIC_MEAN,
    "geometric_mean": _GEOMETRIC_MEAN,
    "weighted_avg": _WEIGHTED_AVERAGE,
    "wavg": _WEIGHTED_AVERAGE,
}
_FUNCTION_SCHEMAS = ("", "main", "system", "system.main")

_parsed_templates: dict[str, Node] = {}


def filled(template: str, expressions: Sequence[Node], binder: Binder) -> Node:
    """The SQL expression `template` as a syntax tree, with `expressions` in place of the names _0, _1, …"""
    if template not in _parsed_templates:
        (_parsed_templates[template],) = binder.parse(f"SELECT {template}")["select_list"]
    by_name: dict[str | None, Node] = {f"_{index}": one for index, one in enumerate(expressions)}

    def replacement(node: Node) -> Node | None:
        expression = by_name.get(bare_name(node))
        return expression and {**expression, "alias": node["alias"]}

    return rewritten(_parsed_templates[template], replacement)


def column_node(names: list[str]) -> Node:
    """A reference to the column whose name has these parts."""
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": "", "column_names": names}


def arguments_of(call: Node) -> list[Node]:
    """The arguments of a function call, including the one that a call such as `fare.avg()` has before its name."""
    listed = [argument["expression"] for argument in call["arguments"]]
    # The parser takes that argument for the function's schema.
    path = call["qualified_name"]["path"][:-1]
    return listed if ".".join(path).lower() in _FUNCTION_SCHEMAS else [column_node(path), *listed]


def with_arguments(call: Node, arguments: Sequence[Node], name: str | None = None) -> Node:
    """`call` with other arguments, and perhaps of another function. Its DISTINCT, ORDER BY and FILTER stay."""
    name = name or call["function_name"]
    plain = {"function_name": name, "catalog": "", "schema": "", "qualified_name": {"path": [name]}}
    return {**call, **plain, "arguments": [{"name": "", "expression": argument} for argument in arguments]}


def is_grouping_call(node: Node) -> bool:
    """Whether `node` is GROUPING(…), which says which keys the row's grouping set leaves out."""
    return node.get("type") == "GROUPING_FUNCTION"


def macro_spelled_out(node: Node, binder: Binder) -> Node | None:
    """The expression that `node` stands for, if it calls a built-in macro of mergeable aggregates."""
    body = _MACRO_BODIES.get(function_name(node) or "")
    if body is None:
        return None
    return {**filled(body, arguments_of(node), binder), "alias": node["alias"]}


def aggregate_calls(tree: Any, binder: Binder) -> Iterator[Node]:
    """The calls of aggregates, of GROUPING and of macros that aggregate, other than those in subqueries."""
    catalog = function_catalog()
    for node in nodes_in(tree, into_subqueries=False):
        name = function_name(node)
        if name in catalog.aggregates or is_grouping_call(node):
            yield node
        elif body := macro_spelled_out(node, binder):
            yield from aggregate_calls(body, binder)
        elif name in catalog.macros:
            parts = nodes_with_macros({"class": "FUNCTION", "function_name": name}, binder, into_subqueries=False)
            if any(function_name(part) in catalog.aggregates for part in parts):
                yield node
