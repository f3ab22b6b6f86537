"""Snowpark's Column. Its methods have Snowpark's names and parameters, and write the SQL that Snowpark writes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partialmethod
from typing import Any, NoReturn

from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.errors import column_has_no_truth
from nyc_flows.transforms.dataframe.frame import Frame, flatten
from nyc_flows.transforms.dataframe.snowpark.syntax import (
    ColumnName,
    Pieces,
    literal_sql,
    parse_expression,
    separated,
    unquoted,
)
from nyc_flows.transforms.dataframe.snowpark.types import DataType, type_sql


@dataclass(frozen=True, eq=False)
class SnowparkColumn:
    """An expression, which is safe to use as an operand with no more parentheses."""

    pieces: Pieces
    label: str | None = None
    """The name that it is selected under."""
    argument: Pieces | None = None
    """How a literal is written as the argument of a function."""
    direction: str | None = None
    """Its place in a sort, as in DESC NULLS LAST."""
    star_of: tuple[ColumnName, ...] | str | None = None
    """For a star: the columns of its frame, or its frame's alias, which is empty for all columns."""

    def _binary(self, operator: str, other: Any) -> "SnowparkColumn":
        return SnowparkColumn(("(", *self.pieces, f" {operator} ", *lit(other).pieces, ")"))

    def _reflected(self, operator: str, other: Any) -> "SnowparkColumn":
        return lit(other)._binary(operator, self)

    __eq__ = partialmethod(_binary, "=")
    __ne__ = partialmethod(_binary, "<>")
    __lt__ = partialmethod(_binary, "<")
    __le__ = partialmethod(_binary, "<=")
    __gt__ = partialmethod(_binary, ">")
    __ge__ = partialmethod(_binary, ">=")
    __add__ = partialmethod(_binary, "+")
    __sub__ = partialmethod(_binary, "-")
    __mul__ = partialmethod(_binary, "*")
    __truediv__ = partialmethod(_binary, "/")
    __mod__ = partialmethod(_binary, "%")
    __and__ = partialmethod(_binary, "AND")
    __or__ = partialmethod(_binary, "OR")
    __radd__ = partialmethod(_reflected, "+")
    __rsub__ = partialmethod(_reflected, "-")
    __rmul__ = partialmethod(_reflected, "*")
    __rtruediv__ = partialmethod(_reflected, "/")
    __rmod__ = partialmethod(_reflected, "%")
    __rand__ = partialmethod(_reflected, "AND")
    __ror__ = partialmethod(_reflected, "OR")
    __hash__ = object.__hash__

    equal_null = eqNullSafe = partialmethod(_binary, "IS NOT DISTINCT FROM")
    like = partialmethod(_binary, "LIKE")

    def __pow__(self, other: Any) -> "SnowparkColumn":
        return call("power", self, other)

    def __rpow__(self, other: Any) -> "SnowparkColumn":
        return call("power", other, self)

    def __neg__(self) -> "SnowparkColumn":
        return SnowparkColumn(("(- ", *self.pieces, ")"))

    def __invert__(self) -> "SnowparkColumn":
        return SnowparkColumn(("(NOT ", *self.pieces, ")"))

    def __getitem__(self, field: str | int) -> "SnowparkColumn":
        return SnowparkColumn((*self.pieces, f"[{literal_sql(field)}]"))

    def __bool__(self) -> NoReturn:
        raise column_has_no_truth()

    def __iter__(self) -> NoReturn:
        # Python would otherwise iterate by __getitem__, without end.
        raise FlowsError("A column is not a list. For Python's `in`, write column.in_(...).")

    def alias(self, alias: str) -> "SnowparkColumn":
        """The column under this name."""
        return SnowparkColumn(self.pieces, label=unquoted(alias))

    as_ = name = alias

    def _cast(self, function: str, to: DataType | str) -> "SnowparkColumn":
        """A cast of a plain column keeps that column's name."""
        source = self.plain_name()
        pieces = (f"{function}(", *self.pieces, f" AS {type_sql(to)})")
        return SnowparkColumn(pieces, label=source.name if source else None)

    cast = astype = partialmethod(_cast, "CAST")
    try_cast = partialmethod(_cast, "TRY_CAST")

    def is_null(self) -> "SnowparkColumn":
        """Whether the value is null."""
        return self._binary("IS", None)

    def is_not_null(self) -> "SnowparkColumn":
        """Whether the value is not null."""
        return self._binary("IS NOT", None)

    isNull = is_null
    isNotNull = is_not_null

    def equal_nan(self) -> "SnowparkColumn":
        """Whether the value is NaN."""
        return self._binary("=", float("nan"))

    def between(self, lower_bound: Any, upper_bound: Any) -> "SnowparkColumn":
        """Whether the value lies between the bounds, which are included."""
        return self._binary(">=", lower_bound)._binary("AND", self._binary("<=", upper_bound))

    def in_(self, *vals: Any) -> "SnowparkColumn":
        """Whether the value is one of these."""
        values = flatten(vals)
        if any(isinstance(value, Frame) for value in values):
            raise FlowsError("in_ takes values here, and not a DataFrame. Write a join with how='semi'.")
        if not values:
            return lit(False)
        return SnowparkColumn(("(", *self.pieces, " IN (", *separated(lit(value).pieces for value in values), "))"))

    isin = in_

    def regexp(self, pattern: Any, parameters: Any = None) -> "SnowparkColumn":
        """Whether the whole text matches the regular expression."""
        return call("rlike", self, pattern) if parameters is None else call("rlike", self, pattern, parameters)

    rlike = regexp

    def startswith(self, other: Any) -> "SnowparkColumn":
        """Whether the text starts with this one."""
        return call("startswith", self, other)

    def endswith(self, other: Any) -> "SnowparkColumn":
        """Whether the text ends with this one."""
        return call("endswith", self, other)

    def contains(self, string: Any) -> "SnowparkColumn":
        """Whether the text contains that of another column. As in Snowpark, a Python string is a column's name."""
        return call("contains", self, to_column(string))

    def substr(self, start_pos: Any, length: Any) -> "SnowparkColumn":
        """A part of the text. Positions count from 1."""
        return call("substring", self, start_pos, length)

    substring = substr

    def bitand(self, other: Any) -> "SnowparkColumn":
        """The bits that both numbers have."""
        return call("bitand", self, other)

    def bitor(self, other: Any) -> "SnowparkColumn":
        """The bits that either number has."""
        return call("bitor", self, other)

    def _sorted(self, direction: str) -> "SnowparkColumn":
        return replace(self, direction=direction)

    # Snowpark always says where nulls go, and its default is the opposite of Snowflake SQL's.
    asc = asc_nulls_first = partialmethod(_sorted, "ASC NULLS FIRST")
    desc = desc_nulls_last = partialmethod(_sorted, "DESC NULLS LAST")
    asc_nulls_last = partialmethod(_sorted, "ASC NULLS LAST")
    desc_nulls_first = partialmethod(_sorted, "DESC NULLS FIRST")

    def over(self, window: "SnowparkWindow | None" = None) -> "SnowparkColumn":
        """The function applied over a window, or over all rows."""
        return SnowparkColumn((*self.pieces, " OVER (", *(window or SnowparkWindow()).pieces(), ")"))

    def within_group(self, *cols: Any) -> "SnowparkColumn":
        """The aggregate with its rows in this order. A key with no direction has SQL's own, with nulls last."""
        return SnowparkColumn((*self.pieces, " WITHIN GROUP (", *_order_by(cols, "ASC NULLS LAST"), ")"))

    def plain_name(self) -> ColumnName | None:
        """The name, if the expression is nothing but a column's name."""
        first = self.pieces[0]
        return first if len(self.pieces) == 1 and isinstance(first, ColumnName) else None


