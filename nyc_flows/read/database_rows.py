"""Applies a read connector's rename, schema and mode to the rows of a database."""

import re
from typing import TYPE_CHECKING, NamedTuple

from nyc_flows.connections.databases.source import Extract
from nyc_flows.errors import FlowsError
from nyc_flows.schema import Column, Schema, find_column, literal, quote, stored_type
from nyc_flows.spec.components import Read

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Rows(NamedTuple):
    columns: Schema
    kept: str
    rejects: str | None
    """A query with the columns of REJECTS, if any value may be rejected."""


def shape_rows(connection: "DuckDBPyConnection", read: Read, extract: Extract) -> Rows:
    renamed = _renamed(read, extract.columns)
    declared = {
        find_column(renamed, name, read.locate("schema", name)).name: _declared_type(read, name, type_)
        for name, type_ in read.spec.columns.items()
    }
    columns = tuple(Column(c.name, declared.get(c.name, c.type)) for c in renamed)
    source = f"({extract.query}) AS source({', '.join(quote(c.name) for c in columns)})"
    casts = {old.name: _cast(old, new.type) for old, new in zip(renamed, columns, strict=True) if old != new}
    kept = (
        f"SELECT {', '.join(f'{casts.get(c.name, quote(c.name))} AS {quote(c.name)}' for c in columns)} FROM {source}"
    )
    if not casts:
        return Rows(columns, kept, None)

    reason = f"CASE {' '.join(_fault(name, cast, declared[name]) for name, cast in casts.items())} END"
    rejects = (
        f"FROM (SELECT {literal(read.spec.table or 'the query')} AS object, row_number() OVER () AS line, "
        f"CAST(to_json(source) AS VARCHAR) AS raw, {reason} AS reason FROM {source}) WHERE reason IS NOT NULL"
    )
    if read.spec.mode == "failfast":
        for name, line, _, why in connection.execute(f"{rejects} LIMIT 1").fetchall():
            raise FlowsError(f"Row {line} of {name}: {why}. Change the type, or the mode.", read.locate("schema"))
        return Rows(columns, kept, None)
    return Rows(columns, f"{kept} WHERE {reason} IS NULL" if read.spec.mode == "dropmalformed" else kept, rejects)


def _renamed(read: Read, columns: Schema) -> Schema:
    names = {old.lower(): new for old, new in read.spec.rename.items()}
    renamed = tuple(Column(names.get(c.name.strip().lower(), c.name.strip()), c.type) for c in columns)
    lowered = [column.name.lower() for column in renamed]
    for column in renamed:
        if lowered.count(column.name.lower()) > 1 or not column.name:
            fix = "Give each column a name of its own, in a query or with rename."
            raise FlowsError(f"The source has no single column '{column.name}'. {fix}", read.locate(read.spec.source))
    return renamed


def _declared_type(read: Read, column: str, type_: str) -> str:
    import duckdb

    try:
        return stored_type(duckdb.sqltype(type_), column)
    except duckdb.Error:
        raise FlowsError(f"'{type_}' is not a type.", read.locate("schema", column)) from None


def _cast(column: Column, type_: str) -> str:
    """Null for a value that the type cannot hold. DuckDB would round a fraction to make it fit an integer."""
    name = quote(column.name)
    cast = f"TRY_CAST({name} AS {type_})"
    if re.fullmatch(r"\w*INT(EGER)?", type_):
        return f"CASE WHEN coalesce(TRY_CAST({name} AS DOUBLE) % 1, 0) = 0 THEN {cast} END"
    return cast


def _fault(column: str, cast: str, type_: str) -> str:
    text = (
        f"{literal(f'the column {column} holds ')} || CAST({quote(column)} AS VARCHAR) || {literal(f', not a {type_}')}"
    )
    return f"WHEN {quote(column)} IS NOT NULL AND {cast} IS NULL THEN {text}"
