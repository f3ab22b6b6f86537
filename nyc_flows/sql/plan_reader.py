"""Reads the JSON that DuckDB's `json_serialize_plan` gives into operators. An unknown operator is an error."""

from collections.abc import Mapping
from dataclasses import replace

from nyc_flows.model.schema import Schema
from nyc_flows.sql import operators
from nyc_flows.sql.errors import UNKNOWN_CONSTRUCT, UnreadableQueryError
from nyc_flows.sql.expression_reader import ExpressionReader, type_text
from nyc_flows.sql.expressions import BoundCall, Constant, Expression, conjuncts
from nyc_flows.sql.operator_reader import (
    ChildColumns,
    NumberedOperator,
    numbered,
    opaque_columns,
    read_aggregation,
    read_no_rows,
    read_projection,
    read_set_operation,
    read_table_function,
    read_values,
    read_with_more_columns,
    read_with_same_columns,
)
from nyc_flows.sql.operators import Operator
from nyc_flows.sql.syntax import Node

_JOIN_METHODS = {
    "COMPARISON_JOIN": None,
    "ANY_JOIN": None,
    "DELIM_JOIN": None,
    "CROSS_PRODUCT": None,
    "ASOF_JOIN": "ASOF",
    "POSITIONAL_JOIN": "POSITIONAL",
}
_JOINS_WITH_BOTH_SIDES = ("INNER", "LEFT", "RIGHT", "FULL", "SINGLE")
_JOINS_WITH_THE_LEFT_SIDE = ("SEMI", "ANTI", "MARK")
_ROW_NUMBER_ALIAS = "limit_rownum"


def read_plan(root: Node, inputs: Mapping[str, Schema]) -> Operator:
    """The last operator of a plan in which each input is a table with the input's name."""
    try:
        return _PlanReader(inputs).read(root).operator
    except (LookupError, ValueError) as error:
        raise UnreadableQueryError(UNKNOWN_CONSTRUCT) from error


