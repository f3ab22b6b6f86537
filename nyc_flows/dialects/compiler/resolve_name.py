"""What the names in a query stand for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from nyc_flows.dialects.core.semantics import Semantics
from nyc_flows.dialects.core.value import Value
from nyc_flows.model.errors import suggest
from nyc_flows.model.schema import Schema, quote
from nyc_flows.sql.errors import QueryError


@dataclass(frozen=True)
class Field:
    name: str
    value: Value
    table: str = ""
    merged: bool = False
    """A USING join has put one column in the place of this and its partner, so it needs its table's name."""


@dataclass(frozen=True)
class Relation:
    sql: str
    columns: Schema
    """Names may repeat here. In `sql` the columns go by their `distinct_names`."""

    @property
    def column_list(self) -> str:
        return ", ".join(map(quote, distinct_names(column.name for column in self.columns)))

    def fields(self, table: str, alias: str) -> list[Field]:
        """The columns, for a FROM item that the query calls `table` and our SQL calls `alias`."""
        names = distinct_names(column.name for column in self.columns)
        return [
            Field(column.name, Value(f"{quote(alias)}.{quote(name)}", column.type), table.lower())
            for column, name in zip(self.columns, names, strict=True)
        ]


@dataclass(frozen=True)
class Scope:
    dialect: Semantics
    inputs: Mapping[str, Schema]
    compile_query: Callable[[exp.Expr, "Scope"], Relation]
    compile_expression: Callable[[exp.Expr, "Scope"], Value]
    """Queries and expressions hold each other, so their rules reach each other through the scope."""
    ctes: Mapping[str, Schema] = field(default_factory=dict)
    table_aliases: list[str] = field(default_factory=list)
    """All that were given out in the whole query, so that none hides another."""
    levels: tuple[tuple[Field, ...], ...] = ()
    """The columns in sight, nearest first."""
    preferred: tuple[Field, ...] = ()
    """Select aliases that hide columns, as in ORDER BY."""
    fallback: tuple[Field, ...] = ()
    """Select aliases that columns hide."""
    windows: Mapping[str, exp.Window] = field(default_factory=dict)
    group_keys: frozenset[str] = frozenset()

    def compile(self, node: exp.Expr) -> Value:
        return self.compile_expression(node, self)

    def query(self, node: exp.Expr) -> Relation:
        return self.compile_query(node, replace(self, preferred=(), fallback=(), windows={}))

    def seeing(self, fields: Iterable[Field]) -> "Scope":
        return replace(self, levels=(tuple(fields), *self.levels))

    def new_alias(self, table: str) -> str:
        self.table_aliases.append(table or "rows")
        return distinct_names(self.table_aliases)[-1]


def resolve_name(scope: Scope, path: list[str]) -> tuple[Value, list[str]]:
    """The column that a dotted name starts with, and the struct fields that follow it."""
    for fields in (scope.preferred, *scope.levels, scope.fallback):
        in_table = [f for f in fields if [f.table, f.name.lower()] == [part.lower() for part in path[:2]]]
        found = in_table or [f for f in fields if f.name.lower() == path[0].lower() and not f.merged]
        if len({f.value.sql for f in found}) > 1:
            choices = " or ".join(f"{f.table}.{f.name}".lstrip(".") for f in found)
            raise QueryError(f"'{'.'.join(path)}' is ambiguous: it may be {choices}.")
        if found and found[0].value.is_random:
            raise QueryError(f"'{path[0]}' is random, so it cannot be used again in its own SELECT. Use a subquery.")
        if found:
            return found[0].value, path[2 if in_table else 1 :]
    raise _unknown(scope, path)


def distinct_names(names: Iterable[str]) -> list[str]:
    taken: dict[str, str] = {}
    for name in names:
        candidate, number = name, 1
        while candidate.lower() in taken:
            number += 1
            candidate = f"{name}_{number}"
        taken[candidate.lower()] = candidate
    return list(taken.values())


def select_list(fields: list[Field]) -> str:
    names = distinct_names(f.name for f in fields)
    return ", ".join(f"{f.value.sql} AS {quote(name)}" for f, name in zip(fields, names, strict=True))


def _unknown(scope: Scope, path: list[str]) -> QueryError:
    fields = [f for level in (scope.preferred, *scope.levels, scope.fallback) for f in level]
    if len(path) == 1:
        return QueryError(f"There is no column '{path[0]}' here.{suggest(path[0], (f.name for f in fields))}")
    if in_table := [f.name for f in fields if f.table == path[0].lower()]:
        return QueryError(f"There is no column '{path[1]}' in '{path[0]}'.{suggest(path[1], in_table)}")
    return QueryError(f"There is no table '{path[0]}' here.{suggest(path[0], (f.table for f in fields if f.table))}")
