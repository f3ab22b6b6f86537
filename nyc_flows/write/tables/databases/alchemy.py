"""Delivery to any database that SQLAlchemy has a driver for. The modules of particular databases build on it."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from nyc_flows.connections.databases.alchemy import quote_table, unescape_percent
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.json_values import json_value
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import TIME_TYPES, Column, Schema, literal, quote
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.tables.columns import ColumnChange
from nyc_flows.write.tables.databases.base import MARK, FillTable, ForeignKey, TargetDatabase

if TYPE_CHECKING:
    from pyarrow import RecordBatch

_BATCH_ROWS = 20_000
_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "BOOLEAN": sa.Boolean(),
    "TINYINT": sa.SmallInteger(),
    "SMALLINT": sa.SmallInteger(),
    "INTEGER": sa.Integer(),
    "BIGINT": sa.BigInteger(),
    "FLOAT": sa.REAL(),
    "DOUBLE": sa.Double(),
    "BLOB": sa.LargeBinary(),
    "DATE": sa.Date(),
    "TIMESTAMP": sa.DateTime(),
    "TIMESTAMP WITH TIME ZONE": sa.DateTime(timezone=True),
}


def is_nested(type_: str) -> bool:
    """Whether a DuckDB type is a list, a struct or a map."""
    return type_.endswith("]") or type_.startswith(("STRUCT", "MAP"))


class AlchemyTarget(TargetDatabase):
    """A database of which we know only what SQLAlchemy tells us."""

    product = "The database"
    """The name that messages give it."""

    def __init__(self, connection: sa.Connection, duck: Duck) -> None:
        self.connection = connection
        self.duck = duck

    def prepare_for_writing(self) -> None:
        """Make the session's settings independent of the server's. It is called before any other statement."""

    def execute(self, statement: str) -> Sequence[Any]:
        result = self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
        return result.all() if result.returns_rows else []

    def execute_unless_refused(self, statement: str) -> bool:
        try:
            with self.connection.begin_nested():
                self.execute(statement)
        except (sa.exc.IntegrityError, sa.exc.DataError):
            return False
        return True

    def commit(self) -> None:
        self.connection.commit()

    def quote(self, name: str) -> str:
        return unescape_percent(self.connection, self.connection.dialect.identifier_preparer.quote(name))

    def quote_table(self, table: TableName) -> str:
        return quote_table(self.connection, table)

    def literal(self, text: str) -> str:
        compiled = sa.literal(text).compile(self.connection, compile_kwargs={"literal_binds": True})
        return unescape_percent(self.connection, str(compiled))

    def columns(self, table: TableName) -> Schema | None:
        inspector = sa.inspect(self.connection)
        if not inspector.has_table(table.name, table.schema):
            return None
        found = inspector.get_columns(table.name, table.schema)
        return tuple(Column(column["name"], self._type_name(column["type"])) for column in found)

    def checksum(self, table: TableName) -> str:
        everything = sa.select(sa.text("*")).select_from(sa.table(table.name, schema=table.schema))
        total = 0
        for row in self.connection.execute(everything.execution_options(yield_per=_BATCH_ROWS)):
            total += int.from_bytes(hashlib.sha256(repr(tuple(row)).encode()).digest())
        return str(total)

    def is_marked(self, table: TableName) -> bool:
        return MARK in self._comment(table)

    def foreign_keys_to(self, table: TableName) -> list[ForeignKey]:
        """Only the table's own schema is searched, since SQLAlchemy would take a query for every table elsewhere."""
        found = []
        for (schema, name), keys in sa.inspect(self.connection).get_multi_foreign_keys(table.schema).items():
            for key in keys:
                if key["referred_table"].lower() == table.name.lower():
                    options = key.get("options", {})
                    foreign_key = ForeignKey(
                        TableName(schema, name),
                        tuple(key["constrained_columns"]),
                        tuple(key["referred_columns"]),
                        on_delete=(options.get("ondelete") or "NO ACTION").upper(),
                        on_update=(options.get("onupdate") or "NO ACTION").upper(),
                        is_self_reference=name.lower() == table.name.lower(),
                    )
                    found.append(foreign_key)
        return found

    def primary_key(self, table: TableName) -> tuple[str, ...]:
        return tuple(sa.inspect(self.connection).get_pk_constraint(table.name, table.schema)["constrained_columns"])

    def column_types(self, columns: Schema) -> Schema:
        self._check_names(column.name for column in columns)
        return tuple(Column(column.name, self._type_name(self.alchemy_type(column.type))) for column in columns)

    def create(self, table: TableName, columns: Schema, comment: str, primary_key: str = "") -> None:
        self._check_names([table.name, *(column.name for column in columns)])
        if table.schema and not sa.inspect(self.connection).has_schema(table.schema):
            self.connection.execute(sa.schema.CreateSchema(table.schema))
        self._alchemy_table(table, columns, primary_key, comment=comment).create(self.connection)

    def alter_and_fill(self, table: TableName, change: ColumnChange, fill: FillTable) -> None:
        """Databases differ too much in how a column is altered, so the table is dropped and created again."""
        comment = self._comment(table) or None
        definitions = ", ".join(f"{self.quote(match.wanted.name)} {match.wanted.type}" for match in change.columns)
        self.execute(f"DROP TABLE {self.quote_table(table)}")
        self.execute(f"CREATE TABLE {self.quote_table(table)} ({definitions})")
        if comment:
            self.connection.execute(sa.schema.SetTableComment(self._alchemy_table(table, (), comment=comment)))
        fill(table)

    def load(self, table: TableName, columns: Schema, rows: str) -> None:
        insert = self._alchemy_table(table, columns).insert()
        for batch in self.batches(columns, rows):
            self.connection.execute(insert, batch.to_pylist())

    def alchemy_type(self, type_: str) -> sa.types.TypeEngine[Any]:
        """The type that a column of this DuckDB type gets."""
        if digits := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", type_):
            return sa.Numeric(int(digits[1]), int(digits[2]))
        return _TYPES.get(type_, sa.Text())

    def batches(self, columns: Schema, rows: str) -> Iterator["RecordBatch"]:
        """The rows as Arrow batches, with the values of `sent_value`."""
        import duckdb

        values = ", ".join(f"{self.sent_value(column)} AS {quote(column.name)}" for column in columns)
        with self.duck.connect() as local:
            try:
                yield from local.sql(f"SELECT {values} FROM ({rows})").to_arrow_reader(_BATCH_ROWS)
            except (duckdb.Error, OSError) as error:
                raise FlowsError(str(error).removeprefix("Invalid Input Error: ")) from None

    def sent_value(self, column: Column) -> str:
        """DuckDB SQL for the value that the driver is given. It raises an error for one that would be altered."""
        name = quote(column.name)
        if is_nested(column.type):
            return f"CAST(to_json({json_value(name, column.type)}) AS VARCHAR)"
        if altered := self.would_alter(name, column.type):
            message = literal(f"{self.product} cannot hold a value of {name} exactly. Cast the column to text: ")
            return f"CASE WHEN {altered} THEN error({message} || {name}) ELSE {name} END"
        return name

    def would_alter(self, value: str, type_: str) -> str | None:
        """A DuckDB condition that is true for a value that cannot be delivered exactly, if the type has such values."""
        if type_ in TIME_TYPES:
            # Drivers take Python's dates, which have only these years.
            return f"NOT isfinite({value}) OR year({value}) NOT BETWEEN 1 AND 9999"
        return None

    def _comment(self, table: TableName) -> str:
        if not self.connection.dialect.supports_comments:
            return ""
        return sa.inspect(self.connection).get_table_comment(table.name, table.schema)["text"] or ""

    def _type_name(self, type_: sa.types.TypeEngine[Any]) -> str:
        return "" if isinstance(type_, sa.types.NullType) else type_.compile(self.connection.dialect)

    def _check_names(self, names: Iterable[str]) -> None:
        longest = self.connection.dialect.max_identifier_length
        for name in names:
            if len(name.encode()) > longest:
                raise FlowsError(f"The name '{name}' is longer than the {longest} bytes that the database keeps.")

    def _alchemy_table(self, table: TableName, columns: Schema, primary_key: str = "", **options: Any) -> sa.Table:
        definitions = [
            # Some databases cannot index text of unlimited length.
            sa.Column(column.name, sa.String(255), primary_key=True)
            if column.name == primary_key
            else sa.Column(column.name, self.alchemy_type(column.type))
            for column in columns
        ]
        return sa.Table(table.name, sa.MetaData(), *definitions, schema=table.schema, **options)
