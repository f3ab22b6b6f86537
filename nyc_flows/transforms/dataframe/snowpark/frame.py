"""Snowpark's DataFrame, as a builder of one query. The methods have Snowpark's names and parameters."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, Self

from nyc_flows.model.errors import FlowsError
from nyc_flows.transforms.dataframe.errors import cannot_compile
from nyc_flows.transforms.dataframe.fields import FrameField, fields_of_alias
from nyc_flows.transforms.dataframe.frame import Frame, as_replacements, flatten
from nyc_flows.transforms.dataframe.joins import gives_left_only
from nyc_flows.transforms.dataframe.snowpark import missing
from nyc_flows.transforms.dataframe.snowpark.column import SnowparkColumn, col, sql_expr, to_column
from nyc_flows.transforms.dataframe.snowpark.grouped import SnowparkGroups
from nyc_flows.transforms.dataframe.snowpark.syntax import ColumnName, as_reported, unquoted, write
from nyc_flows.transforms.dataframe.snowpark.types import StructField, StructType, snowpark_type
from nyc_flows.transforms.dataframe.steps import FrameSortKey

_Subset = str | Iterable[str] | None

_NEEDS_ROWS = re.compile(
    r"collect\w*|count|first|take|show|to_?(pandas|arrow|local_?iterator)\w*|map|map_in_pandas|describe|stat|write"
    r"|approx_?quantile|corr|cov|crosstab|sample(_?by)?|random_?split",
    re.IGNORECASE,
)


class SnowparkFrame(Frame):
    """The DataFrame that Snowpark code is given."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        # `frame.count` is the method, and `frame.COUNT` is the column that `group_by(...).count()` gives.
        if _NEEDS_ROWS.fullmatch(name) and not name[0].isupper():
            raise cannot_compile(f"{name} needs the rows", "snowflake")
        if self._has_column(name):
            return self.col(name)
        raise self._no_attribute(name)

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, SnowparkColumn):
            return self.filter(item)
        if isinstance(item, list | tuple):
            return self.select(*item)
        return self.col(self.columns[item] if isinstance(item, int) else item)

    def col(self, col_name: str) -> SnowparkColumn:
        """This frame's column, which a later join can tell from the other side's column of the same name."""
        column = col(col_name)
        fields = self._step.visible if column.star_of is not None else [self._field(col_name)]
        names = tuple(ColumnName(field.name, origin=field.history[0]) for field in fields)
        return replace(column, star_of=names) if column.star_of is not None else SnowparkColumn(names)

    @property
    def session(self) -> Any:
        """The session that made this frame."""
        return self._session

    @property
    def columns(self) -> list[str]:
        """The columns' names as Snowflake reports them, which is in capitals."""
        return [as_reported(field.name) for field in self._step.visible]

    @property
    def schema(self) -> StructType:
        """The columns with their types."""
        return StructType([StructField(as_reported(name), snowpark_type(type_)) for name, type_ in self._schema])

    @property
    def dtypes(self) -> list[tuple[str, str]]:
        """Each column's name, and the name of its type."""
        return [(field.name, field.datatype.sql) for field in self.schema]

    def print_schema(self) -> None:
        """Prints the columns and their types."""
        print(*(f"{name}: {type_}" for name, type_ in self.dtypes), sep="\n")

    def with_column(self, col_name: str, col: SnowparkColumn, *, keep_column_order: bool = False) -> Self:
        """Adds a column at the end. A column that had the name is removed from its place, unless that is to be kept."""
        return self.with_columns([col_name], [col], keep_column_order=keep_column_order)

    def with_columns(
        self, col_names: Sequence[str], values: Sequence[SnowparkColumn], *, keep_column_order: bool = False
    ) -> Self:
        """Like `with_column`, for several columns that do not use each other."""
        fields = [FrameField(unquoted(name), self._sql(value)) for name, value in zip(col_names, values, strict=True)]
        return self._assign(fields, in_place=keep_column_order)

    def with_column_renamed(self, existing: Any, new: str) -> Self:
        """Renames a column, which must exist."""
        return self.rename({existing: new})

    def rename(self, col_or_mapper: Any, new_column: str | None = None) -> Self:
        """Renames one column, or all those of a mapping at the same time."""
        mapping = col_or_mapper if new_column is None else {col_or_mapper: new_column}
        names = {self._field(old).sql: unquoted(new) for old, new in mapping.items()}
        return self._derive([field.renamed(names.get(field.sql, field.name)) for field in self._step.visible])

    def to_df(self, *names: Any) -> Self:
        """Gives all the columns new names."""
        return super().toDF([unquoted(name) for name in flatten(names)])

    def drop(self, *cols: Any) -> Self:
        """Leaves out columns. A name that no column has is ignored."""
        given = flatten(cols)
        names = [unquoted(column) for column in given if isinstance(column, str)]
        return self._drop(names, [column for column in given if not isinstance(column, str)])

    def drop_duplicates(self, *subset: Any) -> Self:
        """Keeps one row for each value of these columns, or of all columns."""
        return self._drop_duplicates(self._fields(subset))

    def sort(self, *cols: Any, ascending: bool | int | Sequence[bool | int] | None = None) -> Self:
        """Sorts the rows by these columns, or by all. `ascending` overrides the columns' own directions."""
        keys = [to_column(key) for key in flatten(cols) or self.columns]
        if ascending is None:
            return self._sort(keys)
        directions = ascending if isinstance(ascending, Sequence) else [ascending] * len(keys)
        return self._sort([_directed(key, bool(ascends)) for key, ascends in zip(keys, directions, strict=True)])

    def limit(self, n: int, offset: int = 0) -> Self:
        """Keeps `n` rows, after skipping the first `offset`."""
        return self._limit(n, offset)

    def group_by(self, *cols: Any) -> SnowparkGroups:
        """Groups the rows by these columns."""
        return SnowparkGroups(self, self._fields(cols))

    def rollup(self, *cols: Any) -> SnowparkGroups:
        """Groups the rows by each leading part of these columns."""
        return SnowparkGroups(self, self._fields(cols), "ROLLUP")

    def cube(self, *cols: Any) -> SnowparkGroups:
        """Groups the rows by each subset of these columns."""
        return SnowparkGroups(self, self._fields(cols), "CUBE")

    def agg(self, *exprs: Any) -> Frame:
        """Aggregates all the rows."""
        return self.group_by().agg(*exprs)

    def pivot(self, pivot_col: Any, values: Iterable[Any] | None = None) -> SnowparkGroups:
        """Turns these values of a column into columns, grouped by all the columns that the aggregate does not use."""
        return SnowparkGroups(self, None).pivot(pivot_col, values)

    def unpivot(
        self, value_column: str, name_column: str, column_list: Sequence[Any], include_nulls: bool = False
    ) -> Self:
        """Turns columns into rows, each of which has a column's name and its value."""
        source = self._derive(self._step.visible)
        value, name = (self._steps.quote(unquoted(name)) for name in (value_column, name_column))
        listed = ", ".join(source._field(column).sql for column in column_list)
        nulls = "INCLUDE NULLS " if include_nulls else ""
        table = f"{source._step.name} UNPIVOT {nulls}({value} FOR {name} IN ({listed}))"
        return self._at(self._steps.select_all(table, source._step))

    def join(
        self,
        right: Self,
        on: Any = None,
        how: str | None = None,
        *,
        lsuffix: str = "",
        rsuffix: str = "",
        using_columns: Any = None,
        join_type: str | None = None,
    ) -> Self:
        """Joins on names that both frames have, or on a condition. The suffixes tell other shared names apart."""
        given = using_columns if on is None else on
        keys = [] if given is None else [unquoted(key) if isinstance(key, str) else key for key in flatten([given])]
        how = how or join_type or "inner"
        key_names = {key.lower() for key in keys if isinstance(key, str)}
        clashing = set() if gives_left_only(how) else self._shared_names(right) - key_names
        joined = self._join(right, keys, how)
        if not clashing or not (lsuffix or rsuffix):
            return joined
        # The left side's column comes first.
        suffixes = {name: iter((lsuffix, rsuffix)) for name in clashing}
        fields = [
            field.renamed(field.name + next(suffixes[field.name.lower()])) if field.name.lower() in clashing else field
            for field in joined._step.visible
        ]
        return joined._derive(fields)

    def cross_join(self, right: Self, *, lsuffix: str = "", rsuffix: str = "") -> Self:
        """Pairs every row with every row of the other frame."""
        return self.join(right, lsuffix=lsuffix, rsuffix=rsuffix)

    def natural_join(self, right: Self, how: str | None = None) -> Self:
        """Joins on all the names that both frames have."""
        shared = self._shared_names(right)
        return self._join(right, [f.name for f in self._step.visible if f.name.lower() in shared], how or "inner")

    def union(self, other: Frame) -> Self:
        """The distinct rows of both frames. The columns are paired by position."""
        return self._combine("UNION", other)

    def union_by_name(self, other: Frame, allow_missing_columns: bool = False) -> Self:
        """The distinct rows of both frames. The columns are paired by name."""
        return self._combine_by_name("UNION", other, fill=allow_missing_columns)

    def union_all_by_name(self, other: Frame, allow_missing_columns: bool = False) -> Self:
        """Like `union_by_name`, with duplicates."""
        return self._combine_by_name("UNION ALL", other, fill=allow_missing_columns)

    @property
    def na(self) -> SimpleNamespace:
        """The methods for missing values under their other names."""
        return SimpleNamespace(fill=self.fillna, drop=self.dropna, replace=self.replace)

    def fillna(self, value: Any, subset: _Subset = None, *, include_decimal: bool = False) -> Self:
        """Replaces null and NaN by a value, or by each column's own value in a mapping."""
        fields = self._typed_fields(list(value) if isinstance(value, Mapping) else subset)
        values = value.values() if isinstance(value, Mapping) else [value] * len(fields)
        pairs = zip(fields, values, strict=True)
        return self._change({f.name: missing.filled(f, new, include_decimal=include_decimal) for f, new in pairs})

    def dropna(self, how: str = "any", thresh: int | None = None, subset: _Subset = None) -> Self:
        """Leaves out the rows in which any or all values are missing, or fewer than `thresh` are present."""
        fields = self._typed_fields(subset)
        needed = {"any": len(fields), "all": 1}[how] if thresh is None else thresh
        return self.filter(missing.has_enough_values(fields, needed)) if fields else self

    def replace(
        self, to_replace: Any, value: Any = None, subset: _Subset = None, *, include_decimal: bool = False
    ) -> Self:
        """Replaces values, which are given as a mapping, as two lists or singly."""
        replacements = as_replacements(to_replace, value)
        fields = self._typed_fields(subset)
        return self._change(
            {f.name: missing.replaced(f, replacements, include_decimal=include_decimal) for f in fields}
        )

    # The other names that Snowpark gives these methods.
    cache_result = Frame._unchanged
    create_or_replace_temp_view = create_temp_view = Frame.createOrReplaceTempView
    crossJoin = cross_join
    dropDuplicates = drop_duplicates
    except_ = minus = Frame.subtract
    groupBy = group_by
    order_by = orderBy = sort
    printSchema = print_schema
    select_expr = Frame.selectExpr
    toDF = to_df
    union_all = Frame.unionAll
    unionAllByName = union_all_by_name
    unionByName = union_by_name
    withColumn = with_column
    withColumnRenamed = with_column_renamed

    def _field(self, column: Any) -> FrameField:
        name = to_column(column).plain_name()
        if name is None:
            raise FlowsError("A column's name is needed here, and not an expression.")
        return name.find(self._step.fields)

    def _shared_names(self, other: Frame) -> set[str]:
        return {field.name.lower() for field in self._step.visible if other._has_column(field.name)}

    def _typed_fields(self, subset: _Subset) -> list[StructField]:
        schema = self.schema
        if subset is None:
            return list(schema)
        return [schema[as_reported(self._field(name).name)] for name in flatten([subset])]

    def _change(self, columns: Mapping[str, SnowparkColumn | None]) -> Self:
        """Replaces in their places those columns that have a new expression."""
        changed = {name: column for name, column in columns.items() if column is not None}
        fields = [FrameField(self._field(name).name, self._sql(column)) for name, column in changed.items()]
        return self._assign(fields, in_place=True)

    def _select_fields(self, column: Any) -> list[FrameField]:
        column, fields = to_column(column), self._step.fields
        if isinstance(column.star_of, tuple):
            return [name.find(fields) for name in column.star_of]
        if column.star_of is not None:
            return fields_of_alias(fields, column.star_of) if column.star_of else self._step.visible
        if name := column.plain_name():
            found = name.find(fields)
            return [found.renamed(column.label or (found.name if name.origin else name.name))]
        # Snowflake names an expression by its text, in capitals.
        text = " ".join(write(column.pieces, lambda name: name.name).upper().split())
        return [FrameField(column.label or text, self._sql(column))]

    def _write(self, column: Any, fields: Sequence[FrameField]) -> str:
        if not isinstance(column, SnowparkColumn):
            raise FlowsError(f"A column is needed here, not {column!r}. Use F.lit for a value, or F.col for a name.")
        return write(column.pieces, lambda name: name.sql(fields))

    def _parse(self, sql: str) -> SnowparkColumn:
        return sql_expr(sql)

    def _sort_key(self, column: SnowparkColumn) -> FrameSortKey:
        return FrameSortKey(self._sql(column), column.direction or "ASC NULLS FIRST")


def _directed(key: SnowparkColumn, ascends: bool) -> SnowparkColumn:
    """The key in this direction. If it had one before, its nulls stay at the end where they were."""
    if key.direction is None:
        return key.asc() if ascends else key.desc()
    return replace(key, direction=f"{'ASC' if ascends else 'DESC'} {key.direction.partition(' ')[2]}")
