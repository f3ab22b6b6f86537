"""Copies rows out of PostgreSQL as Arrow batches, through ADBC."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from nyc_flows.connections.databases import alchemy
from nyc_flows.connections.databases.spool import Extract, ExtractRequest, SpooledColumn, read_spool, write_spool
from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.connections import DatabaseConnection

_TYPES = {
    "bool": "BOOLEAN",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "numeric": "DECIMAL",
    "bytea": "BLOB",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
}
# ADBC has no exact form for numerics, nor for infinite times. These and all unknown types travel as text.
_SENT_AS_IS = ("bool", "int2", "int4", "int8", "float4", "float8", "bytea")
_SETTINGS = ("SET TRANSACTION READ ONLY", "SET DateStyle = ISO")


def extract(spec: DatabaseConnection, request: ExtractRequest, duck: Duck, spool: Path) -> Extract:
    """Write the requested rows to `spool`."""
    with alchemy.transaction(spec, write=False) as connection:
        if request.table:
            query = f"SELECT * FROM {alchemy.quote_table(connection, alchemy.find_table(connection, request.table))}"
        else:
            query = request.query
        columns, values = _describe(connection, query)
    names = ", ".join(f"c{number}" for number in range(len(columns)))
    limit = "" if request.limit is None else f" LIMIT {request.limit}"
    _stream(alchemy.parse_url(spec), f"SELECT {', '.join(values)} FROM (\n{query}\n) AS q ({names}){limit}", spool)
    with duck.connect() as local:
        return read_spool(local, spool, columns)


def _describe(connection: sa.Connection, query: str) -> tuple[list[SpooledColumn], list[str]]:
    """The query's columns, and for each the SQL that sends it exactly."""
    driver: Any = connection.connection.driver_connection
    # A prepared statement cannot hold a second one, which could end the read-only transaction.
    cursor = driver.execute(f"SELECT * FROM (\n{query}\n) AS q LIMIT 0", prepare=True)
    columns, values = [], []
    for number, column in enumerate(cursor.description):
        known = driver.adapters.types.get(column.type_code)
        type_name = known.name if known else ""
        is_array = known is not None and known.array_oid == column.type_code
        has_digits = type_name == "numeric" and column.precision and not is_array
        type_ = _TYPES.get(type_name, "VARCHAR") + ("[]" if is_array else "")
        columns.append(SpooledColumn(column.name, type_, (column.precision, column.scale) if has_digits else None))
        name = f"c{number}"
        values.append(f"{_sent_array(name, type_name) if is_array else _sent_value(name, type_name)} AS {name}")
    return columns, values


def _sent_value(column: str, type_name: str) -> str:
    if type_name in _SENT_AS_IS:
        return column
    if type_name in ("date", "timestamp", "timestamptz"):
        # DuckDB would read a closing BC as a time zone, or not at all.
        return rf"regexp_replace({column}::text, '^(\S+)(.*) BC$', '\1 (BC)\2')"
    return f"{column}::text"


def _sent_array(column: str, type_name: str) -> str:
    value = column if type_name in _SENT_AS_IS else f"{column}::text[]"
    # ADBC would silently flatten an array of several dimensions. A query can raise an error only by failing a cast.
    error = f"('cast the array of several dimensions to text: ' || {column}::text)::int"
    return f"CASE WHEN array_ndims({column}) IS NULL OR array_ndims({column}) = 1 OR {error} = 0 THEN {value} END"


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
