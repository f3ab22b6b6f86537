"""An engine runs tasks: in this process, or on a cluster's executors."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

from nyc_flows.engines.duck import Duck
from nyc_flows.spec.common import EngineSpec

T = TypeVar("T")

Task = Callable[[Duck], T]
"""Work on one slice or file. It and its result can be pickled. Rows travel through the store, not in the result."""

# DuckDB uses every core for one large query. A second task fills the gaps left by downloads and small queries.
_CONCURRENT_TASKS = 2


class Engine(Protocol):
    def run(self, tasks: Sequence[Task[T]]) -> Iterator[T]:
        """Each task's result, in order. The first fault is raised as the task raised it."""


@dataclass(frozen=True)
class LocalEngine:
    memory_mb: int

    def run(self, tasks: Sequence[Task[T]]) -> Iterator[T]:
        if len(tasks) < 2:
            yield from (task(Duck(self.memory_mb)) for task in tasks)
            return
        with ThreadPoolExecutor(_CONCURRENT_TASKS) as pool:
            shared = list(pool.map(self._with_a_share, tasks))
        for task, results in zip(tasks, shared, strict=True):
            yield results[0] if results else task(Duck(self.memory_mb))

    def _with_a_share(self, task: Task[T]) -> list[T]:
        """No result if the task needs more than its share of the memory, and must run alone."""
        import duckdb

        try:
            return [task(Duck(self.memory_mb // _CONCURRENT_TASKS))]
        except duckdb.OutOfMemoryException:
            return []


def memory_mb(spec: EngineSpec) -> int:
    return int(float(spec.memory_limit[:-2]) * (1000 if spec.memory_limit.endswith("GB") else 1))


def open_engine(spec: EngineSpec) -> Engine:
    if spec.type == "spark":
        from nyc_flows.engines.spark.engine import SparkEngine

        return SparkEngine(spec, Duck(memory_mb(spec)))
    return LocalEngine(memory_mb(spec))
