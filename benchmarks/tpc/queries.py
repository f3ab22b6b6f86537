"""Edits TPC queries where DuckDB's parser says that their parts are."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import duckdb

from benchmarks.measure import BenchmarkError

Node = dict[str, Any]
"""A part of the syntax tree that `json_serialize_sql` gives."""


@dataclass(frozen=True, order=True)
class _TextEdit:
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class UnlimitedQuery:
    """A query without its final LIMIT, which also shows the values that it is sorted by."""

    sql: str
    sort_columns: list[int]
    """The positions of those values in a row. Any that the query did not show come after its own columns."""


def as_transform(sql: str, tables: Collection[str]) -> str:
    """The query as a transform: `{{name}}` for each table, and a new name for each repeated output column."""
    query = _parse(sql)["statements"][0]["node"]
    text = sql.encode()
    for edit in sorted([*_table_references(query, tables), *_column_names(query)], reverse=True):
        text = text[: edit.start] + edit.text.encode() + text[edit.end :]
    return text.decode()


def without_limit(sql: str, columns: list[str]) -> UnlimitedQuery | None:
    """Shows which rows tie at the query's final LIMIT. None if it has no LIMIT. `columns` are its output's names."""
    tree = _parse(sql)
    query = tree["statements"][0]["node"]
    modifiers = {modifier["type"]: modifier for modifier in query["modifiers"]}
    if "LIMIT_MODIFIER" not in modifiers:
        return None
    query["modifiers"].remove(modifiers["LIMIT_MODIFIER"])
    orders = modifiers["ORDER_MODIFIER"]["orders"] if "ORDER_MODIFIER" in modifiers else []
    sort_columns, width = [], len(columns)
    for order in orders:
        position = _output_position(order["expression"], columns)
        if position is None:
            query["select_list"].append(order["expression"])
            position, width = width, width + 1
        sort_columns.append(position)
    ((unlimited,),) = duckdb.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()
    return UnlimitedQuery(unlimited, sort_columns)


def _output_position(expression: Node, columns: list[str]) -> int | None:
    """The output column that an ORDER BY term names, by its number or its name."""
    if expression["class"] == "CONSTANT":
        return int(expression["literal"]["text"]) - 1
    names = [name.lower() for name in columns]
    match expression.get("column_names"):
        case [name] if name.lower() in names:
            return names.index(name.lower())
    return None


def _table_references(query: Node, tables: Collection[str]) -> Iterator[_TextEdit]:
    for node in _walk(query):
        for cte in node.get("cte_map", {}).get("map", []):
            if cte["key"].lower() in tables:
                raise BenchmarkError(f"A query has a CTE with the name of the table '{cte['key']}'.")
        if node.get("type") == "BASE_TABLE" and (name := node["table_name"].lower()) in tables:
            start = node["query_location"]
            yield _TextEdit(start, start + len(name), "{{" + name + "}}")


def _column_names(query: Node) -> Iterator[_TextEdit]:
    """A table cannot have two columns of one name, as in `SELECT a.year, b.year`."""
    taken = set()
    for position, column in enumerate(query.get("select_list", []), 1):
        if column["alias"]:
            taken.add(column["alias"].lower())
        elif column["class"] == "COLUMN_REF":
            name = column["column_names"][-1].lower()
            if name in taken:
                end = column["query_location"] + column["query_location_length"]
                yield _TextEdit(end, end, f" AS {name}_{position}")
            taken.add(name)


def _parse(sql: str) -> Node:
    ((tree,),) = duckdb.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    return json.loads(tree)


def _walk(value: object) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
        yield from _walk(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item)
