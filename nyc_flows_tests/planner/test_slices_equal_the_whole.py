"""The planner alone, on many random queries: its slices together give what the query gives on whole inputs."""

import os
import re
from collections import Counter
from random import Random

import duckdb
import pytest

from nyc_flows.model.manifest import DataFile, InputSnapshot
from nyc_flows.model.schema import Column, select_as, stored_schema, stored_type
from nyc_flows.planner import months, split
from nyc_flows.planner.combine import PARTIALS
from nyc_flows.planner.slicing import wanted_slices
from nyc_flows.planner.strategy import choose_slicing
from nyc_flows.sql.analysis import analyse
from nyc_flows.sql.query import Query, define_input, view_name
from nyc_flows.store.scan import in_month, month_of
from nyc_flows_tests.promise.queries import Queries
from nyc_flows_tests.promise.rows import COLUMNS, TIMES, random_rows

SEEDS = int(os.environ.get("NYC_FLOWS_TEST_SEEDS", "8")) * 30
SCHEMA = tuple(Column(*pair) for pair in COLUMNS.items())
INPUTS = dict.fromkeys("abc", SCHEMA)


@pytest.fixture(scope="module")
def db():
    random = Random(0)
    with duckdb.connect(config={"threads": 1}) as connection:
        for name in INPUTS:
            connection.execute(f"CREATE TABLE {name} (file VARCHAR, {', '.join(map(' '.join, SCHEMA))})")
            files = {f"{month}/{part}": random_rows(random, month) for month in list(TIMES)[:3] for part in "xy"}
            connection.executemany(
                f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?)", [(key, *row) for key in files for row in files[key]]
            )
        yield connection


def bind_whole(db):
    for name in INPUTS:
        db.execute(define_input(name, f"SELECT * EXCLUDE (file) FROM {name}"))


def describe(db, sql):
    try:
        return [(str(type_), stored_type(type_, "")) for type_ in db.sql(sql).types]
    except duckdb.Error:
        return None


def seen(db, name, time):
    counts = db.sql(f"SELECT file, {month_of(time or SCHEMA[0])}, count(*) FROM {name} GROUP BY ALL").fetchall()
    probes = {key: {month: rows for other, month, rows in counts if other == key} for key, _, _ in counts}
    slices = {key: (DataFile(key=key, rows=1, size=1),) for key in probes}
    return InputSnapshot(data_version="", columns=SCHEMA, slices=slices, months=probes)


def by_slices(db, query, analysis, slicing):
    def bind(name, where):
        # A column that the analysis calls unread must make no difference.
        read = ", ".join(f"{c.name if c in analysis.reads[name] else f'NULL::{c.type}'} AS {c.name}" for c in SCHEMA)
        db.execute(define_input(name, f"SELECT {read} FROM {name} WHERE {where}"))

    each = slicing.combination.partial if slicing.combination else query
    db.execute(f"CREATE OR REPLACE TABLE gathered ({', '.join(map(' '.join, each.columns))})")
    for parts in wanted_slices(slicing, {name: seen(db, name, slicing.divided.get(name)) for name in INPUTS}).values():
        for name, part in parts.items():
            month = in_month(slicing.divided[name], part.month) if part.month else "true"
            bind(name, f"file IN {[file.key for file in part.files] or ['']} AND {month}")
        db.execute(f"INSERT INTO gathered {select_as(each.columns, each.sql)}")
    if not slicing.combination:
        return db.sql("FROM gathered").fetchall()
    for name in INPUTS:
        bind(name, "false" if name in slicing.divided else "true")
    db.execute(define_input(PARTIALS, "FROM gathered"))
    return db.sql(select_as(query.columns, slicing.combination.merge)).fetchall()


def check(db, seed):
    text = Queries(Random(seed), list(INPUTS)).query(depth=2 + seed % 2)
    sql = re.sub(r"\{\{(\w+)\}\}", lambda match: view_name(match[1]), text)
    bind_whole(db)
    query = Query(sql, stored_schema(db.sql(sql)))
    expected = Counter(db.sql(select_as(query.columns, sql)).fetchall())
    analysis = analyse(query, INPUTS)
    slicing = choose_slicing(analysis, INPUTS, lambda partial: describe(db, partial))
    assert Counter(by_slices(db, query, analysis, slicing)) == expected, f"seed {seed}, {slicing.strategy}: {text}"
    return slicing.strategy


@pytest.mark.timeout(0)
def test_slices_together_equal_the_whole(db):
    strategies = Counter(check(db, seed) for seed in range(SEEDS))
    assert min(strategies[name] for name in ("map", "by_month", "combine", "full")) >= 10, strategies


@pytest.mark.parametrize(
    ("module", "name", "loosened"),
    [
        (months, "_KEEPING_UNITS", months._KEEPING_UNITS | {"QUARTER"}),
        (split, "_check_windows", lambda *_: None),
        (split, "_always_grouped", lambda item: set(item.walk())),
    ],
)
def test_a_loosened_rule_is_caught(db, monkeypatch, module, name, loosened):
    monkeypatch.setattr(module, name, loosened)
    with pytest.raises(AssertionError, match="seed"):
        for seed in range(SEEDS):
            check(db, seed)
