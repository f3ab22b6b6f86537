"""Each shape twice in one flow, at default settings and with `strategy: full`, over the same source tables."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cache import link_or_copy
from benchmarks.flows import open_table, write_flow
from benchmarks.incremental.events import Events
from benchmarks.incremental.shapes import BIRTH_DATES, CLOCK_COLUMN, JOINS, all_shapes
from benchmarks.measure import BenchmarkError
from benchmarks.results import ChangeCost, QueryCost
from benchmarks.rows import same_rows
from benchmarks.steps import measure_run
from nyc_flows.spec.load import load_project

# A change that reaches everything costs two rebuilds of each shape, so it is tried on one shape of each kind.
_AFTER_NEW_DIMENSION = ("inner_join", "where_not_in", "aggregate_joined_back", *BIRTH_DATES)
_AFTER_EVERY_KEY = ("latest_by_window", "running_total", "distinct_count", "select_distinct", "aggregate_joined_back")


def shapes(bench: Bench, folder: Path) -> None:
    """A first build, two small changes, and two changes that leave nothing to keep."""
    events, queries = Events(bench.scale), all_shapes()
    flow = ShapesFlow.create(folder, events, queries)
    bench.record(flow.measure("first build", queries))

    flow.add_events(events.day())
    readers = [name for name, sql in queries.items() if "{{events}}" in sql]
    bench.record(replace(flow.measure("a day touches 0.1% of the keys", readers), lists_queries=True))

    flow.set_users(events.users_with_one_edit())
    bench.record(replace(flow.measure("one user is edited", JOINS | BIRTH_DATES), lists_queries=True))

    flow.set_users(events.other_users())
    bench.record(flow.measure("all users are replaced", _AFTER_NEW_DIMENSION))

    flow.add_events(events.day_of_every_key())
    bench.record(flow.measure("a day touches every key", _AFTER_EVERY_KEY))


@dataclass(frozen=True)
class ShapesFlow:
    """A flow with the sources `events` and `users`, and for each query the transforms NAME and NAME_full."""

    root: Path

    @classmethod
    def create(cls, root: Path, events: Events, queries: Mapping[str, str]) -> "ShapesFlow":
        """Writes the project, with the history of events and the users as they are at first."""
        rebuilt = {_full(name): sql for name, sql in queries.items()}
        write_flow(root, "shapes", ["events", "users"], {**queries, **rebuilt}, full=rebuilt)
        flow = cls(root)
        flow.add_events(*events.history())
        flow.set_users(events.users())
        return flow

    def add_events(self, *files: Path) -> None:
        """Adds generated files to the source `events`."""
        for file in files:
            link_or_copy(file, self.root / "source/events" / file.name)

    def set_users(self, file: Path) -> None:
        """Makes a generated file the one file of the source `users`."""
        target = self.root / "source/users/users.parquet"
        target.unlink(missing_ok=True)
        link_or_copy(file, target)

    def measure(self, change: str, queries: Collection[str]) -> ChangeCost:
        """Brings both transforms of each of `queries` up to date, and checks that they have the same rows."""
        steps = measure_run(self.root, [*queries, *map(_full, queries)]).steps
        project = load_project(self.root)
        compared = f"COLUMNS(lambda name: name <> '{CLOCK_COLUMN}')"
        for name in queries:
            with open_table(project, name) as default, open_table(project, _full(name)) as full:
                if not same_rows(default.select(compared), full.select(compared)):
                    raise BenchmarkError(f"Shapes, {change}: {name} has other rows than with `strategy: full`.")
        return ChangeCost("Shapes", change, [QueryCost(name, steps[name], steps[_full(name)]) for name in queries])


def _full(name: str) -> str:
    return f"{name}_full"