@dataclass(frozen=True, eq=False)
class SnowparkCase(SnowparkColumn):
    """The result of `when`, to which more branches can be added."""

    branches: Pieces = ()

    def when(self, condition: Any, value: Any) -> "SnowparkCase":
        """Adds a branch."""
        branches = (*self.branches, " WHEN ", *to_condition(condition).pieces, " THEN ", *lit(value).pieces)
        return SnowparkCase(("(CASE", *branches, " END)"), branches=branches)

    def otherwise(self, value: Any) -> SnowparkColumn:
        """Adds the value for rows that no branch takes."""
        return SnowparkColumn(("(CASE", *self.branches, " ELSE ", *lit(value).pieces, " END)"))

    else_ = otherwise


UNBOUNDED = 2**63 - 1
"""The bound of a window's frame that stands for all earlier rows if negative, and for all later ones if positive."""


@dataclass(frozen=True)
class SnowparkWindow:
    """A window. `Window` in the user's code is the empty one, from which the methods make others."""

    partition: Pieces = ()
    order: Pieces = ()
    frame: str = ""

    UNBOUNDED_PRECEDING = unboundedPreceding = -UNBOUNDED
    UNBOUNDED_FOLLOWING = unboundedFollowing = UNBOUNDED
    CURRENT_ROW = currentRow = 0

    def partition_by(self, *cols: Any) -> "SnowparkWindow":
        """The window with these columns as its partitions' keys."""
        keys = separated(to_column(key).pieces for key in flatten(cols))
        return replace(self, partition=("PARTITION BY ", *keys) if keys else ())

    def order_by(self, *cols: Any) -> "SnowparkWindow":
        """The window with its rows in this order."""
        return replace(self, order=_order_by(cols, "ASC NULLS FIRST"))

    def _between(self, unit: str, start: int, end: int) -> "SnowparkWindow":
        return replace(self, frame=f"{unit} BETWEEN {_frame_bound(start)} AND {_frame_bound(end)}")

    partitionBy = partition_by
    orderBy = order_by
    rows_between = rowsBetween = partialmethod(_between, "ROWS")
    range_between = rangeBetween = partialmethod(_between, "RANGE")

    def pieces(self) -> Pieces:
        """What stands between the parentheses of OVER."""
        return (*self.partition, " ", *self.order, " ", self.frame)


