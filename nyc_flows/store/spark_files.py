"""A table's files as a Spark DataFrame, and a DataFrame as new files."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from nyc_flows.engines.duck import Duck
from nyc_flows.engines.spark.engine import each_partition
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import DataFile
from nyc_flows.model.schema import Column, Schema, no_rows, select_as, stored_schema
from nyc_flows.store.bucket import aws_settings
from nyc_flows.store.staging import Staging
from nyc_flows.store.store import Store

if TYPE_CHECKING:
    from pyarrow import RecordBatch
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

_S3A = {
    "endpoint_url": "endpoint",
    "region": "endpoint.region",
    "access_key_id": "access.key",
    "secret_access_key": "secret.key",
    "session_token": "session.token",
}


def s3a_settings(store: Store) -> dict[str, str]:
    """How Hadoop reaches the store's bucket, and no other."""
    if not store.in_s3:
        return {}
    settings = {_S3A[name]: value for name, value in aws_settings().items()}
    settings |= {"path.style.access": "true"} if "endpoint" in settings else {}
    return {f"fs.s3a.bucket.{store.url.split('/')[2]}.{name}": value for name, value in settings.items()}


def read_files(session: "SparkSession", store: Store, files: Sequence[DataFile], columns: Schema) -> "DataFrame":
    """The rows of stored files as a DataFrame. A column that a file lacks is null."""
    schema = _spark_schema(columns)
    if not files:
        return session.createDataFrame([], schema)
    urls = (re.sub(r"^s3://", "s3a://", store.objects.url(file.key)) for file in files)
    # Spark takes a path as a glob, and one with no scheme as being on the cluster's default file system.
    paths = [re.sub(r"[][{}*?\\]", r"\\\g<0>", url if store.in_s3 else f"file://{url}") for url in urls]
    return session.read.schema(schema).parquet(*paths)


def write_files(
    frame: "DataFrame", staging: Staging, columns: Schema, duck: Duck, *, side: bool
) -> tuple[DataFile, ...]:
    """Each partition streams through DuckDB on its executor, so its file is what the other engine would write."""
    numbered = frame.toDF(*(f"c{index}" for index in range(len(columns))))
    return tuple(chain.from_iterable(each_partition(numbered, partial(_write, staging, side, columns, duck))))


def stored_columns(frame: "DataFrame") -> Schema:
    """The columns in which a table holds the DataFrame's rows."""
    from pyspark.sql.pandas.types import to_arrow_schema

    names = frame.columns
    if not names or len({name.lower() for name in names}) < len(names):
        raise FlowsError(f"A table needs columns with distinct names, and the result has: {', '.join(names)}.")
    with Duck().connect() as connection:
        found = stored_schema(connection.from_arrow(to_arrow_schema(frame.schema, timezone="UTC").empty_table()))
    return tuple(Column(name, type_.replace(" WITH TIME ZONE", "")) for name, type_ in found)


def _spark_schema(columns: Schema) -> "StructType":
    """Every timestamp is Spark's ordinary one, which in UTC shows the same clock time."""
    from pyspark.sql.pandas.types import from_arrow_schema

    with Duck().connect() as connection:
        return from_arrow_schema(connection.sql(no_rows(columns)).to_arrow_table().schema, prefer_timestamp_ntz=False)


def _write(
    staging: Staging, side: bool, columns: Schema, duck: Duck, rows: Iterator["RecordBatch"]
) -> Sequence[DataFile]:
    import pyarrow as pa

    if (first := next(rows, None)) is None:
        return ()
    with staging.store.draft(staging.table, side=side) as draft, duck.connect() as connection:
        connection.register("result", pa.RecordBatchReader.from_batches(first.schema, chain([first], rows)))
        return draft.write(connection, select_as(columns, "FROM result"))
