"""The process's Spark session, on a master or through Spark Connect."""

import logging
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from nyc_flows.model.errors import FlowsError, Location, TransientError
from nyc_flows.spec.common import EngineSpec

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# What a query means must not depend on the cluster or on the engine's config.
_MEANING = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
}
# The UI has no login. Errors are reported by the step, with secrets hidden.
_DRIVER = {
    "spark.app.name": "nyc-flows",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
}
_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
_ON_THIS_MACHINE = re.compile(r"local\b.*|spark://(127\.0\.0\.1|localhost):\d+")
# Spark Connect's own policy waits for ten minutes. The runner tries the step again.
_CONNECT_RETRIES = 2

_STARTING = threading.Lock()
_running: list[tuple[EngineSpec, "SparkSession"]] = []


def spark_session(spec: EngineSpec) -> "SparkSession":
    """The process's session for this engine. PySpark allows one cluster at a time, so any other session is ended."""
    if find_spec("pyspark") is None:
        raise FlowsError("The spark engine needs PySpark. Install nyc_flows with its extra `spark`.")
    with _STARTING, spark_errors():
        if _running and _cluster(_running[0][0]) != _cluster(spec):
            _running.pop()[1].stop()
        if not _running:
            _running.append((spec, _start(spec)))
        return _running[0][1]


@contextmanager
def spark_errors(where: Location | None = None) -> Iterator[None]:
    """Gives what Spark raises without its Java stack or query plan."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j", "grpc")):
            raise
        message = brief(error)
        if re.search(r"UNAVAILABLE|RETRIES_EXCEEDED|INVALID_HANDLE|stopped SparkContext|was shut down", message):
            _forget()
            raise TransientError(f"Spark cannot be reached: {message}") from None
        raise FlowsError(message, where) from None


def brief(error: BaseException) -> str:
    """What a Spark error means for the user, in a sentence or two."""
    text = str(error)
    if "JAVA_GATEWAY_EXITED" in text:
        return "Spark did not start. It needs Java 17 or later, on PATH or at JAVA_HOME."
    if "S3AFileSystem not found" in text:
        return "Spark cannot read a store in S3 without hadoop-aws. Add it to the cluster, or to spark.jars.packages."
    if re.search(r"No module named '(nyc_flows|pyarrow|pydantic|ruamel)'", text):
        return "Spark's executors lack nyc_flows. Install it in the Python that PYSPARK_PYTHON names on each of them."
    if rpc := re.search(r'StatusCode\.(\w+)\s+details = "(.*)"', text):
        return f"{rpc[1]}: {rpc[2]}"
    text = re.split(r"\n\s+at [\w.$]+\(|\n+JVM stacktrace:|;?\s*SQLSTATE|\n== ", text)[0].strip()
    return re.sub(r"^An error occurred while calling \S+\s+: ", "", text)


def _cluster(spec: EngineSpec) -> object:
    return spec.master, spec.remote, spec.config


def _forget() -> None:
    """Drops a session that has lost its cluster, so that the next attempt starts a new one."""
    if _running and _running[0][0].remote:
        _running.clear()
    elif _running:
        _running.pop()[1].stop()


def _start(spec: EngineSpec) -> "SparkSession":
    from pyspark.logger import PySparkLogger

    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    # Our own rows travel as Arrow, not through pandas, and an outage is reported as an error.
    warnings.filterwarnings("ignore", r"PySpark does not yet fully support pandas|\[RETRIES_EXCEEDED")
    config = {key: str(value).lower() if isinstance(value, bool) else value for key, value in spec.config.items()}
    if spec.remote:
        session = _connect(spec.remote.get_secret_value())
    else:
        # Settings for a new driver show on its command line. A file system's, which hold its keys, need not.
        late = {key: config.pop(key) for key in list(config) if key.startswith(("fs.", "spark.hadoop.fs."))}
        session, config = _drive(spec.master or "local[*]", config), late
    for key, value in (config | _MEANING).items():
        session.conf.set(key.removeprefix("spark.hadoop."), value)
    return session


def _connect(url: str) -> "SparkSession":
    from pyspark.sql import SparkSession
    from pyspark.sql.connect.client.retries import DefaultPolicy

    session = SparkSession.builder.remote(url).create()
    session.client.set_retry_policies([DefaultPolicy(max_retries=_CONNECT_RETRIES)])
    return session


def _drive(master: str, config: dict[str, str]) -> "SparkSession":
    from pyspark.sql import SparkSession

    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = _DRIVER | (_LOOPBACK if _ON_THIS_MACHINE.fullmatch(master) else {}) | config
    return SparkSession.builder.master(master).config(map={**settings}).getOrCreate()
