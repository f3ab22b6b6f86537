"""What PySpark's and Snowpark's DataFrames have in common.

A frame is a step of a query. Its public attributes are the user's interface, and any other attribute is a column. So
all else starts with an underscore, though the subclasses and their helper modules use it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

from nyc_flows.model.errors import FlowsError, suggest
from nyc_flows.model.schema import Column, Schema
from nyc_flows.transforms.dataframe import joins
from nyc_flows.transforms.dataframe.ancestry import widen, with_order
from nyc_flows.transforms.dataframe.fields import FrameField
from nyc_flows.transforms.dataframe.steps import FrameSortKey, FrameStep, FrameSteps


def flatten(arguments: Iterable[Any]) -> list[Any]:
    """The arguments of a method that takes either several of them or one list of them."""
    flattened: list[Any] = []
    for argument in arguments:
        flattened += argument if isinstance(argument, list | tuple | set) else [argument]
    return flattened


def as_replacements(old: Any, new: Any) -> Mapping[Any, Any]:
    """The arguments of `replace` as a mapping. `old` is a mapping already, a list or a single value."""
    if isinstance(old, Mapping):
        return old
    olds = flatten([old])
    return dict(zip(olds, new if isinstance(new, list | tuple) else [new] * len(olds), strict=True))


class Frame(ABC):
    """A DataFrame that has columns and no rows. Each method gives a new frame, whose query has one more step."""

    def __init__(self, session: Any, steps: FrameSteps, step: FrameStep) -> None:
        self._session = session
        self._steps = steps
        self._step = step

    @abstractmethod
    def _select_fields(self, column: Any) -> list[FrameField]:
        """What selecting a column or a name gives: one field, or several for a star."""

    @abstractmethod
    def _write(self, column: Any, fields: Sequence[FrameField]) -> str:
        """A column's SQL over these fields."""

    @abstractmethod
    def _parse(self, sql: str) -> Any:
        """A column that is written in SQL."""

    @abstractmethod
    def _sort_key(self, column: Any) -> FrameSortKey:
        """A column, which may have a direction, as a key to sort this frame by."""

    def select(self, *cols: Any) -> Self:
        """Keeps these columns or expressions."""
        return self._derive(self._fields(cols))

    def selectExpr(self, *expressions: Any) -> Self:
        """Like `select`, for expressions that are written in SQL."""
        return self.select(*map(self._parse, flatten(expressions)))

    def toDF(self, *names: Any) -> Self:
        """Gives all the columns new names."""
        pairs = zip(self._step.visible, flatten(names), strict=True)
        return self._derive([field.renamed(name) for field, name in pairs])

    def alias(self, alias: str) -> Self:
        """Names the frame, so that its columns can be told from the other side's after a join."""
        return self._derive([replace(field, qualifier=alias) for field in self._step.visible])

    def filter(self, condition: Any) -> Self:
        """Keeps the rows where the condition, a column or SQL, is true."""
        column = self._parse(condition) if isinstance(condition, str) else condition
        return self._seeing_dropped(lambda frame: frame._derive(frame._step.fields, f"WHERE {frame._sql(column)}"))

    where = filter

    def distinct(self) -> Self:
        """Keeps one of each set of equal rows."""
        return self._at(self._steps.select(self._step.visible, f"FROM {self._step.name}", self._step, distinct=True))

    def intersect(self, other: "Frame") -> Self:
        """The distinct rows that both frames have."""
        return self._combine("INTERSECT", other)

    def subtract(self, other: "Frame") -> Self:
        """The distinct rows that the other frame does not have."""
        return self._combine("EXCEPT", other)

    def unionAll(self, other: "Frame") -> Self:
        """The rows of both frames, with duplicates. The columns are paired by position."""
        return self._combine("UNION ALL", other)

    def transform(self, func: Callable[..., Self], *args: Any, **kwargs: Any) -> Self:
        """Calls a function with this frame, so that it can be part of a chain of methods."""
        return func(self, *args, **kwargs)

    def createOrReplaceTempView(self, name: str) -> None:
        """Lets `session.sql` and `session.table` read this frame by a name."""
        self._steps.views[name.lower()] = self._step

    createTempView = createOrReplaceTempView

    def _unchanged(self, *_args: object, **_options: object) -> Self:
        """Stands for a method that only tunes how a cluster works, such as `cache`."""
        return self

    def _has_column(self, name: str) -> bool:
        return any(field.name.lower() == name.lower() for field in self._step.visible)

    def _no_attribute(self, name: str) -> AttributeError:
        known = [field.name for field in self._step.visible]
        known += [method for method in dir(type(self)) if not method.startswith("_")]
        return AttributeError(f"The DataFrame has no column or method '{name}'.{suggest(name, known)}")

    @cached_property
    def _schema(self) -> Schema:
        """The visible columns with their DuckDB types."""
        translated = self._steps.translate(self._derive(self._step.visible)._step).columns
        pairs = zip(self._step.visible, translated, strict=True)
        return tuple(Column(field.name, column.type) for field, column in pairs)

    def _fields(self, columns: Iterable[Any]) -> list[FrameField]:
        return [replace(field, hidden=False) for column in flatten(columns) for field in self._select_fields(column)]

    def _sql(self, column: Any) -> str:
        return self._write(column, self._step.fields)

    def _at(self, step: FrameStep) -> Self:
        return type(self)(self._session, self._steps, step)

    def _derive(self, fields: Sequence[FrameField], clause: str = "", sorted_by: Sequence[FrameSortKey] = ()) -> Self:
        return self._at(self._steps.derive(self._step, fields, clause, sorted_by))

    def _assign(self, assigned: Sequence[FrameField], *, in_place: bool) -> Self:
        """Adds fields at the end. One that replaces a column takes that column's position only if `in_place`."""
        by_name = {field.name.lower(): field for field in assigned}
        if in_place:
            kept = [by_name.get(field.name.lower(), field) for field in self._step.visible]
        else:
            kept = [field for field in self._step.visible if field.name.lower() not in by_name]
        return self._derive([*kept, *(field for field in by_name.values() if field not in kept)])

    def _drop(self, names: Iterable[str], columns: Iterable[Any]) -> Self:
        """Leaves out the columns with these names, where there are any, and these columns."""
        dropped_names = {name.lower() for name in names}
        dropped_sql = {field.sql for field in self._fields(columns)}
        kept = [f for f in self._step.visible if f.name.lower() not in dropped_names and f.sql not in dropped_sql]
        return self._derive(kept)

    def _limit(self, count: int, offset: int = 0) -> Self:
        skipped = f" OFFSET {int(offset)}" if offset else ""
        return self._derive(self._step.fields, f"LIMIT {int(count)}{skipped}")

    def _sort(self, keys: Sequence[Any]) -> Self:
        def sort(frame: Self) -> Self:
            order = [frame._sort_key(key) for key in keys]
            listed = ", ".join(f"{key.sql} {key.direction}" for key in order)
            return frame._derive(frame._step.fields, f"ORDER BY {listed}", sorted_by=order)

        return self._seeing_dropped(sort)

    def _drop_duplicates(self, keys: Sequence[FrameField]) -> Self:
        """Keeps the first row of each group if the frame is sorted, and else the least, as every build must agree."""
        if not keys:
            return self.distinct()
        source, sorted_by = with_order(self._steps, self._step)
        partition = ", ".join(key.sql for key in keys)
        order = ", ".join([*sorted_by, *(field.sql for field in self._step.visible)])
        rank = FrameField("_rank", f"row_number() OVER (PARTITION BY {partition} ORDER BY {order})")
        ranked = self._at(source)._derive([*self._step.visible, rank])
        *fields, rank = ranked._step.fields
        return ranked._derive(fields, f"WHERE {rank.sql} = 1")

    def _aggregate(self, keys: Sequence[FrameField], aggregates: Sequence[FrameField], grouping: str = "") -> Self:
        """One row for each group. `grouping` is ROLLUP, CUBE or empty."""
        if not keys:
            return self._derive(aggregates)
        if grouping:
            clause = f"GROUP BY {grouping}({', '.join(key.sql for key in keys)})"
        else:
            # A computed key is written as its position, which also keeps a constant from being read as a position.
            written = [key.sql if key.history else str(position) for position, key in enumerate(keys, 1)]
            clause = f"GROUP BY {', '.join(written)}"
        return self._at(self._steps.select([*keys, *aggregates], f"FROM {self._step.name} {clause}", self._step))

    def _join(self, other: "Frame", on: Sequence[Any], how: str) -> Self:
        """`on` holds names that both sides have, and columns that are conditions."""
        conditions = [key if isinstance(key, str) else partial(self._write, key) for key in on]
        return self._at(joins.join(self._steps, self._step, other._step, conditions, how))

    def _combine(self, operator: str, other: "Frame") -> Self:
        return self._at(joins.combine(self._steps, self._step, operator, other._step))

    def _combine_by_name(self, operator: str, other: "Frame", *, fill: bool) -> Self:
        return self._at(joins.combine_by_name(self._steps, self._step, operator, other._step, fill=fill))

    def _seeing_dropped(self, apply: Callable[[Self], Self]) -> Self:
        """Applies a filter or a sort, which may name a column that an earlier select left out."""
        try:
            return apply(self)
        except FlowsError:
            wide = apply(self._at(widen(self._steps, self._step)))
            return wide._derive(wide._step.fields[: len(self._step.fields)])
