"""Asks DuckDB whether a query is valid, and what it gives."""

from collections.abc import Mapping

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import Schema, no_rows, stored_type
from nyc_flows.sql.query import define_input


def describe(inputs: Mapping[str, Schema], sql: str) -> list[tuple[str, str]] | None:
    """For each column of `sql`, its type and the type it is stored as. None if it is not valid over `inputs`."""
    import duckdb

    with Duck().connect(only=[]) as connection:
        for name, columns in inputs.items():
            connection.execute(define_input(name, no_rows(columns) if columns else "SELECT 0 WHERE false"))
        try:
            return [(str(type_), stored_type(type_, "")) for type_ in connection.sql(sql).types]
        except (duckdb.Error, FlowsError):
            return None


def gives(columns: Schema, inputs: Mapping[str, Schema], sql: str) -> bool:
    """Whether `sql` is valid over `inputs`, and has the types of `columns`."""
    return [stored for _, stored in describe(inputs, sql) or []] == [column.type for column in columns]
