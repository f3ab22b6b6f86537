"""Reads those operators of a serialised plan that need nothing but their own JSON and their children."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nyc_flows.sql import operators
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.expression_reader import UNKNOWN_TYPE, Binding, ExpressionReader, type_text
from nyc_flows.sql.expressions import BoundCall, ColumnRef, Constant, Expression, calls_in, conjuncts
from nyc_flows.sql.join_conditions import with_join_conditions
from nyc_flows.sql.operators import Operator
from nyc_flows.sql.syntax import Node

_SEVERAL_ROWS_ERROR = "More than one row returned by a subquery"


@dataclass(frozen=True)
class NumberedOperator:
    """An operator, with the identities by which DuckDB knows its columns."""

    operator: Operator
    bindings: list[Binding]


class ChildColumns:
    """The children of the operator that is being read, with their columns side by side."""

    def __init__(self, outputs: Sequence[NumberedOperator]) -> None:
        self.operators = tuple(output.operator for output in outputs)
        self.bindings = [binding for output in outputs for binding in output.bindings]
        types = [column.type for operator in self.operators for column in operator.columns]
        self.columns = tuple(ColumnRef(position=position, type=type_) for position, type_ in enumerate(types))
        self.reader = ExpressionReader(self.columns, self.bindings)


def read_projection(node: Node, children: ChildColumns) -> NumberedOperator:
    """A select list."""
    columns = children.reader.read_all(node["expressions"])
    (child,) = children.operators
    if isinstance(child, operators.Aggregation) and _refuses_several_rows(columns):
        child = replace(child, of_one_row=True)
    return numbered(operators.Projection(children=(child,), columns=columns), node)


def _refuses_several_rows(columns: Sequence[Expression]) -> bool:
    messages = (call.operands[0] for call in calls_in(columns) if call.name == "error")
    return any(isinstance(one, Constant) and (one.text or "").startswith(_SEVERAL_ROWS_ERROR) for one in messages)


def read_aggregation(node: Node, children: ChildColumns) -> NumberedOperator:
    """GROUP BY, or a grand total."""
    groups = children.reader.read_all(node.get("groups"))
    calls = children.reader.read_all(node.get("expressions"))
    groupings = tuple(
        BoundCall(name="grouping", type="BIGINT", operands=tuple(groups[position] for position in positions))
        for positions in node.get("grouping_functions") or ()
    )
    aggregation = operators.Aggregation(
        children=children.operators,
        columns=(*groups, *calls, *groupings),
        row_expressions=groups,
        groups=groups,
        grouping_sets=tuple(map(frozenset, node.get("grouping_sets") or [range(len(groups))])),
    )
    bindings = [
        *_bindings(node["group_index"], groups),
        *_bindings(node["aggregate_index"], calls),
        *_bindings(node["groupings_index"], groupings),
    ]
    return NumberedOperator(aggregation, bindings)


def read_set_operation(node: Node, kind: str, children: ChildColumns) -> NumberedOperator:
    """UNION, EXCEPT or INTERSECT, as `kind` says."""
    width = node["column_count"]
    if any(len(child.columns) != width for child in children.operators):
        raise UnreadableQueryError(f"a {kind} that the planner cannot follow")
    # The rows that EXCEPT gives all come from its first child.
    sources = children.columns[:width] if kind == "EXCEPT" else children.columns
    operation = operators.SetOperation(
        children=children.operators,
        columns=tuple(
            BoundCall(name=kind.lower(), type=sources[position].type, operands=sources[position::width])
            for position in range(width)
        ),
        row_expressions=() if kind == "UNION" and node["setop_all"] else children.columns,
        details=f"{kind} {node['setop_all']}",
        kind=kind,
    )
    return numbered(operation, node)


def read_with_more_columns(node: Node, kind: str, children: ChildColumns) -> NumberedOperator:
    """WINDOW or UNNEST, which add columns to their child's."""
    added = children.reader.read_all(node["expressions"])
    columns = (*children.columns, *added)
    if kind == "WINDOW":
        windowing = operators.Windowing(children=children.operators, columns=columns)
        return NumberedOperator(windowing, children.bindings + _bindings(node["window_index"], added))
    expansion = operators.Expansion(children=children.operators, columns=columns, row_expressions=added)
    return NumberedOperator(expansion, children.bindings + _bindings(node["unnest_index"], added))


