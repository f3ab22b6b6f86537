"""Asks DuckDB's own parser and binder about queries over some inputs. No query is run."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import Column, Schema, children, literal, quote, stored_type
from nyc_flows.sql.errors import UNKNOWN_CONSTRUCT, UnreadableQueryError
from nyc_flows.sql.operators import Operator
from nyc_flows.sql.plan_reader import read_plan
from nyc_flows.sql.query import define_input
from nyc_flows.sql.syntax import Node

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# The inputs' tables are out of the search path, so that no name in a query can mean one of them.
_SCHEMA = "__inputs"


@dataclass(frozen=True)
class BoundColumn:
    """One column of a query's result."""

    name: str
    type: str
    stored_type: str | None
    """The type that a table would hold it in, or None if no table can."""


class Binder:
    """DuckDB, with empty inputs of the right columns. Where it has no answer, it raises `UnreadableQueryError`."""

    def __init__(self, connection: "DuckDBPyConnection") -> None:
        self._connection = connection
        self._inputs: dict[str, Schema] = {}
        # Otherwise DuckDB rewrites each correlated subquery to CTEs, which hide that it works row by row.
        connection.execute(f"SET SESSION delim_join_as_cte = false; CREATE SCHEMA {_SCHEMA}")

    def define(self, name: str, schema: Schema) -> None:
        """Adds an input, or replaces it."""
        table = f"{_SCHEMA}.{quote(name)}"
        columns = ", ".join(f"{quote(column.name)} {column.type}" for column in schema)
        # A table, so that the plan shows a scan. A view over it, so that names resolve as they do in a run.
        self._connection.execute(f"CREATE OR REPLACE TABLE {table} ({columns}); {define_input(name, f'FROM {table}')}")
        self._inputs[name] = schema

    def define_macros(self, definitions: Iterable[str]) -> None:
        """Adds macros, each as `name(parameters) AS body`. They hide built-in functions of the same names."""
        self._connection.execute(";".join(f"CREATE TEMP MACRO {definition}" for definition in definitions))

    def parse(self, sql: str) -> Node:
        """The syntax tree of one query."""
        return self._serialized(f"json_serialize_sql({literal(sql)})")["statements"][0]["node"]

    def write(self, query: Node) -> str:
        """The SQL for a syntax tree. Bind it before you trust it: DuckDB does not print every tree faithfully."""
        document = json.dumps({"error": False, "statements": [{"node": query, "named_param_map": []}]})
        return self._value(f"json_deserialize_sql({literal(document)})")

    def plan(self, sql: str) -> Operator:
        """The last operator of the query's bound plan."""
        serialized = self._serialized(f"json_serialize_plan({literal(sql)}, optimize := false)")
        return read_plan(serialized["plans"][0], self._inputs)

    def columns(self, sql: str) -> list[BoundColumn]:
        """The columns that the query gives."""
        import duckdb

        try:
            relation = self._connection.sql(sql)
        except duckdb.Error as error:
            raise UnreadableQueryError(UNKNOWN_CONSTRUCT) from error
        columns = []
        for name, type_ in zip(relation.columns, relation.types, strict=True):
            try:
                stored = stored_type(type_, name)
            except FlowsError:
                stored = None
            columns.append(BoundColumn(name, str(type_), stored))
        return columns

    def fields(self, expression: str) -> Schema:
        """The fields of the struct, or of the aggregate's state, that a constant SQL expression gives."""
        (type_,) = self._connection.sql(f"SELECT {expression}").types
        return tuple(Column(name, str(field)) for name, field in children(type_))

    def _serialized(self, call: str) -> Node:
        # DuckDB writes NaN in capitals, which Python does not read. Within a string the quotes would be escaped.
        text = self._value(call).replace('"value":NAN', '"value":NaN')
        try:
            document = json.loads(text)
        except json.JSONDecodeError as error:
            raise UnreadableQueryError(UNKNOWN_CONSTRUCT) from error
        if document["error"]:
            raise UnreadableQueryError(UNKNOWN_CONSTRUCT) from ValueError(document["error_message"])
        return document

    def _value(self, call: str) -> str:
        import duckdb

        try:
            ((value,),) = self._connection.execute(f"SELECT {call}").fetchall()
        except duckdb.Error as error:
            raise UnreadableQueryError(UNKNOWN_CONSTRUCT) from error
        return value


@contextmanager
def open_binder(inputs: Mapping[str, Schema]) -> Iterator[Binder]:
    """A binder for queries that read `inputs`."""
    with Duck().connect(only=[]) as connection:
        binder = Binder(connection)
        for name, schema in inputs.items():
            binder.define(name, schema)
        yield binder
