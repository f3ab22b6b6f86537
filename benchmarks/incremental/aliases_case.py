"""Planning a chain of aliases, each of which uses the one before twice, so that its expression doubles in size."""

import time
from pathlib import Path

import duckdb

from benchmarks.bench import Bench
from benchmarks.results import PlanningCost
from nyc_flows.model.schema import Column
from nyc_flows.planner.analysis import analyse
from nyc_flows.sql.query import Query, view_name

_INPUTS = {"numbers": (Column("a0", "BIGINT"),)}


def aliases(bench: Bench, folder: Path) -> None:
    """Fourteen aliases, on a table of 1,000 rows. A short chain goes first, to leave start-up out."""
    _measure(2)
    bench.results.planning.append(_measure(14))


def _measure(length: int) -> PlanningCost:
    chain = ", ".join(f"a{number} + a{number} AS a{number + 1}" for number in range(length))
    columns = tuple(Column(f"a{number + 1}", "BIGINT") for number in range(length))
    query = Query(f"SELECT {chain} FROM {view_name('numbers')}", columns)

    start = time.process_time()
    analyse(query, _INPUTS)
    planning = time.process_time() - start

    with duckdb.connect() as connection:
        connection.execute(f"CREATE TABLE {view_name('numbers')} AS SELECT range AS a0 FROM range(1000)")
        start = time.process_time()
        connection.execute(query.sql).fetchall()
        running = time.process_time() - start
    return PlanningCost(f"{length} chained aliases", planning, running)
