"""Describes rows of a transform's inputs by their relation to a change, such as "the orders of an edited customer".

These are plain values. The planner derives them from a query, and the transform's step turns them into SQL.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal


@dataclass(frozen=True)
class ChangedRows:
    """The rows that came to an input or went from it."""

    input: str

    @property
    def lookups(self) -> int:
        """How many inputs must be searched to find these rows."""
        return 0


@dataclass(frozen=True)
class ValueSet:
    """The values that one column has in some rows."""

    rows: "RowSet"
    column: str
    casts: tuple[str, ...] = ()
    """The types that each value is cast to, in turn."""
    null: Literal["never", "if_present", "always"] = "if_present"
    """When null is one of the values. It never is once they have been compared with `=`."""


@dataclass(frozen=True)
class Membership:
    """The fact that a column, after `casts`, has one of `values`."""

    values: ValueSet
    casts: tuple[str, ...] = ()


@dataclass(frozen=True)
class MatchingRows:
    """The rows of an input, before or after the change, that meet all of the conditions."""

    input: str
    conditions: tuple[tuple[str, Membership], ...]
    """Each is a column's name, and the values that it must have."""
    place: int = 0
    """Tells apart the places where a query reads the same input. Facts from one place are about the same row."""

    @cached_property
    def lookups(self) -> int:
        """How many inputs must be searched to find these rows."""
        return 1 + max(membership.values.rows.lookups for _, membership in self.conditions)


RowSet = ChangedRows | MatchingRows


@dataclass(frozen=True)
class Reach:
    """Which parts of a table a change in one of its undivided inputs can affect."""

    rows: tuple[MatchingRows, ...]
    """Rows of the divided inputs. Only the parts that hold one of them can be affected."""
    unless_null: tuple[ValueSet, ...] = ()
    """If one of these has a null, every part can be affected."""
    is_aggregated: bool = False
    """The query groups or ranks the input before it joins it, so leaving out rows saves more than a scan."""

    def columns(self) -> set[tuple[str, str]]:
        """The input and the name of each column that following a change looks at."""
        found = {(values.rows.input, values.column) for values in self.unless_null}
        pending = [*self.rows, *(values.rows for values in self.unless_null)]
        while pending:
            if isinstance(rows := pending.pop(), MatchingRows):
                for column, fact in rows.conditions:
                    found |= {(rows.input, column), (fact.values.rows.input, fact.values.column)}
                    pending.append(fact.values.rows)
        return found