def read_with_same_columns(node: Node, kind: str, children: ChildColumns) -> Operator:
    """FILTER, ORDER_BY, DISTINCT, LIMIT or SAMPLE, which pass on their child's columns."""
    reader = children.reader
    same: Node = {"children": children.operators, "columns": children.columns}
    if kind == "FILTER":
        conditions = tuple(conjuncts(reader.read_all(node["expressions"])))
        same["children"] = (with_join_conditions(children.operators[0], conditions),)
        return operators.RowFilter(**same, row_expressions=conditions)
    if kind == "ORDER_BY":
        keys = reader.read_order(node["orders"])
        return operators.Sorting(**same, row_expressions=keys, details=_directions(node["orders"]))
    if kind == "DISTINCT":
        orders = (node.get("order_by") or {}).get("orders") or []
        keys, order = reader.read_all(node["distinct_targets"]), reader.read_order(orders)
        details = _directions(orders)
        return operators.Deduplication(**same, row_expressions=keys + order, details=details, keys=keys, order=order)
    if kind == "LIMIT":
        bounds = (node["limit_val"], node["offset_val"])
        computed = reader.read_all(bound["expression"] for bound in bounds if bound.get("expression"))
        details = json.dumps([{**bound, "expression": None} for bound in bounds])
        return operators.RowLimit(**same, row_expressions=computed, details=details)
    return operators.Sampling(**same, details=json.dumps(node["sample_options"]))


def _directions(orders: Sequence[Node]) -> str:
    return json.dumps([(order["type"], order["null_order"]) for order in orders])


def read_table_function(node: Node, children: ChildColumns) -> NumberedOperator:
    """A function in FROM, such as range or unnest. It has a child if its arguments are not constants."""
    # Constant arguments are left out. DuckDB has evaluated them, so `range(now(), …)` would never read the same twice.
    name, types = node["qname"]["path"][-1], node["returned_types"]
    made = tuple(
        BoundCall(
            name=name,
            type=type_text(types[column["index"]]) if column["index"] < len(types) else UNKNOWN_TYPE,
            operands=children.columns,
            details=str(column["index"]),
        )
        for column in node["column_indexes"]
    )
    passed = node.get("projected_input") or []
    expansion = operators.Expansion(
        children=children.operators,
        columns=(*made, *(children.columns[position] for position in passed)),
        row_expressions=children.columns,
        details=name,
    )
    return NumberedOperator(expansion, _bindings(node["table_index"], made) + [children.bindings[at] for at in passed])


def read_values(node: Node, children: ChildColumns) -> NumberedOperator:
    """A VALUES list."""
    rows = [children.reader.read_all(row) for row in node["expressions"]]
    columns = tuple(
        BoundCall(name="values", type=type_text(type_), operands=tuple(row[position] for row in rows))
        for position, type_ in enumerate(node["expr_types"])
    )
    return numbered(operators.Expansion(children=children.operators, columns=columns, details=str(len(rows))), node)


def read_no_rows(node: Node) -> NumberedOperator:
    """An empty relation, from which DuckDB gets the aggregates of a correlated subquery that finds no rows."""
    columns = opaque_columns("no_rows", [type_text(type_) for type_ in node["return_types"]], ())
    bindings = [(binding["table_index"], binding["column_index"]) for binding in node["bindings"]]
    return NumberedOperator(operators.Expansion(columns=columns, details="no rows"), bindings)


def opaque_columns(name: str, types: Sequence[str], operands: tuple[Expression, ...]) -> tuple[Expression, ...]:
    """Columns of which we know only that they may depend on any of `operands`."""
    return tuple(
        BoundCall(name=name, type=type_, operands=operands, details=str(position))
        for position, type_ in enumerate(types)
    )


def numbered(operator: Operator, node: Node) -> NumberedOperator:
    """`operator`, whose columns DuckDB knows by the number that `node` gives it."""
    return NumberedOperator(operator, _bindings(node["table_index"], operator.columns))


def _bindings(table_index: int, columns: Sequence[Expression]) -> list[Binding]:
    return [(table_index, position) for position in range(len(columns))]
