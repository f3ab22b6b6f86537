"""Copies rows out of PostgreSQL as Arrow batches, through ADBC."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from nyc_flows.connections.databases import alchemy
from nyc_flows.connections.databases.source import Extract, Source, Spooled, typed, write_spool
from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.connections import DatabaseConnection

_TYPES = {
    **{"bool": "BOOLEAN", "int2": "SMALLINT", "int4": "INTEGER", "int8": "BIGINT", "bytea": "BLOB"},
    **{"float4": "FLOAT", "float8": "DOUBLE", "numeric": "DECIMAL"},
    **{"date": "DATE", "timestamp": "TIMESTAMP", "timestamptz": "TIMESTAMP WITH TIME ZONE"},
}
# ADBC has no exact form for numerics, nor for infinite times. These and all unknown types travel as text.
_SENT_AS_IS = ("bool", "int2", "int4", "int8", "float4", "float8", "bytea")
_SETTINGS = ("SET TRANSACTION READ ONLY", "SET DateStyle = ISO")


def extract(spec: DatabaseConnection, source: Source, duck: Duck, spool: Path) -> Extract:
    with alchemy.transaction(spec, write=False) as connection:
        if source.table:
            query = f"SELECT * FROM {alchemy.quoted(connection, alchemy.find_table(connection, source.table))}"
        else:
            query = source.query
        columns, sent = zip(*_describe(connection, query), strict=True)
    names = ", ".join(f"c{i}" for i in range(len(columns)))
    limit = "" if source.limit is None else f" LIMIT {source.limit}"
    _stream(alchemy.parse_url(spec), f"SELECT {', '.join(sent)} FROM (\n{query}\n) AS q ({names}){limit}", spool)
    with duck.connect() as local:
        return typed(local, spool, columns)


def _describe(connection: sa.Connection, query: str) -> list[tuple[Spooled, str]]:
    """Each column, with the expression that sends it."""
    driver: Any = connection.connection.driver_connection
    # A prepared statement cannot hold a second one, which could end the read-only transaction.
    cursor = driver.execute(f"SELECT * FROM (\n{query}\n) AS q LIMIT 0", prepare=True)
    described = []
    for i, column in enumerate(cursor.description):
        known = driver.adapters.types.get(column.type_code)
        name, brackets = (known.name, "[]" * (known.array_oid == column.type_code)) if known else ("", "")
        digits = (column.precision, column.scale) if name == "numeric" and column.precision and not brackets else None
        spooled = Spooled(column.name, _TYPES.get(name, "VARCHAR") + brackets, digits)
        described.append((spooled, _sent(f"c{i}", name, brackets)))
    return described


def _sent(column: str, type_name: str, brackets: str) -> str:
    value = column if type_name in _SENT_AS_IS else f"{column}::text{brackets}"
    if brackets:
        # ADBC would flatten an array of several dimensions in silence.
        refusal = f"('cast the array of several dimensions to text: ' || {column}::text)::int"
        value = (
            f"CASE WHEN array_ndims({column}) IS NULL OR array_ndims({column}) = 1 OR {refusal} = 0 THEN {value} END"
        )
    elif type_name in ("date", "timestamp", "timestamptz"):
        # DuckDB would read a closing BC as a time zone, or not at all.
        value = f"regexp_replace({value}, '^(\\S+)(.*) BC$', '\\1 (BC)\\2')"
    return f"{value} AS {column}"


def _stream(url: sa.URL, query: str, spool: Path) -> None:
    try:
        from adbc_driver_postgresql import dbapi
        from psycopg.conninfo import make_conninfo
    except ImportError as error:
        raise FlowsError(f"Reading PostgreSQL needs {error.name}. Install 'nyc-flows[postgres]'.") from None

    settings: dict[str, Any] = {**url.translate_connect_args(username="user", database="dbname"), **url.query}
    try:
        with dbapi.connect(make_conninfo(**settings)) as connection, connection.cursor() as cursor:
            for setting in _SETTINGS:
                cursor.execute(setting)
            cursor.execute(query)
            write_spool(cursor.fetch_record_batch(), spool)
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        raise alchemy.explain(error, url) from None
