"""What every slice reads whole must come out the same each time that it is evaluated."""

import duckdb
import pytest

from nyc_flows.planner.analysis import analyse
from nyc_flows.planner.repeatable import ORDER_FREE_AGGREGATES
from nyc_flows_tests.promise.aggregates import aggregate_calls, as_integer


def joined_to(side):
    return f"SELECT v, side.* FROM @ev, ({side}) AS side"


@pytest.mark.parametrize(
    ("side", "construct"),
    [
        ("FROM @zones USING SAMPLE 2 ROWS", "SAMPLE"),
        ("FROM @zones TABLESAMPLE 50% (bernoulli, 1)", "SAMPLE"),
        ("FROM range(9) USING SAMPLE 2 ROWS", "SAMPLE"),
        ("FROM @zones LIMIT 2", "LIMIT"),
        ("FROM @zones ORDER BY k OFFSET 2", "OFFSET"),
        ("FROM @zones ORDER BY k, name COLLATE nocase LIMIT 2", "LIMIT"),
        ("SELECT k FROM @zones GROUP BY k ORDER BY median(name) LIMIT 2", "LIMIT"),
        ("SELECT DISTINCT ON (k) * FROM @zones", "DISTINCT ON"),
        ("SELECT k, any_value(name) FROM @zones GROUP BY k", "ANY_VALUE"),
        ("SELECT string_agg(name ORDER BY k) FROM @zones", "STRING_AGG"),
        ("SELECT arg_max(name, k), median(k) FROM @zones", "ARG_MAX"),
        ("SELECT mode(k) FROM @zones", "MODE"),
        ("SELECT reservoir_quantile(k, 0.5 ORDER BY k) FROM @zones", "RESERVOIR_QUANTILE"),
        ("SELECT name, row_number() OVER (ORDER BY k) FROM @zones", "ROW_NUMBER"),
        ("SELECT k, lag(name) OVER (ORDER BY k) FROM @zones", "LAG"),
        ("SELECT first_value(name) OVER (ORDER BY k) FROM @zones", "FIRST_VALUE"),
        ("SELECT name, sum(k) OVER (ORDER BY k ROWS 1 PRECEDING) FROM @zones", "SUM"),
        ("SELECT name FROM range(3) ASOF JOIN @zones ON range >= k", "ASOF"),
        ("FROM @zones POSITIONAL JOIN range(9)", "POSITIONAL"),
        ("SELECT (SELECT name FROM @zones AS other WHERE other.k = z.k LIMIT 1) FROM @zones AS z", "ties"),
        ("SELECT k, random() FROM @zones", "random()"),
        ("SELECT list_transform([k], lambda x: uuid()) FROM @zones", "uuid()"),
    ],
)
def test_an_open_choice_is_not_made_for_each_slice(events, side, construct):
    slicing = analyse(events.query(joined_to(side)), events.schemas).slicing
    assert slicing.strategy == "full"
    assert construct in slicing.forced_by


@pytest.mark.parametrize(
    "sql",
    [
        joined_to("FROM @zones ORDER BY k, name LIMIT 2"),
        joined_to("SELECT k FROM (FROM @zones ORDER BY k LIMIT 2)"),
        joined_to("SELECT k, count(*) FROM @zones GROUP BY k ORDER BY max(name), k LIMIT 2"),
        joined_to("SELECT DISTINCT ON (k) * FROM @zones ORDER BY k, name"),
        joined_to("SELECT k FROM (SELECT k, any_value(name) FROM @zones GROUP BY k)"),
        joined_to("SELECT string_agg(upper(name) ORDER BY name), median(k) FROM @zones"),
        joined_to("SELECT name, rank() OVER (ORDER BY k), sum(k) OVER (ORDER BY k), count(*) OVER () FROM @zones"),
        joined_to("FROM range(3) ASOF JOIN (SELECT k, max(name) FROM @zones GROUP BY k) ON range >= k"),
        joined_to("FROM @zones QUALIFY row_number() OVER (PARTITION BY k ORDER BY name) = 1"),
        "SELECT v, (SELECT name FROM @zones WHERE name = 'a'), EXISTS (FROM @zones) FROM @ev",
        "SELECT v, (SELECT name FROM @zones AS z WHERE z.k = e.k ORDER BY name LIMIT 1) FROM @ev AS e",
    ],
)
def test_a_settled_side_is_read_by_each_slice(events, sql):
    slicing = events.check(sql).slicing
    assert (slicing.strategy, list(slicing.divided)) == ("map", ["ev"])


def test_a_choice_after_the_merge_is_made_once(events):
    sql = "FROM (SELECT k, sum(v) FROM @ev GROUP BY k) JOIN (FROM @zones USING SAMPLE 2 ROWS) USING (k)"
    slicing = analyse(events.query(sql), events.schemas).slicing
    assert (list(slicing.divided), slicing.merge_inputs) == (["ev"], {"zones"})


def test_the_aggregates_that_count_as_order_free_are():
    calls = [as_integer(call) for call in aggregate_calls() if call.partition("(")[0] in ORDER_FREE_AGGREGATES]
    results = set()
    with duckdb.connect(config={"threads": 1}) as connection:
        for seed in range(4):
            rows = f"SELECT range % 3 AS k, range % 7 AS v FROM range(21) ORDER BY hash(range, {seed})"
            connection.execute(f"CREATE OR REPLACE TABLE x AS {rows}")
            results.update(connection.execute(f"SELECT {', '.join(calls)} FROM x").fetchall())
    assert len(results) == 1
