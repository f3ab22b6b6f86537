"""The latest row per key: plain SQL in nyc-flows, against a model that is incremental by hand in dbt-duckdb."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import duckdb

from benchmarks import report
from benchmarks.bench import Bench
from benchmarks.cache import link_or_copy
from benchmarks.flows import open_table, write_flow
from benchmarks.incremental.events import Events
from benchmarks.incremental.shapes import LATEST_BY_WINDOW
from benchmarks.measure import BenchmarkError, Cost, aside, timed
from benchmarks.rows import same_rows
from benchmarks.workspace import BIN
from nyc_flows.spec.load import load_project

_DAYS = 3


def latest(bench: Bench, folder: Path) -> None:
    """Each tool builds the history, and then takes in the same few days, with one whole command for each."""
    events = Events(bench.scale)
    ours, theirs = folder / "ours", folder / "dbt"
    write_flow(ours, "keys", ["events"], {"latest": LATEST_BY_WINDOW})
    _measure_days(bench, report.LATEST_ROWS, events, ours, lambda: timed([BIN / "nyc-flows", "run"], ours)[0])
    _measure_days(bench, report.LATEST_ROWS_IN_DBT, events, theirs, partial(bench.peers.latest_rows, theirs))
    if not aside(_tables_agree, ours, theirs / "peer/warehouse.duckdb"):
        raise BenchmarkError("nyc-flows and dbt-duckdb end with different latest rows.")


def _measure_days(bench: Bench, name: str, events: Events, root: Path, update: Callable[[], Cost]) -> None:
    source, day_numbers = root / "source/events", count()

    def one_more_day() -> Cost:
        file = aside(events.day, next(day_numbers))
        link_or_copy(file, source / file.name)
        return update()

    for file in aside(events.history):
        link_or_copy(file, source / file.name)
    update()
    bench.measure(name, one_more_day, runs=_DAYS)


def _tables_agree(root: Path, warehouse: Path) -> bool:
    with open_table(load_project(root), "latest") as ours, duckdb.connect(warehouse, read_only=True) as connection:
        return same_rows(ours, connection.table("latest"))
