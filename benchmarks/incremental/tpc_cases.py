"""TPC-H and TPC-DS, each as two projects that differ only in `strategy: full`."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.flows import open_table
from benchmarks.measure import BenchmarkError
from benchmarks.results import ChangeCost, FlowCost, QueryCost
from benchmarks.rows import same_rows
from benchmarks.steps import measure_run
from benchmarks.tpc.project import TpcProject
from benchmarks.tpc.suites import TPCDS, TPCH, Suite
from nyc_flows.spec.load import load_project

_SMALLEST_SCALE = 0.01


def tpch(bench: Bench, folder: Path) -> None:
    """TPC-H at scale 3: a first build, a month that arrives late, and an edited customer."""
    pair = ProjectPair.create(folder, TPCH, 3 * bench.scale)
    bench.record(pair.first_build())
    bench.record(pair.late_month(pair.default.fact_queries))
    bench.record(pair.edited_row())


def tpcds(bench: Bench, folder: Path) -> None:
    """TPC-DS at scale 1: a first build, and a month that arrives late."""
    pair = ProjectPair.create(folder, TPCDS, bench.scale)
    bench.record(pair.first_build())
    bench.record(pair.late_month(pair.default.transforms))


@dataclass(frozen=True)
class ProjectPair:
    """A suite at default settings and with `strategy: full`. Each method changes both, runs both and compares them."""

    title: str
    default: TpcProject
    full: TpcProject

    @classmethod
    def create(cls, folder: Path, suite: Suite, scale: float, only: Collection[str] = ()) -> "ProjectPair":
        """Writes both projects. `only` names some of the queries."""
        scale = max(_SMALLEST_SCALE, round(scale, 3))
        default = TpcProject.create(folder / "default", suite, scale, only=only)
        full = TpcProject.create(folder / "full", suite, scale, only=only, full=True)
        return cls(f"{suite.title} at scale {scale:g}", default, full)

    def first_build(self) -> ChangeCost:
        """Builds everything but the late month."""
        for project in (self.default, self.full):
            project.remove_month(project.suite.late_month)
        return self._measure("first build", self.default.transforms)

    def late_month(self, queries: Collection[str]) -> ChangeCost:
        """Delivers the month that the first build lacked, and gives the figures of `queries`."""
        month = self.default.suite.late_month
        for project in (self.default, self.full):
            project.deliver_month(month)
        return self._measure(f"{month} arrives late", queries)

    def edited_row(self) -> ChangeCost:
        """Edits one row of a dimension, and gives the figures of the queries that read it."""
        for project in (self.default, self.full):
            project.edit_dimension()
        table = self.default.suite.edit.table
        readers = [name for name, sql in self.default.transforms.items() if "{{" + table + "}}" in sql]
        return self._measure(f"one row of `{table}` is edited", readers)

    def _measure(self, change: str, queries: Collection[str]) -> ChangeCost:
        default, full = measure_run(self.default.root), measure_run(self.full.root)
        self._check(change)
        costs = [QueryCost(name, default.steps[name], full.steps[name]) for name in queries]
        return ChangeCost(self.title, change, costs, FlowCost(default.cpu, full.cpu))

    def _check(self, change: str) -> None:
        default, full = load_project(self.default.root), load_project(self.full.root)
        for name in self.default.transforms:
            with open_table(default, name) as one, open_table(full, name) as other:
                if same_rows(one, other):
                    continue
            # Both are right if they only chose different rows among those that tie at a LIMIT.
            for project in (self.default, self.full):
                if wrong := project.differences(only=[name]):
                    raise BenchmarkError(f"{self.title}, {change}: {name} is wrong in {project.root}. {wrong[name]}")
