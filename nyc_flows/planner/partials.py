"""The columns of a partial result, as the rules for merging aggregates ask for them."""

from collections.abc import Sequence
from dataclasses import dataclass

from nyc_flows.sql.aggregate_calls import arguments_of, filled, with_arguments
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.expressions import AggregateCall
from nyc_flows.sql.syntax import Node, exact_form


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

    def _add(self, expression: Node, columns: dict[str, Node]) -> str:
        form = exact_form(expression)
        if form not in self._names:
            self._names[form] = f"p{len(self._names)}"
            columns[self._names[form]] = expression
        return self._names[form]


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
