"""Copies rows out of any database that SQLAlchemy has a driver for.

Drivers hand over Python values, and in SQLite each value has a type of its own. So values travel as exact text, and a
column takes the narrowest type that holds all that were seen.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
import sqlglot

from nyc_flows.connections.databases import alchemy
from nyc_flows.connections.databases.source import Extract, Source, Spooled, typed, write_spool
from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.connections import DatabaseConnection

_BATCH_ROWS = 20_000
_SQLGLOT_NAMES = {"mssql": "tsql", "mariadb": "mysql"}
_EXACT_IN_DOUBLE = 2**53

# A type, and the kinds of value that it holds. The first that holds all of a column's values is taken.
_HOLDS = {
    "BOOLEAN": {"bool"},
    "BIGINT": {"int", "long"},
    "DOUBLE": {"int", "float"},
    "DECIMAL": {"int", "long", "huge", "float", "decimal"},
    "DATE": {"date"},
    "TIMESTAMP": {"date", "naive"},
    "TIMESTAMP WITH TIME ZONE": {"aware"},
    "BLOB": {"bytes"},
}
_DECLARED: dict[type, str] = {bool: "bool", int: "int", float: "float", Decimal: "decimal", bytes: "bytes"}
_DECLARED |= {date: "date", datetime: "naive", bytearray: "bytes", memoryview: "bytes"}

# SQLite keeps these as numbers and text, and only a table's declaration says what they stand for.
_MEANING: dict[str, Callable[[Any], object]] = {
    "bool": lambda value: {0: False, 1: True}[value],
    "decimal": lambda value: Decimal(repr(value)),
    "date": date.fromisoformat,
    "naive": datetime.fromisoformat,
}


@dataclass
class _Column:
    name: str
    declared: str = ""
    digits: tuple[int, int] | None = None
    kinds: set[str] = field(default_factory=set)

    def texts(self, values: Sequence[object]) -> pa.Array:
        self.kinds.update(_kind(self._meaning(value)) for value in values if value is not None)
        return pa.array([None if value is None else _text(value) for value in values], pa.string())

    def spooled(self) -> Spooled:
        kinds = self.kinds or {self.declared}
        type_ = next((type_ for type_, held in _HOLDS.items() if kinds <= held), "VARCHAR")
        return Spooled(self.name, type_, self.digits, "unhex({})" if type_ == "BLOB" else "{}")

    def _meaning(self, value: object) -> object:
        if self.declared in _MEANING:
            with suppress(ArithmeticError, KeyError, TypeError, ValueError):
                return _MEANING[self.declared](value)
        return value


def extract(spec: DatabaseConnection, source: Source, duck: Duck, spool: Path) -> Extract:
    with alchemy.transaction(spec, write=False) as connection:
        declared: dict[str, Any] = {}
        if source.table:
            table = alchemy.find_table(connection, source.table)
            declared = {c["name"]: c["type"] for c in sa.inspect(connection).get_columns(table.name, table.schema)}
            query = f"SELECT * FROM {alchemy.quoted(connection, table)}"
        else:
            query = _checked(source, connection.dialect.name)
        result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
        columns = [_column(name, declared.get(name)) for name in result.keys()]  # noqa: SIM118
        schema = pa.schema([(f"c{i}", pa.string()) for i in range(len(columns))])
        write_spool(pa.RecordBatchReader.from_batches(schema, _batches(result, columns, schema, source.limit)), spool)
    with duck.connect() as local:
        return typed(local, spool, [column.spooled() for column in columns])


def _checked(source: Source, backend: str) -> str:
    """Not every database has read-only transactions."""
    dialect = sqlglot.Dialect.get(_SQLGLOT_NAMES.get(backend, backend))
    try:
        statements = sqlglot.parse(source.query, dialect)
    except sqlglot.errors.SqlglotError as error:
        raise FlowsError(f"The query cannot be read as one SELECT statement: {str(error).splitlines()[0]}") from None
    tree = statements[0]
    if len(statements) > 1 or not isinstance(tree, sqlglot.exp.Query) or tree.find(sqlglot.exp.DML, sqlglot.exp.Into):
        raise source.not_a_select()
    return source.query


def _column(name: str, declared: Any) -> _Column:
    try:
        kind = _DECLARED.get(declared.python_type, "")
    except (AttributeError, NotImplementedError):
        kind = ""
    precision = declared.precision if kind == "decimal" else None
    return _Column(name, kind, (precision, declared.scale or 0) if precision else None)


def _batches(
    result: sa.CursorResult, columns: list[_Column], schema: pa.Schema, limit: int | None
) -> Iterator[pa.RecordBatch]:
    for rows in result.partitions(_BATCH_ROWS) if limit is None else filter(None, [result.fetchmany(limit)]):
        values = zip(*rows, strict=True)
        yield pa.record_batch([column.texts(some) for column, some in zip(columns, values, strict=True)], schema=schema)


def _kind(value: object) -> str:
    if type(value) is int:
        return "int" if abs(value) <= _EXACT_IN_DOUBLE else "long" if -(2**63) <= value < 2**63 else "huge"
    if isinstance(value, datetime) and value.tzinfo:
        return "aware"
    return _DECLARED.get(type(value), "text")


def _text(value: object) -> str:
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)), "f")
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    return json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)
