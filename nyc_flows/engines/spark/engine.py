"""Runs Python on Spark's executors. It uses DataFrames alone, which is all that Spark Connect has."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Task, run_task
from nyc_flows.engines.spark.session import spark_errors, spark_session
from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.common import EngineSpec

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyspark.sql import DataFrame

T = TypeVar("T")


@dataclass(frozen=True)
class SparkEngine:
    """Runs each task in a Python worker on one of Spark's executors."""

    spec: EngineSpec
    duck: Duck

    def run(self, tasks: Sequence[Task[T]]) -> Iterator[T]:
        if tasks:
            with spark_errors():
                numbers = spark_session(self.spec).range(len(tasks), numPartitions=len(tasks))
                yield from each_partition(numbers, partial(_run_task, list(map(pickle.dumps, tasks)), self.duck))


def each_partition(frame: "DataFrame", work: Callable[[Iterator["RecordBatch"]], T]) -> Iterator[T]:
    """The result of `work` on each partition's rows, in order. Its first error is raised here as it was there."""
    for (reply,) in frame.mapInArrow(partial(_reply, work), "reply binary").collect():
        result, error = pickle.loads(reply)
        if error:
            raise error
        yield result


def _run_task(tasks: Sequence[bytes], duck: Duck, batches: Iterator["RecordBatch"]) -> Any:
    (number,) = (number for batch in batches for number in batch["id"].to_pylist())
    return run_task(pickle.loads(tasks[number]), duck)


def _reply(work: Callable[[Iterator["RecordBatch"]], T], batches: Iterator["RecordBatch"]) -> Iterator["RecordBatch"]:
    import pyarrow as pa

    try:
        reply = pickle.dumps((work(batches), None))
    except Exception as error:
        # Raised, it would be tried again, cancel the other tasks and come back as text.
        reply = pickle.dumps((None, _portable(error)))
    yield pa.record_batch({"reply": pa.array([reply], pa.binary())})


def _portable(error: Exception) -> Exception:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return FlowsError(str(error))
