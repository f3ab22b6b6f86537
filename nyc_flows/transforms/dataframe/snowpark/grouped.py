"""Snowpark's RelationalGroupedDataFrame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, partialmethod
from typing import Any, NoReturn

from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.errors import cannot_compile
from nyc_flows.transforms.dataframe.fields import FrameField
from nyc_flows.transforms.dataframe.frame import Frame
from nyc_flows.transforms.dataframe.snowpark.column import SnowparkColumn, call, to_column
from nyc_flows.transforms.dataframe.snowpark.functions import FUNCTIONS
from nyc_flows.transforms.dataframe.snowpark.syntax import ColumnName, literal_sql

# Other names that `agg` knows an aggregate by.
_AGGREGATES = {"average": "avg", "mean": "avg", "std": "stddev", "size": "count"}


@dataclass(frozen=True)
class SnowparkGroups:
    """The result of `group_by`, `rollup`, `cube` or `pivot`, which waits for its aggregates."""

    frame: Frame
    keys: Sequence[FrameField] | None
    """None after `frame.pivot`, which groups by all the columns that it does not use."""
    grouping: str = ""
    """ROLLUP, CUBE or empty."""
    pivot_column: SnowparkColumn | None = None
    pivot_values: Sequence[Any] = ()

    def agg(self, *exprs: Any) -> Frame:
        """The keys and these aggregates: columns, pairs of a column and a function's name, or a mapping of those."""
        aggregates = [_aggregate(item) for item in _listed(exprs)]
        if self.pivot_column is not None:
            return self._pivoted(self.pivot_column, aggregates)
        return self.frame._aggregate(self.keys or [], self.frame._fields(aggregates), self.grouping)

    def count(self) -> Frame:
        """The keys and each group's number of rows."""
        return self.agg(call("count", 1).alias("count"))

    def _for_each(self, function: str, *cols: Any) -> Frame:
        if not cols:
            raise FlowsError(f"{function} needs one or more columns.")
        return self.agg(*((column, function) for column in cols))

    sum = partialmethod(_for_each, "sum")
    min = partialmethod(_for_each, "min")
    max = partialmethod(_for_each, "max")
    median = partialmethod(_for_each, "median")
    avg = mean = partialmethod(_for_each, "avg")

    def function(self, agg_name: str) -> Callable[..., Frame]:
        """A method like `sum`, for the aggregate of this name."""
        return partial(self._for_each, agg_name)

    builtin = function

    def pivot(self, pivot_col: Any, values: Iterable[Any] | None = None) -> "SnowparkGroups":
        """Makes the aggregate give one column for each of these values of a column."""
        if values is None or isinstance(values, Frame):
            raise cannot_compile("pivot without a list of values needs the rows", "snowflake")
        return replace(self, pivot_column=to_column(pivot_col), pivot_values=list(values))

    def apply_in_pandas(self, *_args: object, **_options: object) -> NoReturn:
        """Always an error, as it cannot be part of a query."""
        raise cannot_compile("apply_in_pandas runs Python on the rows", "snowflake")

    applyInPandas = apply_in_pandas

    def _pivoted(self, column: SnowparkColumn, aggregates: Sequence[SnowparkColumn]) -> Frame:
        """Snowflake's PIVOT, which groups by every column of its table that it does not use."""
        if len(aggregates) != 1 or self.grouping:
            raise FlowsError("pivot is supported with one aggregate, and not after rollup or cube.")
        (aggregate,) = aggregates
        source = self.frame._derive(self.frame._step.visible)
        if self.keys is not None:
            names = [piece for piece in (*column.pieces, *aggregate.pieces) if isinstance(piece, ColumnName)]
            used = dict.fromkeys(name.find(self.frame._step.fields) for name in names)
            source = self.frame._derive([*self.keys, *used])
        values = ", ".join(literal_sql(value, as_argument=True) for value in self.pivot_values)
        table = f"{source._step.name} PIVOT ({source._sql(aggregate)} FOR {source._sql(column)} IN ({values}))"
        return source._at(source._steps.select_all(table, source._step))


def _listed(arguments: Sequence[Any]) -> Iterable[Any]:
    """The aggregates among the arguments of `agg`, which may be one mapping or one list of them."""
    if len(arguments) != 1 or isinstance(arguments[0], SnowparkColumn):
        return arguments
    (only,) = arguments
    if isinstance(only, Mapping):
        return only.items()
    is_pair = len(only) == 2 and isinstance(only[1], str)
    return [only] if is_pair else only


def _aggregate(item: Any) -> SnowparkColumn:
    if isinstance(item, SnowparkColumn):
        return item
    column, name = item
    function = _AGGREGATES.get(name.lower(), name.lower())
    if function == "count":
        return FUNCTIONS["count"](column)
    return FUNCTIONS["call_function"](function, to_column(column))
