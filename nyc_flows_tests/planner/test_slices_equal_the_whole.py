"""The planner alone, on many random queries: its slices together give what the query gives on whole inputs."""

import os
from collections import Counter
from random import Random

import duckdb
import pytest

from nyc_flows.planner import key_sources, keys, merge_rules, split
from nyc_flows.planner.repeatable import ORDER_FREE_AGGREGATES
from nyc_flows.sql import operators
from nyc_flows_tests.planner.slices import SlicedInputs
from nyc_flows_tests.promise.aggregates import NOT_FOR_USERS, aggregate_calls, aggregate_names, as_integer
from nyc_flows_tests.promise.queries import Queries
from nyc_flows_tests.promise.rows import COLUMNS, TIMES, random_rows

SEEDS = int(os.environ.get("NYC_FLOWS_TEST_SEEDS", "8")) * 30
INPUTS = ["a", "b", "c"]
PICK_IN_ORDER = {"any_value", "arbitrary", "first", "last"}
NEED_EVERY_VALUE = {
    "entropy",
    "histogram",
    "histogram_exact",
    "mad",
    "median",
    "quantile",
    "quantile_cont",
    "quantile_disc",
}


@pytest.fixture(scope="module")
def inputs():
    random = Random(0)
    with duckdb.connect(config={"threads": 1}) as connection:
        for name in INPUTS:
            connection.execute(f"CREATE TABLE {name} (file VARCHAR, {', '.join(map(' '.join, COLUMNS.items()))})")
            files = {f"{month}/{part}": random_rows(random, month) for month in list(TIMES)[:3] for part in "xy"}
            connection.executemany(
                f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?)", [(key, *row) for key in files for row in files[key]]
            )
        yield SlicedInputs(connection, INPUTS)


def check(inputs, seed):
    text = Queries(Random(seed), INPUTS).query(depth=2 + seed % 2)
    return inputs.check(text, f"seed {seed}, ").slicing.strategy


@pytest.mark.timeout(0)
def test_slices_together_equal_the_whole(inputs):
    strategies = Counter(check(inputs, seed) for seed in range(SEEDS))
    assert min(strategies[name] for name in ("map", "by_month", "by_key", "combine", "full")) >= 10, strategies


def test_every_aggregate_of_duckdb_is_merged_rightly_or_not_at_all(inputs):
    merged = set()
    for call in aggregate_calls():
        if inputs.check(f"SELECT k % 2, {as_integer(call)} FROM @a GROUP BY 1").slicing.strategy == "combine":
            merged.add(call.partition("(")[0])
    assert {call.partition("(")[0] for call in aggregate_calls()} == set(aggregate_names())
    assert merged == (ORDER_FREE_AGGREGATES - NEED_EVERY_VALUE - NOT_FOR_USERS) | PICK_IN_ORDER


@pytest.mark.parametrize(
    ("owner", "name", "loosened"),
    [
        (key_sources, "_KEEPING_UNITS", key_sources._KEEPING_UNITS | {"month": key_sources._KEEPING_UNITS["quarter"]}),
        (key_sources, "TIME_TYPES", key_sources.TIME_TYPES | {"TIMESTAMP_S"}),
        (split.Division, "_windowing", split.Division._carried),
        (split.Division, "_deduplication", split.Division._carried),
        (operators.Aggregation, "always_grouped", lambda aggregation: dict(enumerate(aggregation.groups))),
        (split, "_KEEPS_LEFT_ROWS_APART", (*split._KEEPS_LEFT_ROWS_APART, "FULL")),
        (keys.KeyColumns, "joined", lambda left, right, kind: keys.KeyColumns.of(left.nullable | right.nullable)),
        (merge_rules, "_RULES", merge_rules._RULES | {"min": lambda call: f"max({call.partial('min')})"}),
    ],
)
def test_a_loosened_rule_is_caught(inputs, monkeypatch, owner, name, loosened):
    monkeypatch.setattr(owner, name, loosened)
    with pytest.raises(AssertionError, match="seed"):
        for seed in range(SEEDS):
            check(inputs, seed)