def col(name1: str, name2: str | None = None) -> SnowparkColumn:
    """A column by its name, or by the alias of its frame and its name."""
    qualifier, name = ("", name1) if name2 is None else (name1, name2)
    if name == "*":
        return SnowparkColumn(("*",), star_of=qualifier)
    return SnowparkColumn((ColumnName(unquoted(name), qualifier),))


def lit(literal: Any, datatype: DataType | None = None) -> SnowparkColumn:
    """A Python value as a column. A column stays as it is."""
    if isinstance(literal, SnowparkColumn):
        return literal
    column = SnowparkColumn((literal_sql(literal),), argument=(literal_sql(literal, as_argument=True),))
    return column if datatype is None else column.cast(datatype)


def sql_expr(sql: str) -> SnowparkColumn:
    """An expression that is written in Snowflake SQL."""
    if sql.strip() == "*":
        return col("*")
    pieces, alias = parse_expression(sql)
    return SnowparkColumn(pieces, label=alias)


def call(function: str, *arguments: Any, distinct: bool = False) -> SnowparkColumn:
    """A call of a Snowflake SQL function. An argument that is not a column is a value."""
    written = separated(column.argument or column.pieces for column in map(lit, arguments))
    return SnowparkColumn((f"{function}({'DISTINCT ' if distinct else ''}", *written, ")"))


def to_column(argument: Any) -> SnowparkColumn:
    """An argument in which a Python string is a column's name."""
    return col(argument) if isinstance(argument, str) else lit(argument)


def to_condition(argument: Any) -> SnowparkColumn:
    """An argument in which a Python string is SQL."""
    return sql_expr(argument) if isinstance(argument, str) else lit(argument)


def _order_by(keys: Iterable[Any], default_direction: str) -> Pieces:
    columns = map(to_column, flatten(keys))
    written = separated((*column.pieces, f" {column.direction or default_direction}") for column in columns)
    return ("ORDER BY ", *written) if written else ()


def _frame_bound(offset: int) -> str:
    if not isinstance(offset, int):
        raise FlowsError("The bounds of a window's frame must be integers here.")
    if offset == 0:
        return "CURRENT ROW"
    distance = "UNBOUNDED" if abs(offset) >= UNBOUNDED else abs(offset)
    return f"{distance} {'PRECEDING' if offset < 0 else 'FOLLOWING'}"
