"""Turns a user's query, in any dialect, into one DuckDB SELECT that DuckDB has checked."""

import re
from collections.abc import Mapping
from dataclasses import replace

from duckdb import DuckDBPyConnection

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError, Location, suggest
from nyc_flows.model.schema import Schema, no_rows
from nyc_flows.spec.base import Dialect
from nyc_flows.spec.references import find_references, refuse_template_calls, replace_references
from nyc_flows.sql.errors import QueryError
from nyc_flows.sql.native import bind, confine
from nyc_flows.sql.query import Query, define_input, view_name


def translate(text: str, dialect: Dialect, inputs: Mapping[str, Schema], where: Location) -> Query:
    """The query in DuckDB SQL, with the columns that it gives.

    `text` names its `inputs` as {{name}}. Its first line is at `where`, from which an error gets its file and line.
    """
    refuse_template_calls(text, dialect, where)
    try:
        return _translate(_name_views(text, dialect, inputs), dialect, inputs)
    except QueryError as error:
        raise FlowsError(error.message, replace(where, line=where.line + (error.line or 1) - 1)) from None


def _name_views(text: str, dialect: Dialect, inputs: Mapping[str, Schema]) -> str:
    """Replaces each {{name}} by the name of the view that holds that input."""
    for name, line in find_references(text, dialect):
        if name.lower() not in inputs:
            raise QueryError(f"{{{{{name}}}}} is not an input.{suggest(name, inputs)}", line)
    mark = '"' if dialect in ("duckdb", "snowflake") else "`"
    return replace_references(text, dialect, lambda name: mark + view_name(name) + mark)


def _translate(text: str, dialect: Dialect, inputs: Mapping[str, Schema]) -> Query:
    with Duck().connect(only=[]) as connection:
        for name, schema in inputs.items():
            connection.execute(define_input(name, no_rows(schema)))
        if dialect == "duckdb":
            sql = confine(connection, text, inputs)
            return Query(sql, _unique(bind(connection, sql, inputs)))
        return _rewrite(connection, text, dialect, inputs)


def _rewrite(connection: DuckDBPyConnection, text: str, dialect: Dialect, inputs: Mapping[str, Schema]) -> Query:
    from nyc_flows.dialects.translate_dialect import translate_dialect

    relation = translate_dialect(text, dialect, inputs)
    _unique(relation.columns)
    try:
        return Query(relation.sql, bind(connection, relation.sql, inputs))
    except QueryError as error:
        raise QueryError(error.message, _line_naming(error.message, text)) from None


def _line_naming(message: str, text: str) -> int | None:
    """The first line of `text` that has the name which DuckDB's message quotes. DuckDB saw only the translation."""
    name = re.search(r'"([^"]+)"', message)
    found = name and re.search(rf"\b{re.escape(name[1])}\b", text, re.IGNORECASE)
    return text.count("\n", 0, found.start()) + 1 if found else None


def _unique(columns: Schema) -> Schema:
    seen = set()
    for name, _ in columns:
        if name.lower() in seen:
            raise QueryError(f"The query gives two columns named '{name}'. Rename one with AS, or leave it out.")
        seen.add(name.lower())
    return columns
