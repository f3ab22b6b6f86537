"""The SQL that finds the rows which a change reaches: by a join key, by a `by_key` table's keys, or by the clock."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from nyc_flows.model.periods import start_sql
from nyc_flows.model.schema import TIME_TYPES, Column, quote
from nyc_flows.planner.clock_rules import INSTANT, ClockFilter
from nyc_flows.planner.row_sets import ChangedRows, MatchingRows, Membership, RowSet
from nyc_flows.planner.slicing import Key
from nyc_flows.sql.clock import instant_sql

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


def define_clock_filter(clock_filter: ClockFilter) -> str:
    """The statements that define the macros which `crossed_by_clock` uses."""
    parameters = ", ".join([INSTANT, *(f"__value{at}" for at in range(len(clock_filter.columns)))])
    return (
        f"CREATE OR REPLACE TEMP MACRO __passes({parameters}) AS (({clock_filter.condition}) IS TRUE);"
        f"CREATE OR REPLACE TEMP MACRO __threshold({INSTANT}) AS ({clock_filter.threshold or 'NULL'})"
    )


def crossed_by_clock(clock_filter: ClockFilter, instants: tuple[datetime, datetime], rows: str) -> str:
    """A query for those of `rows` that pass the filter at one of the two instants, and not at the other."""
    values = ", ".join(quote(column.name) for column in clock_filter.columns)
    if clock_filter.threshold and clock_filter.columns[0].type in TIME_TYPES:
        # Only rows between the two thresholds can have crossed, and in this form DuckDB skips files by their
        # statistics. The margin covers whatever the comparison itself does to time zones and to the time of day.
        one, other = (f"TRY_CAST(__threshold({instant_sql(at)}) AS TIMESTAMP)" for at in instants)
        between = f"least({one}, {other}) - INTERVAL 2 DAY AND greatest({one}, {other}) + INTERVAL 2 DAY"
        rows = f"FROM ({rows}) WHERE {one} IS NULL OR {other} IS NULL OR {values} BETWEEN {between}"
    before, now = (f"__passes({instant_sql(at)}, {values})" for at in instants)
    return f"FROM ({rows}) WHERE {before} <> {now}"


def _key_value(key: Key, column: Column, table: str) -> str:
    value = f"{table}.{quote(column.name)}"
    return start_sql(value, column.type, key.unit) if key.unit else value
