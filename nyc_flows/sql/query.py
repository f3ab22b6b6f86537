"""A compiled query."""

import re
from dataclasses import dataclass

from nyc_flows.model.schema import Schema, quote


@dataclass(frozen=True)
class Query:
    """A transform or a check, compiled to DuckDB's SQL."""

    sql: str
    """One DuckDB SELECT that reads nothing but its inputs, each by its `view_name`."""
    columns: Schema
    """The result by position: names as the user wrote them, unique in any letter case, and stored types."""


_PREFIX = "__in_"


def view_name(input_name: str) -> str:
    """The name by which a query reads an input. Its prefix keeps a CTE called `trips` from hiding {{trips}}."""
    return _PREFIX + input_name.lower()


def input_name(view: str) -> str | None:
    """The input that a table name in a query stands for, or None if it is not an input's."""
    return view.lower().removeprefix(_PREFIX) if view.lower().startswith(_PREFIX) else None


def readable(query: Query) -> str:
    """The query laid out for a person, with its inputs as {{name}}."""
    import sqlglot
    from sqlglot.errors import SqlglotError

    try:
        text = sqlglot.transpile(query.sql, "duckdb", pretty=True)[0]
    except SqlglotError:
        text = query.sql
    return re.sub(rf'"?{_PREFIX}(\w+)"?', r"{{\1}}", text)


def define_input(name: str, rows: str) -> str:
    """The statement that gives the input `name` the rows of the query `rows`."""
    return f"CREATE OR REPLACE TEMP VIEW {quote(view_name(name))} AS {rows}"
