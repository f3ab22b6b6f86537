"""A compiled query."""

from dataclasses import dataclass

from nyc_flows.schema import Schema, quote


@dataclass(frozen=True)
class Query:
    sql: str
    """One DuckDB SELECT that reads nothing but its inputs, each by its `view_name`."""
    columns: Schema
    """The result by position: names as the user wrote them, unique in any letter case, and stored types."""


_PREFIX = "__in_"


def view_name(input_name: str) -> str:
    """The prefix keeps a CTE called `trips` from hiding the input {{trips}}."""
    return _PREFIX + input_name.lower()


def input_name(view: str) -> str | None:
    return view.lower().removeprefix(_PREFIX) if view.lower().startswith(_PREFIX) else None


def define_input(name: str, rows: str) -> str:
    """The statement that gives the input `name` the rows of the query `rows`."""
    return f"CREATE OR REPLACE TEMP VIEW {quote(view_name(name))} AS {rows}"
