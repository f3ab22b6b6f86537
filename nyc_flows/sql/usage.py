"""Which columns of a plan can affect its result."""

from collections.abc import Mapping, Set

from nyc_flows.model.schema import Schema
from nyc_flows.sql.expressions import Expression, referenced_by
from nyc_flows.sql.operators import InputScan, Operator, bottom_up

UsedColumns = Mapping[Operator, Set[int]]
"""For each operator of a plan, the positions of the columns that can affect the plan's result."""


def used_columns(root: Operator) -> UsedColumns:
    """Follows the result's columns, and everything that decides its rows, back to the scans."""
    operators = bottom_up(root)
    used: dict[Operator, set[int]] = {operator: set() for operator in operators}
    used[root].update(range(len(root.columns)))
    for operator in reversed(operators):
        for position in referenced_by(used_expressions(operator, used)):
            child, in_child = operator.locate(position)
            used[child].add(in_child)
    return used


def used_expressions(operator: Operator, used: UsedColumns) -> list[Expression]:
    """The expressions of `operator` that can affect the plan's result."""
    return [*operator.row_expressions, *(operator.columns[position] for position in sorted(used[operator]))]


def columns_read(root: Operator, inputs: Mapping[str, Schema]) -> dict[str, Schema]:
    """For each input, the columns that can affect the plan's result, in the input's own order."""
    read = {
        (operator.input, operator.schema[position])
        for operator, positions in used_columns(root).items()
        if isinstance(operator, InputScan)
        for position in positions
    }
    return {name: tuple(column for column in schema if (name, column) in read) for name, schema in inputs.items()}