class _PlanReader:
    def __init__(self, inputs: Mapping[str, Schema]) -> None:
        self._inputs = inputs
        self._ctes: dict[int, Operator] = {}
        self._outer_values: list[operators.OuterValues] = []
        self._correlations = 0

    def read(self, node: Node) -> NumberedOperator:
        # A loop, since generated queries have hundreds of CTEs, each nested in the one before.
        while node["type"] == "LOGICAL_MATERIALIZED_CTE":
            definition, rest = node["children"]
            self._ctes[node["table_index"]] = self.read(definition).operator
            node = rest
        kind = node["type"].removeprefix("LOGICAL_")
        if kind in _JOIN_METHODS:
            return self._join(node, kind)
        if kind == "RECURSIVE_CTE":
            return self._recursion(node)
        if kind == "CTE_REF":
            return numbered(self._ctes[node["cte_index"]], node)
        if kind == "DELIM_GET":
            return numbered(self._outer_values[-1], node)

        children = ChildColumns([self.read(child) for child in node.get("children") or ()])
        match kind:
            case "GET" if node["qname"]["path"] == ["seq_scan"]:
                return self._scan(node)
            case "GET":
                return read_table_function(node, children)
            case "DUMMY_SCAN":
                return numbered(operators.Expansion(columns=(Constant(type="INTEGER"),)), node)
            case "EMPTY_RESULT":
                return read_no_rows(node)
            case "EXPRESSION_GET":
                return read_values(node, children)
            case "PROJECTION":
                return read_projection(node, children)
            case "AGGREGATE_AND_GROUP_BY":
                return read_aggregation(node, children)
            case "UNION" | "EXCEPT" | "INTERSECT":
                return read_set_operation(node, kind, children)
            case "WINDOW" | "UNNEST":
                return read_with_more_columns(node, kind, children)
            case "FILTER" | "ORDER_BY" | "DISTINCT" | "LIMIT" | "SAMPLE":
                operator = read_with_same_columns(node, kind, children)
                kept = node.get("projection_map") or node.get("projections") or range(len(children.columns))
                operator = replace(operator, columns=tuple(children.columns[position] for position in kept))
                return NumberedOperator(operator, [children.bindings[position] for position in kept])
        raise UnreadableQueryError("a PIVOT with many values" if kind == "PIVOT" else f"the operator {kind}")

    def _scan(self, node: Node) -> NumberedOperator:
        name = node["function_data"]["table"]
        positions = [column["index"] for column in node["column_indexes"]]
        schema = tuple(self._inputs[name][position] for position in positions)
        columns = tuple(Expression(type=type_text(node["returned_types"][position])) for position in positions)
        return numbered(operators.InputScan(input=name, schema=schema, columns=columns), node)

    def _recursion(self, node: Node) -> NumberedOperator:
        if node.get("key_targets"):
            raise UnreadableQueryError("a recursive CTE with USING KEY")
        first = self.read(node["children"][0])
        types = [column.type for column in first.operator.columns]
        self._ctes[node["table_index"]] = operators.Expansion(columns=opaque_columns("earlier_rows", types, ()))
        children = ChildColumns([first, self.read(node["children"][1])])
        recursion = operators.Recursion(
            children=children.operators,
            columns=opaque_columns("recursion", types, children.columns),
            row_expressions=children.columns,
            details=str(node["union_all"]),
        )
        return numbered(recursion, node)

    def _join(self, node: Node, operator_kind: str) -> NumberedOperator:
        kind = node.get("join_type", "INNER")
        if node.get("delim_flipped") or kind not in _JOINS_WITH_BOTH_SIDES + _JOINS_WITH_THE_LEFT_SIDE:
            raise UnreadableQueryError(f"a join of type {kind}")
        left = self.read(node["children"][0])
        correlation = None
        if operator_kind == "DELIM_JOIN":
            left = _with_row_identity(node, left)
            self._correlations += 1
            correlation = self._correlations
            values = ChildColumns([left]).reader.read_all(node["duplicate_eliminated_columns"])
            outer = operators.OuterValues(children=(left.operator,), columns=values, correlation=correlation)
            self._outer_values.append(outer)
        children = ChildColumns([left, self.read(node["children"][1])])
        if correlation:
            self._outer_values.pop()

        width = len(left.bindings)
        conditions = _join_conditions(node, children, width)
        kept = list(node.get("left_projection_map") or range(width))
        if kind in _JOINS_WITH_BOTH_SIDES:
            of_right = node.get("right_projection_map") or range(len(children.columns) - width)
            kept += [width + position for position in of_right]
        columns: list[Expression] = [children.columns[position] for position in kept]
        bindings = [children.bindings[position] for position in kept]
        if kind == "MARK":
            columns.append(BoundCall(name="mark", type="BOOLEAN", operands=conditions))
            bindings.append((node["mark_index"], 0))
        join = operators.Joining(
            children=children.operators,
            columns=tuple(columns),
            row_expressions=conditions,
            details=f"{operator_kind} {kind}",
            kind=kind,
            method=_JOIN_METHODS[operator_kind],
            correlation=correlation,
        )
        return NumberedOperator(join, bindings)


def _with_row_identity(join: Node, left: NumberedOperator) -> NumberedOperator:
    """The outer rows of a correlated subquery, without the window that DuckDB may have added to number them.

    It numbers them if the subquery uses a list. The numbers only serve to find the rows again, so any would do.
    """
    window, number = join["children"][0], len(left.bindings) - 1
    aliases = [call.get("alias") for call in window["expressions"]] if window["type"] == "LOGICAL_WINDOW" else []
    if aliases != [_ROW_NUMBER_ALIAS] or number in (join.get("left_projection_map") or [number]):
        return left
    columns = (*left.operator.columns[:number], BoundCall(name="row_identity", type="BIGINT"))
    return NumberedOperator(operators.Projection(children=left.operator.children, columns=columns), left.bindings)


def _join_conditions(node: Node, children: ChildColumns, width: int) -> tuple[Expression, ...]:
    # The right side of a comparison counts positions from the right child's first column.
    right_reader = ExpressionReader(children.columns[width:], children.bindings[width:])
    conditions = [children.reader.read(node[key]) for key in ("condition", "predicate") if node.get(key)]
    for condition in node.get("conditions") or ():
        left = children.reader.read(condition["left"])
        if condition.get("right"):
            sides = (left, right_reader.read(condition["right"]))
            conditions.append(BoundCall(name=condition["comparison"].lower(), type="BOOLEAN", operands=sides))
        else:
            conditions.append(left)
    return tuple(conjuncts(conditions))
