"""Snowpark's data types, for casts and for a frame's schema."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from nyc_flows.dialects.core.types import digits, family
from nyc_flows.model.errors import FlowsError

# Snowpark's names for types that Snowflake SQL calls otherwise.
_SQL_NAMES = {"long": "BIGINT", "short": "SMALLINT", "byte": "BYTEINT", "str": "STRING"}


@dataclass(frozen=True)
class DataType:
    """The base of the types. On its own, it stands for a column of a nested type."""

    name: ClassVar[str] = "variant"

    @property
    def sql(self) -> str:
        """The type as Snowflake SQL and `DataFrame.dtypes` write it."""
        return self.name


class BooleanType(DataType):
    """True or false."""

    name = "boolean"


class LongType(DataType):
    """A whole number. Snowflake has one type for these, so every column of them reports this one."""

    name = "bigint"


class IntegerType(DataType):
    """A whole number, of the same size as LongType."""

    name = "int"


class ShortType(DataType):
    """A whole number, of the same size as LongType."""

    name = "smallint"


class ByteType(DataType):
    """A whole number, of the same size as LongType."""

    name = "tinyint"


class DoubleType(DataType):
    """A float of 64 bits."""

    name = "double"


class FloatType(DataType):
    """A float, which in Snowflake also has 64 bits."""

    name = "float"


class DateType(DataType):
    """A day."""

    name = "date"


class TimestampType(DataType):
    """A time of a day, with no zone."""

    name = "timestamp"


class BinaryType(DataType):
    """Bytes."""

    name = "binary"


@dataclass(frozen=True)
class StringType(DataType):
    """Text, which may have a greatest length."""

    length: int | None = None

    @property
    def sql(self) -> str:
        """The type as Snowflake SQL writes it."""
        return f"string({self.length})" if self.length else "string"


@dataclass(frozen=True)
class DecimalType(DataType):
    """An exact number with `precision` digits, of which `scale` follow the point."""

    precision: int = 38
    scale: int = 0

    @property
    def sql(self) -> str:
        """The type as Snowflake SQL writes it."""
        return f"decimal({self.precision},{self.scale})"


@dataclass(frozen=True)
class StructField:
    """A column of a schema."""

    name: str
    datatype: DataType
    nullable: bool = True


@dataclass(frozen=True)
class StructType:
    """The schema of a frame."""

    fields: Sequence[StructField]

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return [field.name for field in self.fields]

    def __iter__(self) -> Iterator[StructField]:
        return iter(self.fields)

    def __getitem__(self, key: str | int) -> StructField:
        if isinstance(key, int):
            return self.fields[key]
        return {field.name.upper(): field for field in self.fields}[key.upper()]


_BY_FAMILY = {
    "boolean": BooleanType(),
    "integer": LongType(),
    "float": DoubleType(),
    "text": StringType(),
    "binary": BinaryType(),
    "date": DateType(),
    "timestamp": TimestampType(),
}


def snowpark_type(duckdb_type: str) -> DataType:
    """The type that Snowpark reports for a column of this DuckDB type."""
    if family(duckdb_type) != "decimal":
        return _BY_FAMILY.get(family(duckdb_type), DataType())
    precision, scale = digits(duckdb_type)
    return DecimalType(precision, scale) if scale else LongType()


def type_sql(type_: DataType | str) -> str:
    """SQL for the target of a cast, which is a type or its name."""
    if isinstance(type_, DataType):
        return type_.sql
    if not isinstance(type_, str) or not re.fullmatch(r"\s*\w+\s*(\(\s*\d+\s*(,\s*\d+\s*)?\))?\s*", type_):
        raise FlowsError(f"{type_!r} is not a type that a column can be cast to. Write one such as IntegerType().")
    return _SQL_NAMES.get(type_.strip().lower(), type_)
