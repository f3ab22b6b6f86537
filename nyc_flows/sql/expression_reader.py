"""Reads the expressions in the JSON that DuckDB's `json_serialize_plan` gives."""

import json
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from nyc_flows.sql.errors import UNKNOWN_CONSTRUCT, UnreadableQueryError
from nyc_flows.sql.expressions import AggregateCall, BoundCall, ColumnRef, Constant, Expression, WindowCall
from nyc_flows.sql.syntax import Node

Binding = tuple[int, int]
"""DuckDB's identity for a column: the number of the operator that makes it, and its position there."""

UNKNOWN_TYPE = ""

_LAYOUT = frozenset({"alias", "query_location", "query_location_length"})
# A position within these counts a lambda's parameters, not the operator's columns.
_OWN_SCOPE = frozenset({"function_data", "lambda_expr"})
_NAMED_BY_FUNCTION = frozenset({"BOUND_FUNCTION", "BOUND_AGGREGATE", "WINDOW_AGGREGATE"})


def type_text(type_: Node) -> str:
    """A serialised type in the form of `Expression.type`."""
    return type_["id"] + json.dumps(type_["type_info"]) if type_.get("type_info") else type_["id"]


class ExpressionReader:
    """Reads the expressions of one operator, given the columns that they can refer to."""

    def __init__(self, columns: Sequence[ColumnRef], bindings: Sequence[Binding], *, in_lambda: bool = False) -> None:
        self._columns = columns
        self._bindings = bindings
        self._in_lambda = in_lambda
        self._distinct: dict[tuple[object, ...], Expression] = {}
        self._aliased: dict[str, tuple[Node, Expression]] = {}

    def read_all(self, nodes: Iterable[Node] | None) -> tuple[Expression, ...]:
        """Reads a list of expressions, which DuckDB may have left out if it is empty."""
        return tuple(self.read(node) for node in nodes or ())

    def read_order(self, orders: Iterable[Node] | None) -> tuple[Expression, ...]:
        """Reads the keys of an ORDER BY, without their directions."""
        return self.read_all(order["expression"] for order in orders or ())

    def read(self, node: Node) -> Expression:
        """Reads one expression."""
        if node["expression_class"] == "BOUND_COLUMN_REF":
            binding = (node["binding"]["table_index"], node["binding"]["column_index"])
            return self._column(self._bindings.index(binding), node)
        if node["expression_class"] == "BOUND_REF" and not self._in_lambda:
            return self._column(node["index"], node)

        # DuckDB copies a select item into each use of its alias, so a chain of aliases doubles at every link.
        alias = node.get("alias")
        if alias and alias in self._aliased and self._aliased[alias][0] == node:
            return self._aliased[alias][1]
        operands: list[Expression] = []
        rest = {}
        for key in sorted(node.keys() - _LAYOUT, key=lambda key: (key != "children", key)):
            reader = self._for_lambda() if key in _OWN_SCOPE else self
            rest[key] = reader._take_operands(node[key], operands)
        details = json.dumps(rest)
        identity = (details, *operands)
        if identity not in self._distinct:
            self._distinct[identity] = self._build(node, tuple(operands), details)
        if alias:
            self._aliased[alias] = (node, self._distinct[identity])
        return self._distinct[identity]

    def _column(self, position: int, node: Node) -> ColumnRef:
        column = self._columns[position]
        # If we had an operator's output in the wrong order, every proof about the plan would be void.
        if column.type.partition("{")[0] not in (node["return_type"]["id"], UNKNOWN_TYPE):
            raise UnreadableQueryError(UNKNOWN_CONSTRUCT)
        return column

    def _for_lambda(self) -> "ExpressionReader":
        if self._in_lambda:
            return self
        reader = ExpressionReader(self._columns, self._bindings, in_lambda=True)
        reader._distinct = self._distinct
        return reader

    def _take_operands(self, value: Any, operands: list[Expression]) -> Any:
        """Moves the expressions within `value` to `operands`, and returns what is left of it."""
        if isinstance(value, list):
            # Without a comprehension, which would use more of Python's stack for each term of a long sum.
            return list(map(self._take_operands, value, repeat(operands)))
        if not isinstance(value, dict):
            return value
        if "expression_class" in value:
            operands.append(self.read(value))
            return "operand"
        return {key: self._take_operands(item, operands) for key, item in value.items()}

    def _build(self, node: Node, operands: tuple[Expression, ...], details: str) -> Expression:
        if node["expression_class"] == "BOUND_CONSTANT":
            type_ = type_text(node["value"]["type"])
            return Constant(
                type=type_, details=details, text=node["value"].get("value") if type_ == "VARCHAR" else None
            )
        name = node["qname"]["path"][-1] if node["type"] in _NAMED_BY_FUNCTION else node["type"]
        if name == "OPERATOR_CAST" and node["function_data"]["try_cast"]:
            name = "try_cast"
        common: Node = {
            "name": name.lower().removeprefix("window_"),
            # DuckDB leaves out the type where it is always the same, as for AND.
            "type": type_text(node["return_type"]) if "return_type" in node else "BOOLEAN",
            "operands": operands,
            "details": details,
        }
        arguments = operands[: len(node.get("children") or ())]
        if node["expression_class"] == "BOUND_AGGREGATE":
            order = self.read_order((node.get("order_bys") or {}).get("orders"))
            distinct = node["aggregate_type"] != "NON_DISTINCT"
            return AggregateCall(**common, arguments=arguments, order=order, distinct=distinct)
        if node["expression_class"] == "BOUND_WINDOW":
            return WindowCall(
                **common,
                arguments=arguments,
                partition=self.read_all(node.get("partitions")),
                order=self.read_order(node.get("orders")),
                counts_rows=node["start"].endswith("_ROWS") or node["end"].endswith("_ROWS"),
            )
        return BoundCall(**common)
