"""DuckDB's own SQL, checked by DuckDB's own parser and binder so that all it accepts works."""

import json
import re
from collections.abc import Collection, Iterator, Mapping

import duckdb

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.model.schema import Column, Schema, literal, quote, stored_schema
from nyc_flows.sql.errors import QueryError, not_an_input, not_one_select
from nyc_flows.sql.query import input_name, view_name
from nyc_flows.sql.syntax import Node

_PURE_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "repeat", "unnest")
_READS_THE_CATALOG = re.compile(
    r"pg_(?!typeof|size_pretty)\w+|current_(setting|query\w*)|get(env|variable|_block_size)|format_type"
    r"|json_serialize_plan|(next|curr)val|write_log"
)
_UNKNOWN_COLUMN = re.compile(
    r'Referenced column "?(.+?)"? (?:was )?not found|does not have a column named "(.+?)"', re.IGNORECASE
)


def confine(connection: duckdb.DuckDBPyConnection, text: str, inputs: Collection[str]) -> str:
    """`text` as a single SELECT that reads only its inputs, each of which goes by its own name unless aliased."""
    sql = text.encode()
    edits = [(at, at + 1, "") for at, _ in duckdb.tokenize(text) if sql[at : at + 1] == b";"]
    for node, ctes in _walk(_parse(connection, text), frozenset()):
        _check(node, ctes, inputs, sql)
        edits += _name_input(node)
    for start, end, replacement in sorted(edits, reverse=True):
        sql = sql[:start] + replacement.encode() + sql[end:]
    return sql.decode()


def bind(connection: duckdb.DuckDBPyConnection, sql: str, inputs: Mapping[str, Schema]) -> Schema:
    """The columns that `sql` gives."""
    try:
        columns = stored_schema(connection.sql(sql))
    except duckdb.Error as error:
        raise QueryError(explain(error, inputs), _line_of_error(connection, sql)) from None
    except FlowsError as error:
        raise QueryError(error.message) from None
    return tuple(Column(_hide_views(name), type_) for name, type_ in columns)


def explain(error: duckdb.Error, inputs: Mapping[str, Schema]) -> str:
    """DuckDB's error in the user's terms, with a suggestion for a misspelt column."""
    message = re.sub(r"^[\w ]+ Error: ", "", str(error))
    if unknown := _UNKNOWN_COLUMN.search(message):
        name = unknown[1] or unknown[2]
        candidates = re.findall(r'([^".]+)"(?:,|$)', message.partition("Candidate bindings:")[2].split("\n")[0])
        candidates += [column.name for schema in inputs.values() for column in schema]
        return f"There is no column '{name}' here.{suggest(name, (c for c in candidates if c != name))}"
    return _hide_views(" ".join(re.split(r"\s*Candidate functions:|\n+LINE \d+:", message)[0].split()))


def _parse(connection: duckdb.DuckDBPyConnection, text: str) -> Node:
    ((serialized,),) = connection.execute(f"SELECT json_serialize_sql({literal(text)})").fetchall()
    parsed = json.loads(serialized)
    if parsed["error"] and parsed["error_type"] == "parser":
        line = text.count("\n", 0, int(parsed.get("position", 0))) + 1
        raise QueryError(f"DuckDB cannot read this: {_hide_views(parsed['error_message'])}.", line)
    if parsed["error"] and re.search(r"\bpivot(_wider)?\b", text, re.IGNORECASE):
        raise QueryError(
            "A table's columns cannot depend on its data. List the values to PIVOT on: ON x IN ('a', 'b')."
        )
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise not_one_select()
    return parsed["statements"][0]


def _walk(node: object, ctes: frozenset[str]) -> Iterator[tuple[Node, frozenset[str]]]:
    """Each node of DuckDB's syntax tree, with the names of the CTEs that it can see."""
    if isinstance(node, list):
        for item in node:
            yield from _walk(item, ctes)
    elif isinstance(node, dict):
        for cte in node.get("cte_map", {}).get("map", []):
            yield from _walk(cte["value"], ctes)
            ctes |= {cte["key"].lower()}
        yield node, ctes
        for key, child in node.items():
            recurs = node.get("type") == "RECURSIVE_CTE_NODE" and key == "right"
            if key != "cte_map":
                yield from _walk(child, ctes | {node["cte_name"].lower()} if recurs else ctes)


def _check(node: Node, ctes: frozenset[str], inputs: Collection[str], sql: bytes) -> None:
    def line() -> int:
        at = node.get("query_location", 0)
        return sql.count(b"\n", 0, at if at < len(sql) else 0) + 1

    match node:
        case {"type": "BASE_TABLE", "qualified_name": {"path": path}}:
            if len(path) > 1 or not (path[0].lower() in ctes or input_name(path[0]) in inputs):
                raise not_an_input(_hide_views(".".join(path)), inputs, line())
        case {"type": "TABLE_FUNCTION", "function": {"function_name": name}} if name not in _PURE_TABLE_FUNCTIONS:
            allowed = ", ".join(_PURE_TABLE_FUNCTIONS)
            raise QueryError(
                f"A query reads only its inputs, so FROM cannot call {name}(). It may call {allowed}.", line()
            )
        case {"type": "FUNCTION", "function_name": name} if _READS_THE_CATALOG.fullmatch(name):
            raise QueryError(f"A query reads only its inputs, so it cannot call {name}().", line())
        case {"type": "SHOW_REF"}:
            raise not_one_select(line())
        case {"class": "PARAMETER"}:
            raise QueryError("A query takes no parameters. Write the value in its place.", line())


def _name_input(node: Node) -> list[tuple[int, int, str]]:
    match node:
        case {"type": "BASE_TABLE", "table_name": view, "alias": ""} if name := input_name(view):
            end = node["query_location"] + len(quote(view).encode())
            return [(end, end, f" AS {quote(name)}")]
        case {"type": "COLUMN_REF", "column_names": [view, _, *_]} if name := input_name(view):
            return [(node["query_location"], node["query_location"] + len(quote(view).encode()), quote(name))]
    return []


def _line_of_error(connection: duckdb.DuckDBPyConnection, sql: str) -> int | None:
    """Binding a relation reports no position, but describing it does."""
    try:
        connection.execute(f"DESCRIBE ({sql}\n)")
    except duckdb.Error as error:
        if found := re.search(r"^LINE (\d+):", str(error), re.MULTILINE):
            return int(found[1])
    return None


def _hide_views(message: str) -> str:
    return re.sub(rf'"?{view_name("")}(\w+)"?', r"{{\1}}", message)
