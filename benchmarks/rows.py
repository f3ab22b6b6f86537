"""Compares rows in any order, up to floating-point rounding."""

import math
from collections import defaultdict
from collections.abc import Sequence

import duckdb

Row = tuple[object, ...]


def same_rows(one: duckdb.DuckDBPyRelation, other: duckdb.DuckDBPyRelation) -> bool:
    """Whether two tables have the same columns and rows. One with floating-point columns must fit in memory."""
    types = [str(type_) for type_ in one.types]
    if one.columns != other.columns or types != [str(type_) for type_ in other.types]:
        return False
    if "DOUBLE" in types or "FLOAT" in types:
        rows, others = one.fetchall(), other.fetchall()
        return len(rows) == len(others) and not subtract(rows, others)
    summary = "count(*), sum(hash(*COLUMNS(*)))"
    return one.aggregate(summary).fetchall() == other.aggregate(summary).fetchall()


def subtract(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    """The rows that are left when each of `others` has taken away one that equals it up to rounding."""
    unmatched = defaultdict(list)
    for other in others:
        unmatched[_exact_part(other)].append(other)
    left = []
    for row in rows:
        candidates = unmatched[_exact_part(row)]
        for number, candidate in enumerate(candidates):
            if all(map(is_close, row, candidate)):
                del candidates[number]
                break
        else:
            left.append(row)
    return left


def _exact_part(row: Row) -> Row:
    return tuple(float if isinstance(value, float) else value for value in row)


def is_close(one: object, other: object) -> bool:
    """Whether two values are equal, or are floating-point numbers that differ only by rounding."""
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9) or (math.isnan(one) and math.isnan(other))
    return one == other
