"""The columns of a partial result, as the rules for merging aggregates ask for them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nyc_flows.model.schema import Column
from nyc_flows.planner.split import NotSplitError
from nyc_flows.sql.aggregate_calls import arguments_of, filled, with_arguments
from nyc_flows.sql.binder import Binder, BoundColumn
from nyc_flows.sql.catalog import function_name
from nyc_flows.sql.expressions import AggregateCall
from nyc_flows.sql.syntax import Node, exact_form, nodes_in

# A table drops nanoseconds, and its integers have 38 digits at most.
_EXACT_ONLY_AS_TEXT = ("TIMESTAMP_NS", "HUGEINT", "UHUGEINT")
_CHANGED_BY_STORAGE = re.compile(rf'\b({"|".join(_EXACT_ONLY_AS_TEXT)}|AGGREGATE_STATE)\b|"NULL"')


class PartialColumns:
    """What each slice computes: the keys that it groups by, and aggregates. Each expression gets one column."""

    def __init__(self, keys: Sequence[Node]) -> None:
        self.keys: dict[str, Node] = {}
        """By the column's name. The query's own keys come first."""
        self.aggregates: dict[str, Node] = {}
        self._names: dict[str, str] = {}
        for key in keys:
            self.key(key)

    def key(self, expression: Node) -> str:
        """Makes the slices group by `expression`, and returns the name of its column."""
        return self._add(expression, self.keys)

    def aggregate(self, expression: Node) -> str:
        """Makes the slices compute `expression` for each group, and returns the name of its column."""
        return self._add(expression, self.aggregates)

    def stored(self, column: BoundColumn) -> Column:
        """How a table holds one of these columns, so that a cast gives back each value as it was."""
        # A total of integers is a HUGEINT too, but 38 digits are room enough for it, and quicker to read than text.
        is_total = column.name in self.aggregates and _is_total(self.aggregates[column.name])
        if column.type in _EXACT_ONLY_AS_TEXT and not is_total:
            return Column(column.name, "VARCHAR")
        if column.stored_type is None or (_CHANGED_BY_STORAGE.search(column.type) and not is_total):
            raise NotSplitError(f"an aggregation over values of the type {column.type}, which cannot be stored")
        return Column(column.name, column.stored_type)

    def _add(self, expression: Node, columns: dict[str, Node]) -> str:
        form = exact_form(expression)
        if form not in self._names:
            self._names[form] = f"p{len(self._names)}"
            columns[self._names[form]] = expression
        return self._names[form]


def _is_total(aggregate: Node) -> bool:
    """Whether `aggregate` is a sum, or an aggregate's state, which is made of sums and counts."""
    is_state = any(node.get("export_state") for node in nodes_in(aggregate))
    return is_state or function_name(aggregate) in ("sum", "count_if", "countif")


@dataclass(frozen=True)
class CallToMerge:
    """One of the user's aggregate calls, with the means to have each slice compute something in its place."""

    syntax: Node
    bound: AggregateCall
    result_type: str
    """As SQL spells it."""
    columns: PartialColumns
    binder: Binder

    @property
    def arguments(self) -> list[Node]:
        """The arguments as the user wrote them."""
        return arguments_of(self.syntax)

    @property
    def orders(self) -> list[Node]:
        """The items of the call's own ORDER BY."""
        return self.syntax["order_bys"]["orders"]

    def expression(self, template: str) -> Node:
        """The SQL expression `template`, with the call's arguments in place of _0, _1, …"""
        return filled(template, self.arguments, self.binder)

    def variant(self, name: str, arguments: Sequence[Node], *, skip_null_values: bool = False) -> Node:
        """A call of the aggregate `name` with this call's ORDER BY and FILTER.

        With `skip_null_values`, it also leaves out the rows in which this call's first argument is null.
        """
        call = with_arguments(self.syntax, arguments, name)
        if skip_null_values:
            condition = self.expression("_0 IS NOT NULL")
            if call["filter"]:
                condition = filled("_0 AND _1", [call["filter"], condition], self.binder)
            call["filter"] = condition
        return call

    def partial(self, name: str, arguments: Sequence[Node] | None = None, *, skip_null_values: bool = False) -> str:
        """The column in which each slice computes a `variant`, by default on this call's own arguments."""
        arguments = self.arguments if arguments is None else arguments
        return self.columns.aggregate(self.variant(name, arguments, skip_null_values=skip_null_values))

    def had_rows(self) -> str:
        """The condition that a partial row stands for at least one row that passes this call's FILTER."""
        count = self.columns.aggregate({**self.expression("count(*)"), "filter": self.syntax["filter"]})
        return f"{count} > 0"
