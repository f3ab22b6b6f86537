"""The queries within a query's syntax tree, and how to make one of them a query of its own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from nyc_flows.sql.binder import Binder
from nyc_flows.sql.query import input_name
from nyc_flows.sql.syntax import Node, nodes_in

_QUERY_TYPES = ("SELECT_NODE", "SET_OPERATION_NODE")


@dataclass(frozen=True)
class Subquery:
    """A SELECT or a set operation, somewhere within a query or the query itself."""

    node: Node
    scopes: tuple[list[Node], ...]
    """The CTEs that it can see: a list for each WITH clause, from the outermost to its own."""

    def standalone(self, changed: Node, binder: Binder) -> Node:
        """`changed`, which takes this subquery's place, with those of the CTEs in scope that it needs."""
        query = {**changed, "cte_map": {"map": []}}
        wanted = tables_named(query)
        for scope in reversed(self.scopes):
            needed: list[Node] = []
            for cte in reversed(scope):
                if cte["key"].lower() in wanted:
                    needed.insert(0, cte)
                    wanted |= tables_named(cte)
            if needed and query["cte_map"]["map"]:
                outer = binder.parse("SELECT * FROM (SELECT 1)")
                outer["from_table"]["subquery"]["node"] = query
                query = outer
            if needed:
                query = {**query, "cte_map": {"map": needed}}
        return query


def subqueries(tree: Any, scopes: tuple[list[Node], ...] = ()) -> Iterator[Subquery]:
    """Every query in a syntax tree, outer ones before those within them, and later CTEs before earlier ones."""
    if isinstance(tree, list):
        for item in tree:
            yield from subqueries(item, scopes)
    elif isinstance(tree, dict):
        ctes = tree.get("cte_map", {}).get("map") or []
        own_scopes = (*scopes, ctes) if ctes else scopes
        if tree.get("type") in _QUERY_TYPES:
            yield Subquery(tree, own_scopes)
        for key, child in tree.items():
            if key != "cte_map" and isinstance(child, list | dict):
                yield from subqueries(child, own_scopes)
        for index in reversed(range(len(ctes))):
            yield from subqueries(ctes[index]["value"], (*scopes, ctes[:index]))


def tables_named(tree: Mapping[str, Any]) -> set[str]:
    """The lower-case names of the inputs' views and the CTEs that a tree reads from."""
    return {node["table_name"].lower() for node in nodes_in(tree) if node.get("type") == "BASE_TABLE"}


def inputs_named(query: Node) -> frozenset[str]:
    """The inputs that must be defined for `query` to bind."""
    return frozenset(filter(None, map(input_name, tables_named(query))))
