"""What a query depends on besides its inputs: the clock, and volatile functions such as random().

Both the syntax tree and the plan are searched. The plan shows where a value goes, but the binder evaluates some
expressions itself, such as the arguments of `range(…)`, and those leave no call in it.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from nyc_flows.model.schema import Schema
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.catalog import ClockResolution, function_catalog, function_name, nodes_with_macros
from nyc_flows.sql.expressions import Expression, calls_in, referenced_by
from nyc_flows.sql.operators import Operator, bottom_up
from nyc_flows.sql.query import Query
from nyc_flows.sql.syntax import Node, bare_name, nodes_in

# The parser takes these for columns. The binder calls the function if there is no such column.
_CLOCK_KEYWORDS = {
    "current_date": "current_date",
    "current_time": "get_current_time",
    "current_timestamp": "get_current_timestamp",
    "localtime": "current_localtime",
    "localtimestamp": "current_localtimestamp",
}
_EVALUATED_BY_THE_BINDER = ("TABLE_FUNCTION", "LIMIT_MODIFIER", "PIVOT", "STAR")


@dataclass(frozen=True)
class ClockUse:
    """How a query uses the clock."""

    resolution: ClockResolution
    """`day` if it reads only the date, as `current_date` does, and `instant` if it reads the time of day."""
    function: str
    """A call with that resolution, for messages."""
    decides_rows: bool
    """Whether the clock may decide which rows there are, or their order, as it does in a filter."""
    columns: tuple[str, ...]
    """The result's columns whose values may depend on the clock."""


@dataclass(frozen=True)
class Volatility:
    """What can make a query's result differ between two runs on the same inputs."""

    clock: ClockUse | None
    volatile_function: str | None
    """A call such as `random()`, for messages."""


@dataclass(frozen=True)
class _FunctionUse:
    name: str
    argument_count: int
    label: str

    @property
    def clock(self) -> ClockResolution | None:
        return function_catalog().clock_read_by(self.name, self.argument_count)


def find_volatility(
    query: Query, inputs: Mapping[str, Schema], tree: Node, plan: Operator | None, binder: Binder
) -> Volatility:
    """`tree` is the query's syntax tree, and `plan` its bound plan if that could be read."""
    input_columns = {column.name.lower() for schema in inputs.values() for column in schema}
    uses = list(_uses_in_syntax(tree, input_columns, binder))
    for operator in bottom_up(plan) if plan else ():
        uses += _uses_in_plan([*operator.columns, *operator.row_expressions])
    volatile = next((use.label for use in uses if use.name in function_catalog().volatile), None)
    finest = next((use for wanted in ("instant", "day") for use in uses if use.clock == wanted), None)
    if finest is None:
        return Volatility(None, volatile)

    assert finest.clock
    evaluated = [node for node in nodes_in(tree) if node.get("type") in _EVALUATED_BY_THE_BINDER]
    if plan is None or any(use.clock for use in _uses_in_syntax(evaluated, input_columns, binder)):
        decides_rows, positions = True, set(range(len(query.columns)))
    else:
        decides_rows, positions = _follow_the_clock(plan)
    columns = tuple(query.columns[position].name for position in sorted(positions))
    return Volatility(ClockUse(finest.clock, finest.label, decides_rows, columns), volatile)


def _uses_in_syntax(tree: Any, input_columns: set[str], binder: Binder) -> Iterator[_FunctionUse]:
    for node in nodes_with_macros(tree, binder):
        if name := function_name(node):
            yield _FunctionUse(name, len(node["arguments"]), f"{name}()")
        elif (keyword := bare_name(node)) in _CLOCK_KEYWORDS and keyword not in input_columns:
            yield _FunctionUse(_CLOCK_KEYWORDS[keyword], 0, keyword)


def _uses_in_plan(expressions: Iterable[Expression]) -> Iterator[_FunctionUse]:
    return (_FunctionUse(call.name, len(call.operands), f"{call.name}()") for call in calls_in(expressions))


def _follow_the_clock(root: Operator) -> tuple[bool, set[int]]:
    """Whether the clock reaches anything that decides rows, and the positions of the columns that it reaches."""
    reached: dict[Operator, set[int]] = {}

    def reaches(operator: Operator, expressions: Iterable[Expression]) -> bool:
        sources = map(operator.locate, referenced_by(expressions))
        return any(at in reached[child] for child, at in sources) or any(
            use.clock for use in _uses_in_plan(expressions)
        )

    decides_rows = False
    for operator in bottom_up(root):
        reached[operator] = {at for at, column in enumerate(operator.columns) if reaches(operator, [column])}
        decides_rows = decides_rows or reaches(operator, operator.row_expressions)
    return decides_rows, reached[root]
