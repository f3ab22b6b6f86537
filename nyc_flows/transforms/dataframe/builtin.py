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


def _by_name(name: str, columns: int = 1) -> Callable[..., Column]:
    """Spark's SQL function `name`. Text names a column in the first `columns` arguments, and is a value in the rest."""

    def function(*args: Any, **named: Any) -> Column:
        given = [value for value in (*args, *named.values()) if value is not None]
        return Column.invoke_anonymous_function(None, name, *given[:columns], *map(lit, given[columns:]))

    return function


# sqlframe takes a time pattern to strftime and back, which changes some.
to_date = _by_name("to_date")
to_timestamp = _by_name("to_timestamp")
try_to_timestamp = _by_name("try_to_timestamp", 2)
date_format = _by_name("date_format")
unix_timestamp = _by_name("unix_timestamp")
from_unixtime = _by_name("from_unixtime")
trunc = _by_name("trunc")

# It writes these with other functions, which differ on nulls, fractions or further arguments.
array_position = _by_name("array_position")
array_prepend = _by_name("array_prepend")
arrays_overlap = _by_name("arrays_overlap", 2)
ceil = ceiling = _by_name("ceil")
floor = _by_name("floor")
levenshtein = _by_name("levenshtein", 2)
log10 = _by_name("log10")
percentile = _by_name("percentile")
shiftrightunsigned = shiftRightUnsigned = _by_name("shiftrightunsigned")
timestamp_seconds = _by_name("timestamp_seconds")
