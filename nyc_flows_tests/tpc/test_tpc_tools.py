"""The parts that turn a TPC query into a transform and judge its answer."""

import duckdb
import pytest

from benchmarks.measure import BenchmarkError
from benchmarks.tpc.answers import difference
from benchmarks.tpc.queries import as_transform

SCORES = "(VALUES ('a', 3), ('b', 2), ('c', 2), ('d', 2), ('e', 1)) AS scores(name, score)"


def test_only_tables_become_references():
    query = "SELECT 'é store' AS store, item.item FROM Store, (FROM item) AS item -- FROM store"
    assert as_transform(query, ["store", "item"]) == (
        "SELECT 'é store' AS store, item.item FROM {{store}}, (FROM {{item}}) AS item -- FROM store"
    )


def test_a_cte_that_hides_a_table_is_an_error():
    with pytest.raises(BenchmarkError, match="store"):
        as_transform("WITH store AS (SELECT 1) FROM store", ["store"])


def test_a_repeated_column_is_named_in_place():
    assert as_transform("SELECT a.k, b.k, sum(v) FROM t a, t b GROUP BY ALL", ["t"]) == (
        "SELECT a.k, b.k AS k_2, sum(v) FROM {{t}} a, {{t}} b GROUP BY ALL"
    )


@pytest.mark.parametrize(
    ("names", "is_right"),
    [("abc", True), ("dca", True), ("abd", True), ("bcd", False), ("abe", False), ("abb", False), ("ab", False)],
)
def test_any_of_the_rows_that_tie_at_a_limit_will_do(names, is_right):
    query = f"SELECT name FROM {SCORES} ORDER BY score DESC LIMIT 3"
    assert (difference([(name,) for name in names], query, duckdb.connect()) is None) == is_right


@pytest.mark.parametrize(("value", "is_right"), [(0.1 + 0.2, True), (0.300001, False), (None, False)])
def test_numbers_may_differ_only_by_rounding(value, is_right):
    assert (difference([("a", value)], "SELECT 'a', 0.3::DOUBLE", duckdb.connect()) is None) == is_right
