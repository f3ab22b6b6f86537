"""The input columns that one output column of a query is computed from."""

from collections.abc import Mapping
from typing import NamedTuple

from nyc_flows.model.schema import Schema
from nyc_flows.sql.binder import open_binder
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.operators import InputScan, Operator
from nyc_flows.sql.query import Query


class InputColumn(NamedTuple):
    """A column of one of a query's inputs."""

    input: str
    column: str


def column_origins(query: Query, inputs: Mapping[str, Schema], position: int) -> list[InputColumn] | None:
    """The columns whose values go into the query's column at `position`, or None if the query cannot be followed.

    Columns that only decide which rows there are, as in a WHERE clause, are not among them.
    """
    root = _plan(query, inputs)
    return None if root is None else origins_in_plan(root, position)


def all_column_origins(query: Query, inputs: Mapping[str, Schema]) -> list[list[InputColumn]] | None:
    """What `column_origins` gives for each of the query's columns, from one plan."""
    root = _plan(query, inputs)
    return None if root is None else [origins_in_plan(root, position) for position in range(len(query.columns))]


def _plan(query: Query, inputs: Mapping[str, Schema]) -> Operator | None:
    with open_binder(inputs) as binder:
        try:
            return binder.plan(query.sql)
        except UnreadableQueryError:
            return None


def origins_in_plan(operator: Operator, position: int) -> list[InputColumn]:
    """The input columns whose values go into an operator's column."""
    origins: list[InputColumn] = []
    pending = [(operator, position)]
    seen: set[tuple[Operator, int]] = set()
    while pending:
        operator, position = column = pending.pop()
        if column in seen:
            continue
        seen.add(column)
        if isinstance(operator, InputScan):
            origins.append(InputColumn(operator.input, operator.schema[position].name))
        else:
            pending += map(operator.locate, reversed(operator.columns[position].references))
    return list(dict.fromkeys(origins))
