"""The names in `nyc_flows.functions` that sqlframe lacks, or where it strays from PySpark."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn

from sqlframe.base import functions as _functions
from sqlframe.base.column import Column

from nyc_flows.transforms.dataframe.expressions import needs_spark as _needs_spark
from nyc_flows.transforms.dataframe.expressions import to_column as _to_column
from nyc_flows.transforms.dataframe.expressions import verbatim as _verbatim
from nyc_flows.transforms.dataframe.frame import DataFrame
from nyc_flows.transforms.dataframe.session import Session

SparkSession = Session
col = column = _to_column
expr = sql_expr = _verbatim


def lit(value: Any = None) -> Column:
    return _verbatim(f"{value:f}BD") if isinstance(value, Decimal) else _functions.lit(value)


def iff(condition: Column, then: Any, otherwise: Any) -> Column:
    return _functions.when(condition, then).otherwise(otherwise)


def broadcast(frame: DataFrame) -> DataFrame:
    return frame


def udf(*_args: object, **_options: object) -> NoReturn:
    raise _needs_spark("A UDF runs Python on each row")


pandas_udf = arrow_udf = udtf = udf


def date_trunc(format: str, timestamp: Column | str) -> Column:
    return Column.invoke_anonymous_function(lit(format), "date_trunc", timestamp)


def _with_pattern(name: str) -> Callable[..., Column]:
    """sqlframe takes a time pattern to strftime and back, which changes some."""

    def function(col: Column | str | None = None, format: Column | str | None = None) -> Column:
        return Column.invoke_anonymous_function(col, name, *([] if format is None else [lit(format)]))

    return function


to_date = _with_pattern("to_date")
to_timestamp = _with_pattern("to_timestamp")
date_format = _with_pattern("date_format")
unix_timestamp = _with_pattern("unix_timestamp")
from_unixtime = _with_pattern("from_unixtime")
trunc = _with_pattern("trunc")
