"""The expressions behind Snowpark's `DataFrame.na`. A value is skipped for a column whose type it does not match."""

import operator
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import reduce
from typing import Any

from nyc_flows.transforms.dataframe.snowpark import types
from nyc_flows.transforms.dataframe.snowpark.column import SnowparkCase, SnowparkColumn, call, col, lit
from nyc_flows.transforms.dataframe.snowpark.types import StructField

_MATCHING_TYPES: dict[type, tuple[type, ...]] = {
    bool: (types.BooleanType,),
    int: (types.LongType, types.DoubleType),
    float: (types.DoubleType,),
    Decimal: (types.DecimalType,),
    str: (types.StringType,),
    date: (types.DateType,),
    datetime: (types.TimestampType,),
}


def filled(field: StructField, value: Any, *, include_decimal: bool) -> SnowparkColumn | None:
    """The column with `value` in the place of null and NaN. None if the value does not apply to it."""
    if not _matches(value, field, include_decimal):
        return None
    return call("iff", _is_missing(field), value, col(field.name))


def has_enough_values(fields: Sequence[StructField], threshold: int) -> SnowparkColumn:
    """The condition that at least `threshold` of the columns are neither null nor NaN."""
    counts = [call("iff", _is_missing(field), 0, 1) for field in fields]
    return reduce(operator.add, counts, lit(0)) >= threshold


def replaced(field: StructField, replacements: Mapping[Any, Any], *, include_decimal: bool) -> SnowparkColumn | None:
    """The column with its values replaced. None if no replacement applies to it."""
    column, case = col(field.name), SnowparkCase(())
    for old, new in replacements.items():
        if _matches(old, field, include_decimal) and _matches(new, field, include_decimal):
            case = case.when(column.is_null() if old is None else column == old, new)
    return case.otherwise(column) if case.branches else None


def _matches(value: Any, field: StructField, include_decimal: bool) -> bool:
    if include_decimal and type(value) in (int, float) and isinstance(field.datatype, types.DecimalType):
        return True
    return value is None or isinstance(field.datatype, _MATCHING_TYPES.get(type(value), ()))


def _is_missing(field: StructField) -> SnowparkColumn:
    column = col(field.name)
    return column.equal_nan() | column.is_null() if isinstance(field.datatype, types.DoubleType) else column.is_null()
