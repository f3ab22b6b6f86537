"""What DuckDB's catalog says of its functions: which are aggregates, which are volatile, and which read the clock."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from nyc_flows.engines.duck import Duck
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.syntax import Node, nodes_in

# DuckDB calls these volatile only to keep the optimiser from moving them. Their results never vary.
_ONLY_SIDE_EFFECTS = frozenset({"error", "sleep_ms", "write_log"})

_FUNCTIONS = """
    SELECT DISTINCT lower(function_name), function_type, stability, len(parameters), return_type, macro_definition
    FROM duckdb_functions()
    WHERE function_type IN ('aggregate', 'macro') OR stability <> 'CONSISTENT'
    ORDER BY ALL
"""


@dataclass(frozen=True)
class FunctionCatalog:
    """DuckDB's built-in functions, by their names in lower case."""

    aggregates: frozenset[str]
    volatile: frozenset[str]
    """The functions that can give another result for the same arguments, other than by reading the clock."""
    clocks: Mapping[str, str]
    """The functions without arguments that read the clock, each with the type of its result."""
    macros: Mapping[str, list[str]]
    """The body of each overload."""


@cache
def function_catalog() -> FunctionCatalog:
    """The catalog of the installed DuckDB."""
    with Duck().connect(only=[]) as connection:
        rows = connection.execute(_FUNCTIONS).fetchall()
    aggregates, volatile = set(), set()
    clocks: dict[str, str] = {}
    macros: dict[str, list[str]] = {}
    for name, kind, stability, parameter_count, return_type, body in rows:
        # Functions that only depend on the time zone have this stability too, but they all take arguments.
        reads_the_session = stability == "CONSISTENT_WITHIN_QUERY" and parameter_count == 0
        if kind == "macro":
            macros.setdefault(name, []).append(body)
        elif kind == "aggregate":
            aggregates.add(name)
        elif reads_the_session and return_type.startswith(("DATE", "TIME")):
            clocks[name] = return_type
        elif stability == "VOLATILE" or (reads_the_session and return_type != "VARCHAR"):
            volatile.add(name)
    return FunctionCatalog(frozenset(aggregates), frozenset(volatile - _ONLY_SIDE_EFFECTS), clocks, macros)


def function_name(node: Node) -> str | None:
    """The lower-case name of the function that a syntax node calls. A window function does not count."""
    return node["function_name"].lower() if node.get("class") == "FUNCTION" else None


def nodes_with_macros(tree: Any, binder: Binder, *, into_subqueries: bool = True) -> Iterator[Node]:
    """The nodes of a syntax tree, followed by those of every macro that it uses, directly or through another."""
    macros = function_catalog().macros
    pending, seen = [tree], set()
    while pending:
        for node in nodes_in(pending.pop(), into_subqueries=into_subqueries):
            yield node
            name = function_name(node)
            if name and name in macros and name not in seen:
                seen.add(name)
                pending += (_macro_body(body, binder) for body in macros[name])


_parsed_bodies: dict[str, list[Node]] = {}


def _macro_body(body: str, binder: Binder) -> list[Node]:
    if body not in _parsed_bodies:
        _parsed_bodies[body] = binder.parse(f"SELECT {body}")["select_list"]
    return _parsed_bodies[body]
