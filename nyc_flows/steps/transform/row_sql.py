"""The SQL that finds rows by their relation to other rows: by a join key, or by the keys of a `by_key` table."""

from collections.abc import Iterable, Mapping, Sequence

from nyc_flows.model.periods import start_sql
from nyc_flows.model.schema import Column, quote
from nyc_flows.planner.row_sets import ChangedRows, MatchingRows, Membership, RowSet
from nyc_flows.planner.slicing import Key

KEYS = "__keys"
"""The table of changed keys. It has a column k0, k1 and so on for each of the strategy's keys."""


def cast_column(table: str, column: str, casts: Iterable[str]) -> str:
    """A column after casts. A value that a cast fails on is one that the query's own join would never match."""
    sql = f"{table}.{quote(column)}"
    for type_ in casts:
        sql = f"TRY_CAST({sql} AS {type_})"
    return sql


def match_sql(table: str, source: str, conditions: Sequence[tuple[str, Membership]]) -> str:
    """The condition that a row of `table` has the values of a row of `source`, as `conditions` pair them."""
    matches = []
    for column, fact in conditions:
        own, other = cast_column(table, column, fact.casts), cast_column(source, fact.values.column, fact.values.casts)
        matches.append(f"{own} {'IS NOT DISTINCT FROM' if fact.values.null == 'if_present' else '='} {other}")
    return " AND ".join(matches)


def by_source(rows: MatchingRows) -> dict[RowSet, list[tuple[str, Membership]]]:
    """The conditions of `rows`, grouped by the rows that their values come from.

    The facts of one proof are all about the same changed row, so those from one source hold of one of its rows.
    """
    grouped: dict[RowSet, list[tuple[str, Membership]]] = {}
    for column, fact in rows.conditions:
        grouped.setdefault(fact.values.rows, []).append((column, fact))
    return grouped


def matching_sql(rows: MatchingRows, candidates: str, sources: Mapping[RowSet, str]) -> str:
    """A query for those of the rows of the query `candidates` that are among `rows`."""
    sql = candidates
    for source, conditions in by_source(rows).items():
        matched = f"FROM ({sql}) AS own SEMI JOIN {sources[source]} AS other ON {match_sql('own', 'other', conditions)}"
        if nulls := [
            cast_column("own", column, fact.casts) for column, fact in conditions if fact.values.null == "always"
        ]:
            matched += f" UNION ALL FROM ({sql}) AS own WHERE {' OR '.join(f'{column} IS NULL' for column in nulls)}"
        sql = matched
    return sql


def relevant_sql(rows: MatchingRows, given: str, inputs: Mapping[str, str]) -> tuple[str, str]:
    """Follows `rows` backwards, from the query `given` of a divided input's rows to the input whose change it is about.

    Gives a source of values, as a query, and the condition on `own` and `other` under which a row of that input can
    matter to the given rows. `inputs` has a query for all the rows of each input.
    """
    source, conditions = next(iter(by_source(rows).items()))
    condition = match_sql("other", "own", conditions)
    if isinstance(source, ChangedRows):
        return given, condition
    return relevant_sql(
        source, f"FROM ({inputs[source.input]}) AS own SEMI JOIN ({given}) AS other ON {condition}", inputs
    )


def key_columns(keys: Sequence[Key], name: str | None, table: str) -> list[str]:
    """The value of each key in a row of the input `name`, or with None in a row of the result."""
    return [_key_value(key, key.shown if name is None else key.columns[name], table) for key in keys]


def select_keys(keys: Sequence[Key], name: str, rows: str) -> str:
    """A query for the keys of some rows of an input, with the columns of KEYS."""
    values = ", ".join(f"{value} AS k{index}" for index, value in enumerate(key_columns(keys, name, "own")))
    return f"SELECT {values} FROM ({rows}) AS own"


def with_changed_keys(keys: Sequence[Key], name: str | None, rows: str, *, join: str = "SEMI") -> str:
    """A query for those of `rows` whose key is in KEYS. With the `join` ANTI, for the others."""
    values = key_columns(keys, name, "own")
    same = " AND ".join(f"({value}) IS NOT DISTINCT FROM other.k{index}" for index, value in enumerate(values))
    return f"FROM ({rows}) AS own {join} JOIN {KEYS} AS other ON {same}"


def _key_value(key: Key, column: Column, table: str) -> str:
    value = f"{table}.{quote(column.name)}"
    return start_sql(value, column.type, key.unit) if key.unit else value
