"""The names of PySpark that sqlframe lacks, or where it strays from PySpark. All others are sqlframe's own."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn

from sqlframe.base import functions
from sqlframe.base.column import Column

from nyc_flows.transforms.dataframe.errors import cannot_compile
from nyc_flows.transforms.dataframe.pyspark.expressions import from_sql, to_column
from nyc_flows.transforms.dataframe.pyspark.frame import PySparkFrame
from nyc_flows.transforms.dataframe.pyspark.session import PySparkSession


def _lit(value: Any = None) -> Column:
    return from_sql(f"{value:f}BD") if isinstance(value, Decimal) else functions.lit(value)


def _udf(*_args: object, **_options: object) -> NoReturn:
    raise cannot_compile("A UDF runs Python on each row")


def _date_trunc(format: str, timestamp: Column | str) -> Column:
    return Column.invoke_anonymous_function(_lit(format), "date_trunc", timestamp)


def _sql_function(name: str, columns: int = 1) -> Callable[..., Column]:
    """Spark's SQL function `name`. Text names a column in the first `columns` arguments, and is a value in the rest."""

    def function(*args: Any, **named: Any) -> Column:
        given = [value for value in (*args, *named.values()) if value is not None]
        return Column.invoke_anonymous_function(None, name, *given[:columns], *map(_lit, given[columns:]))

    return function


NAMES: dict[str, Any] = {
    "SparkSession": PySparkSession,
    "DataFrame": PySparkFrame,
    "Column": Column,
    "col": to_column,
    "column": to_column,
    "expr": from_sql,
    "lit": _lit,
    "broadcast": lambda frame: frame,
    **dict.fromkeys(["udf", "pandas_udf", "arrow_udf", "udtf"], _udf),
    # sqlframe takes a time pattern to strftime and back, which changes some.
    "date_format": _sql_function("date_format"),
    "date_trunc": _date_trunc,
    "from_unixtime": _sql_function("from_unixtime"),
    "to_date": _sql_function("to_date"),
    "to_timestamp": _sql_function("to_timestamp"),
    "trunc": _sql_function("trunc"),
    "try_to_timestamp": _sql_function("try_to_timestamp", columns=2),
    "unix_timestamp": _sql_function("unix_timestamp"),
    # It writes these with other functions, which differ on nulls, fractions or further arguments.
    "array_position": _sql_function("array_position"),
    "array_prepend": _sql_function("array_prepend"),
    "arrays_overlap": _sql_function("arrays_overlap", columns=2),
    **dict.fromkeys(["ceil", "ceiling"], _sql_function("ceil")),
    "floor": _sql_function("floor"),
    "levenshtein": _sql_function("levenshtein", columns=2),
    "log10": _sql_function("log10"),
    "percentile": _sql_function("percentile"),
    **dict.fromkeys(["shiftrightunsigned", "shiftRightUnsigned"], _sql_function("shiftrightunsigned")),
    "timestamp_seconds": _sql_function("timestamp_seconds"),
}
