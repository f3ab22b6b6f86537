"""Finds what the names in a query stand for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from nyc_flows.dialects.core.semantics import Semantics
from nyc_flows.dialects.core.value import Value
from nyc_flows.model.errors import suggest
from nyc_flows.model.schema import Schema, quote
from nyc_flows.sql.errors import QueryError


@dataclass(frozen=True)
class ScopeColumn:
    """A column, or an alias of the select list, that a name can refer to."""

    name: str
    value: Value
    table: str = ""
    """The lower-case name or alias of its table."""
    merged: bool = False
    """It is a key of a USING join, which gives one column for both sides. Only `table.name` still finds it."""


@dataclass(frozen=True)
class Relation:
    """A translated query, with the columns that it gives."""

    sql: str
    columns: Schema
    """Names may repeat here. In `sql` the columns go by their `distinct_names`."""

    @property
    def column_list(self) -> str:
        """The columns' names as the SQL has them, with commas between them."""
        return ", ".join(map(quote, distinct_names(column.name for column in self.columns)))

    def fields(self, table: str, alias: str) -> list[ScopeColumn]:
        """The columns of this relation as a FROM item, which the user calls `table` and our SQL calls `alias`."""
        names = distinct_names(column.name for column in self.columns)
        return [
            ScopeColumn(column.name, Value(f"{quote(alias)}.{quote(name)}", column.type), table.lower())
            for column, name in zip(self.columns, names, strict=True)
        ]


@dataclass(frozen=True)
class Scope:
    """Everything that a name can refer to at one place in a query."""

    dialect: Semantics
    inputs: Mapping[str, Schema]
    compile_query: Callable[[exp.Expr, "Scope"], Relation]
    compile_expression: Callable[[exp.Expr, "Scope"], Value]
    """Queries and expressions contain each other. Through these, their modules need not import each other."""
    ctes: Mapping[str, Schema] = field(default_factory=dict)
    table_aliases: list[str] = field(default_factory=list)
    """Every table alias in the translated query so far. All its scopes share this list, so that no alias repeats."""
    levels: tuple[tuple[ScopeColumn, ...], ...] = ()
    """The columns of this SELECT, then those of each query around it."""
    preferred: tuple[ScopeColumn, ...] = ()
    """Aliases of the select list that are looked at before the columns, as in ORDER BY."""
    fallback: tuple[ScopeColumn, ...] = ()
    """Aliases of the select list that are looked at after the columns, as in WHERE."""
    windows: Mapping[str, exp.Window] = field(default_factory=dict)
    group_keys: frozenset[str] = frozenset()
    """The SQL of each key of this SELECT's GROUP BY."""

    def compile(self, node: exp.Expr) -> Value:
        """Compiles an expression in this scope."""
        return self.compile_expression(node, self)

    def query(self, node: exp.Expr) -> Relation:
        """Compiles a subquery. It sees this scope's columns, but not its aliases or windows."""
        return self.compile_query(node, replace(self, preferred=(), fallback=(), windows={}))

    def with_columns(self, fields: Iterable[ScopeColumn]) -> "Scope":
        """A scope inside this one, in which these columns are the nearest."""
        return replace(self, levels=(tuple(fields), *self.levels))

    def new_alias(self, table: str) -> str:
        """An alias for a FROM item, based on its name, that nothing else in the translated query has."""
        self.table_aliases.append(table or "rows")
        return distinct_names(self.table_aliases)[-1]


def resolve_name(scope: Scope, path: list[str]) -> tuple[Value, list[str]]:
    """The column that a dotted name starts with, and the names of the struct fields that follow it."""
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
    """The names, with _2, _3 and so on added to those that repeat in any letter case."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, number = name, 1
        while candidate.lower() in taken:
            number += 1
            candidate = f"{name}_{number}"
        taken[candidate.lower()] = candidate
    return list(taken.values())


def select_list(fields: list[ScopeColumn]) -> str:
    """The columns as a select list, under distinct names."""
    names = distinct_names(f.name for f in fields)
    return ", ".join(f"{f.value.sql} AS {quote(name)}" for f, name in zip(fields, names, strict=True))


def _unknown(scope: Scope, path: list[str]) -> QueryError:
    fields = [f for level in (scope.preferred, *scope.levels, scope.fallback) for f in level]
    if len(path) == 1:
        return QueryError(f"There is no column '{path[0]}' here.{suggest(path[0], (f.name for f in fields))}")
    if in_table := [f.name for f in fields if f.table == path[0].lower()]:
        return QueryError(f"There is no column '{path[1]}' in '{path[0]}'.{suggest(path[1], in_table)}")
    return QueryError(f"There is no table '{path[0]}' here.{suggest(path[0], (f.table for f in fields if f.table))}")
