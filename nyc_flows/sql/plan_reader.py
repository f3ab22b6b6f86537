"""Reads the JSON that DuckDB's `json_serialize_plan` gives into operators. An unknown operator is an error."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nyc_flows.model.schema import Schema
from nyc_flows.sql import operators
from nyc_flows.sql.errors import UNKNOWN_CONSTRUCT, UnreadableQueryError
from nyc_flows.sql.expression_reader import UNKNOWN_TYPE, Binding, ExpressionReader, type_text
from nyc_flows.sql.expressions import ColumnRef, Constant, Expression, FunctionCall, calls_in, conjuncts
from nyc_flows.sql.join_conditions import with_join_conditions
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
_NUMBER = "limit_rownum"
_SEVERAL_ROWS_ERROR = "More than one row returned by a subquery"


def read_plan(root: Node, inputs: Mapping[str, Schema]) -> Operator:
    """The last operator of a plan in which each input is a table with the input's name."""
    try:
        return _PlanReader(inputs).read(root).operator
    except (LookupError, ValueError) as error:
        raise UnreadableQueryError(UNKNOWN_CONSTRUCT) from error


@dataclass(frozen=True)
class _Output:
    """An operator, with the identities by which DuckDB knows its columns."""

    operator: Operator
    bindings: list[Binding]


class _Children:
    """The children of the operator that is being read, with their columns side by side."""

    def __init__(self, outputs: Sequence[_Output]) -> None:
        self.operators = tuple(output.operator for output in outputs)
        self.bindings = [binding for output in outputs for binding in output.bindings]
        types = [column.type for operator in self.operators for column in operator.columns]
        self.columns = tuple(ColumnRef(position=position, type=type_) for position, type_ in enumerate(types))
        self.reader = ExpressionReader(self.columns, self.bindings)


class _PlanReader:
    def __init__(self, inputs: Mapping[str, Schema]) -> None:
        self._inputs = inputs
        self._ctes: dict[int, Operator] = {}
        self._outer_values: list[operators.OuterValues] = []
        self._correlations = 0

    def read(self, node: Node) -> _Output:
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
            return _numbered(self._ctes[node["cte_index"]], node)
        if kind == "DELIM_GET":
            return _numbered(self._outer_values[-1], node)

        children = _Children([self.read(child) for child in node.get("children") or ()])
        match kind:
            case "GET" if node["qname"]["path"] == ["seq_scan"]:
                return self._scan(node)
            case "GET":
                return _table_function(node, children)
            case "DUMMY_SCAN":
                return _numbered(operators.Expansion(columns=(Constant(type="INTEGER"),)), node)
            case "EMPTY_RESULT":
                return _no_rows(node)
            case "EXPRESSION_GET":
                return _values(node, children)
            case "PROJECTION":
                return _projection(node, children)
            case "AGGREGATE_AND_GROUP_BY":
                return _aggregation(node, children)
            case "UNION" | "EXCEPT" | "INTERSECT":
                return _set_operation(node, kind, children)
            case "WINDOW" | "UNNEST":
                return _with_more_columns(node, kind, children)
            case "FILTER" | "ORDER_BY" | "DISTINCT" | "LIMIT" | "SAMPLE":
                operator = _with_same_columns(node, kind, children)
                kept = node.get("projection_map") or node.get("projections") or range(len(children.columns))
                operator = replace(operator, columns=tuple(children.columns[position] for position in kept))
                return _Output(operator, [children.bindings[position] for position in kept])
        raise UnreadableQueryError("a PIVOT with many values" if kind == "PIVOT" else f"the operator {kind}")

    def _scan(self, node: Node) -> _Output:
        name = node["function_data"]["table"]
        positions = [column["index"] for column in node["column_indexes"]]
        schema = tuple(self._inputs[name][position] for position in positions)
        columns = tuple(Expression(type=type_text(node["returned_types"][position])) for position in positions)
        return _numbered(operators.InputScan(input=name, schema=schema, columns=columns), node)

    def _recursion(self, node: Node) -> _Output:
        if node.get("key_targets"):
            raise UnreadableQueryError("a recursive CTE with USING KEY")
        first = self.read(node["children"][0])
        types = [column.type for column in first.operator.columns]
        self._ctes[node["table_index"]] = operators.Expansion(columns=_results("earlier_rows", types, ()))
        children = _Children([first, self.read(node["children"][1])])
        recursion = operators.Recursion(
            children=children.operators,
            columns=_results("recursion", types, children.columns),
            row_expressions=children.columns,
            details=str(node["union_all"]),
        )
        return _numbered(recursion, node)

    def _join(self, node: Node, operator_kind: str) -> _Output:
        kind = node.get("join_type", "INNER")
        if node.get("delim_flipped") or kind not in _JOINS_WITH_BOTH_SIDES + _JOINS_WITH_THE_LEFT_SIDE:
            raise UnreadableQueryError(f"a join of type {kind}")
        left = self.read(node["children"][0])
        correlation = None
        if operator_kind == "DELIM_JOIN":
            left = _with_row_identity(node, left)
            self._correlations += 1
            correlation = self._correlations
            values = _Children([left]).reader.read_all(node["duplicate_eliminated_columns"])
            outer = operators.OuterValues(children=(left.operator,), columns=values, correlation=correlation)
            self._outer_values.append(outer)
        children = _Children([left, self.read(node["children"][1])])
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
            columns.append(FunctionCall(name="mark", type="BOOLEAN", operands=conditions))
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
        return _Output(join, bindings)


