"""Batches of rows on their way from a format's parser to the store."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

CAN_BE_DROPPED = "To leave such rows out and list them with `rejects`, set mode: dropmalformed."


class RowLocation(NamedTuple):
    """Where a row is, and its text there."""

    key: str
    line: int
    raw: str

    def __str__(self) -> str:
        return f"{self.key} line {self.line}"


class RowError(NamedTuple):
    """Why a row is bad, and what the user can do."""

    reason: str
    fix: str = "Correct the line."
    mode_advice: str = CAN_BE_DROPPED
    """Empty where a setting would read the row right, so that a lenient mode would only lose or garble it."""


class RejectedRow(NamedTuple):
    """A bad row that a lenient mode went on past, with the columns of a table's rejects."""

    key: str
    line: int
    raw: str
    reason: str


@dataclass(frozen=True)
class RawRows:
    """Rows as a parser split them. Their columns go by lower-case name."""

    objects: Mapping[str, int]
    """How many of the rows each object gave, in order."""
    texts: Mapping[str, pa.Array]
    """The columns whose types are still to be found or checked."""
    locate: Callable[[int], RowLocation]
    """Finds a row by its position in the batch. The first call may be slow."""
    typed: Mapping[str, pa.Array] = field(default_factory=dict)
    """The columns that the parser has already given their types."""
    errors: Mapping[int, RowError] = field(default_factory=dict)
    """The rows that are malformed as a whole, by position. They have no say in any column's type."""
    decimal_marks: str = "."
    omits_columns: bool = False
    """A row need not have every column, as in JSON."""

    @property
    def count(self) -> int:
        """The number of rows."""
        return sum(self.objects.values())


class TypedRows(NamedTuple):
    """Rows that are ready to be stored."""

    table: pa.Table
    """By lower-case name, in the types that `RowConverter.targets` gives at that moment."""
    objects: Mapping[str, int]
    """How many of the rows each object gave."""
    rejects: Sequence[RejectedRow] = ()


Batches = Generator[TypedRows, None, None]


class ReadAgainError(Exception):
    """The rows that were converted so far have the wrong types or columns, so the objects must be read again."""
