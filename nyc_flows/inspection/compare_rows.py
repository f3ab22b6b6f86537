"""Compares two sets of rows as multisets, up to floating-point rounding."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nyc_flows.engines.duck import Duck
from nyc_flows.model.schema import Column, Schema, literal, quote

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SAMPLE_ROWS = 3
_SAMPLE_WIDTH = 300
_FRACTION = r"-?\d+(?:\.\d+)?e[-+]?\d+|-?\d+\.\d+"
# Adding in another order moves the last digits of a sum. These bounds are far above that, and far below any real error.
_TOLERANCE = {"DOUBLE": 1e-9, "FLOAT": 1e-5}


@dataclass(frozen=True)
class Surplus:
    """The rows that one side has and the other lacks."""

    rows: int = 0
    sample: tuple[str, ...] = ()
    """A few of them, as text."""


def compare_rows(columns: Schema, left: str, right: str, duck: Duck) -> tuple[Surplus, Surplus]:
    """What only the query `left` gives, and what only `right` gives. Both have `columns`."""
    names = ", ".join(quote(column.name) for column in columns)
    with duck.connect() as connection:
        for table, one, other in (("only_left", left, right), ("only_right", right, left)):
            unmatched = f"SELECT {names} FROM ({one}) EXCEPT ALL SELECT {names} FROM ({other})"
            connection.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {_with_pairing_keys(unmatched, columns)}")
        return _surplus(connection, "only_left", "only_right"), _surplus(connection, "only_right", "only_left")


def _with_pairing_keys(rows: str, columns: Schema) -> str:
    """Each row as its text, its exact part, its floating-point numbers, and its rank among rows of that exact part.

    Numbers are taken from a value's text, which serves for lists, structs and maps as it does for plain values.
    """
    exact, numbers, tolerances = [], ["CAST([] AS DOUBLE[])"], ["CAST([] AS DOUBLE[])"]
    for column in columns:
        if tolerance := _tolerance(column):
            text = f"CAST({quote(column.name)} AS VARCHAR)"
            found = f"CAST(regexp_extract_all(coalesce({text}, ''), {literal(_FRACTION)}) AS DOUBLE[])"
            exact.append(f"regexp_replace({text}, {literal(_FRACTION)}, '#', 'g')")
            numbers.append(found)
            tolerances.append(f"list_transform({found}, lambda n: {tolerance})")
        else:
            exact.append(quote(column.name))
    fields = ", ".join(f"{quote(column.name)} := {quote(column.name)}" for column in columns)
    split = f"""
        SELECT left(CAST(struct_pack({fields}) AS VARCHAR), {_SAMPLE_WIDTH}) AS text,
            struct_pack({", ".join(f"c{index} := {part}" for index, part in enumerate(exact))}) AS exact,
            list_concat({", ".join(numbers)}) AS numbers, list_concat({", ".join(tolerances)}) AS tolerances
        FROM ({rows})
    """
    # Sorting by rounded numbers first keeps rounding in one column from deciding the order for the next.
    order = "list_transform(numbers, lambda n: CAST(printf('%.4e', n) AS DOUBLE)), numbers"
    return f"SELECT *, row_number() OVER (PARTITION BY exact ORDER BY {order}) AS rank FROM ({split})"


def _tolerance(column: Column) -> float:
    kinds = re.findall(r"\b(DOUBLE|FLOAT)\b", column.type)
    return max((_TOLERANCE[kind] for kind in kinds), default=0.0)


def _surplus(connection: "DuckDBPyConnection", one: str, other: str) -> Surplus:
    differs = "abs(n - b.numbers[i]) > a.tolerances[i] * greatest(abs(n), abs(b.numbers[i]), 1e-3)"
    unpaired = f"""
        FROM {one} AS a LEFT JOIN {other} AS b ON a.exact IS NOT DISTINCT FROM b.exact AND a.rank = b.rank
        WHERE b.rank IS NULL OR len(list_filter(a.numbers, lambda n, i: {differs})) > 0
    """
    ((rows, sample),) = connection.execute(f"SELECT count(*), min(a.text, {_SAMPLE_ROWS}) {unpaired}").fetchall()
    return Surplus(rows, tuple(sample or ()))
