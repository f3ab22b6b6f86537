"""Computes slices in Spark itself: the transform's own code, with each input bound to the rows that the slice reads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import memory_mb
from nyc_flows.engines.spark.session import spark_faults, spark_session
from nyc_flows.model.errors import Location
from nyc_flows.model.manifest import Slice
from nyc_flows.model.schema import Column, Schema
from nyc_flows.runner.job import Job
from nyc_flows.spec.components import Transform
from nyc_flows.sql.query import Query
from nyc_flows.steps.transform.compute import SliceTask, compute_slices
from nyc_flows.store.scan import Scan, in_month
from nyc_flows.store.spark_files import read_files, s3a_settings, stored_columns, write_files
from nyc_flows.transforms.on_spark import python_frame, spark_sql, sql_frame

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# One month seldom fills a cluster.
_CONCURRENT_SLICES = 8


def compute_planned(job: Job, transform: Transform, query: Query, orders: Sequence[SliceTask]) -> list[Slice]:
    if not orders:
        return []
    session = _session(job)
    text = spark_sql(transform, {name: reading.columns for name, reading in orders[0].inputs.items()})

    def compute(order: SliceTask) -> Slice:
        with sql_frame(session, text, _inputs(session, job, order)) as frame:
            return _keep(job, order, frame, query.columns)

    with spark_faults(_where(transform)):
        if transform.dialect == "databricks" and not _is_understood(session, job, text, orders[0]):
            return compute_slices(job, query, orders)
        with ThreadPoolExecutor(_CONCURRENT_SLICES) as pool:
            return list(pool.map(compute, orders))


def compute_unplanned(job: Job, transform: Transform, order: SliceTask) -> tuple[Schema, dict[str, Slice]]:
    """The whole table, with the columns that Spark finds, for code that only Spark can make sense of."""
    session = _session(job)
    with spark_faults(_where(transform)):
        inputs = _inputs(session, job, order)
        result = (
            sql_frame(session, transform.sql, inputs) if transform.sql else python_frame(session, transform, inputs)
        )
        with result as frame, spark_faults():
            columns = stored_columns(frame)
            return columns, {order.key: _keep(job, order, frame, columns)}


def _session(job: Job) -> "SparkSession":
    session = spark_session(job.table.engine)
    with spark_faults():
        for key, value in s3a_settings(job.store).items():
            session.conf.set(key, job.table.engine.config.get(key, value))
    return session


def _is_understood(session: "SparkSession", job: Job, text: str, order: SliceTask) -> bool:
    """Databricks has functions and syntax that Apache Spark lacks."""
    from pyspark.errors import AnalysisException

    inputs = _inputs(session, job, order)
    try:
        with sql_frame(session, text, inputs) as frame:
            return bool(frame.columns)
    except AnalysisException:
        return False


def _inputs(session: "SparkSession", job: Job, order: SliceTask) -> dict[str, "DataFrame"]:
    return {name: _rows(session, job, reading) for name, reading in order.inputs.items()}


def _rows(session: "SparkSession", job: Job, reading: Scan) -> "DataFrame":
    frame = read_files(session, job.store, reading.files, reading.columns)
    if not (reading.time and reading.month):
        return frame
    time = Column("time", reading.time.type.removesuffix(" WITH TIME ZONE"))
    name = "`" + reading.time.name.replace("`", "``") + "`"
    return frame.where(in_month(time, reading.month).replace('"time"', name))


def _keep(job: Job, order: SliceTask, frame: "DataFrame", columns: Schema) -> Slice:
    files = write_files(frame, job.store, job.table.ref, columns, Duck(memory_mb(job.table.engine)))
    return job.staging.keep(Slice(key=order.key, recipe=order.recipe, files=files))


def _where(transform: Transform) -> Location | None:
    return Location(transform.file) if transform.file else None