def _with_row_identity(join: Node, left: _Output) -> _Output:
    """The outer rows of a correlated subquery, without the window that DuckDB may have added to number them.

    It numbers them if the subquery uses a list. The numbers only serve to find the rows again, so any would do.
    """
    window, number = join["children"][0], len(left.bindings) - 1
    is_added = window["type"] == "LOGICAL_WINDOW" and [call.get("alias") for call in window["expressions"]] == [_NUMBER]
    if not is_added or number in (join.get("left_projection_map") or [number]):
        return left
    columns = (*left.operator.columns[:number], FunctionCall(name="row_identity", type="BIGINT"))
    return _Output(operators.Projection(children=left.operator.children, columns=columns), left.bindings)


def _join_conditions(node: Node, children: _Children, width: int) -> tuple[Expression, ...]:
    # The right side of a comparison counts positions from the right child's first column.
    right_reader = ExpressionReader(children.columns[width:], children.bindings[width:])
    conditions = [children.reader.read(node[key]) for key in ("condition", "predicate") if node.get(key)]
    for condition in node.get("conditions") or ():
        left = children.reader.read(condition["left"])
        if condition.get("right"):
            sides = (left, right_reader.read(condition["right"]))
            conditions.append(FunctionCall(name=condition["comparison"].lower(), type="BOOLEAN", operands=sides))
        else:
            conditions.append(left)
    return tuple(conjuncts(conditions))


def _projection(node: Node, children: _Children) -> _Output:
    columns = children.reader.read_all(node["expressions"])
    (child,) = children.operators
    if isinstance(child, operators.Aggregation) and _refuses_several_rows(columns):
        child = replace(child, of_one_row=True)
    return _numbered(operators.Projection(children=(child,), columns=columns), node)


def _refuses_several_rows(columns: Sequence[Expression]) -> bool:
    messages = (call.operands[0] for call in calls_in(columns) if call.name == "error")
    return any(isinstance(one, Constant) and (one.text or "").startswith(_SEVERAL_ROWS_ERROR) for one in messages)


def _aggregation(node: Node, children: _Children) -> _Output:
    groups = children.reader.read_all(node.get("groups"))
    calls = children.reader.read_all(node.get("expressions"))
    groupings = tuple(
        FunctionCall(name="grouping", type="BIGINT", operands=tuple(groups[position] for position in positions))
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
    return _Output(aggregation, bindings)


def _set_operation(node: Node, kind: str, children: _Children) -> _Output:
    width = node["column_count"]
    if any(len(child.columns) != width for child in children.operators):
        raise UnreadableQueryError(f"a {kind} that the planner cannot follow")
    # The rows that EXCEPT gives all come from its first child.
    sources = children.columns[:width] if kind == "EXCEPT" else children.columns
    operation = operators.SetOperation(
        children=children.operators,
        columns=tuple(
            FunctionCall(name=kind.lower(), type=sources[position].type, operands=sources[position::width])
            for position in range(width)
        ),
        row_expressions=() if kind == "UNION" and node["setop_all"] else children.columns,
        details=f"{kind} {node['setop_all']}",
        kind=kind,
    )
    return _numbered(operation, node)


def _with_more_columns(node: Node, kind: str, children: _Children) -> _Output:
    added = children.reader.read_all(node["expressions"])
    columns = (*children.columns, *added)
    if kind == "WINDOW":
        windowing = operators.Windowing(children=children.operators, columns=columns)
        return _Output(windowing, children.bindings + _bindings(node["window_index"], added))
    expansion = operators.Expansion(children=children.operators, columns=columns, row_expressions=added)
    return _Output(expansion, children.bindings + _bindings(node["unnest_index"], added))


def _with_same_columns(node: Node, kind: str, children: _Children) -> Operator:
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


def _table_function(node: Node, children: _Children) -> _Output:
    # Constant arguments are left out. DuckDB has evaluated them, so `range(now(), …)` would never read the same twice.
    name, types = node["qname"]["path"][-1], node["returned_types"]
    made = tuple(
        FunctionCall(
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
    return _Output(expansion, _bindings(node["table_index"], made) + [children.bindings[at] for at in passed])


def _values(node: Node, children: _Children) -> _Output:
    rows = [children.reader.read_all(row) for row in node["expressions"]]
    columns = tuple(
        FunctionCall(name="values", type=type_text(type_), operands=tuple(row[position] for row in rows))
        for position, type_ in enumerate(node["expr_types"])
    )
    return _numbered(operators.Expansion(children=children.operators, columns=columns, details=str(len(rows))), node)


def _no_rows(node: Node) -> _Output:
    columns = _results("no_rows", [type_text(type_) for type_ in node["return_types"]], ())
    bindings = [(binding["table_index"], binding["column_index"]) for binding in node["bindings"]]
    return _Output(operators.Expansion(columns=columns, details="no rows"), bindings)


def _results(name: str, types: Sequence[str], operands: tuple[Expression, ...]) -> tuple[Expression, ...]:
    """Columns of which we know only that they may depend on any of `operands`."""
    return tuple(
        FunctionCall(name=name, type=type_, operands=operands, details=str(position))
        for position, type_ in enumerate(types)
    )


def _numbered(operator: Operator, node: Node) -> _Output:
    return _Output(operator, _bindings(node["table_index"], operator.columns))


def _bindings(table_index: int, columns: Sequence[Expression]) -> list[Binding]:
    return [(table_index, position) for position in range(len(columns))]
