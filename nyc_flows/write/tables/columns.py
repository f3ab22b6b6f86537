"""How the columns of a database table differ from those that it should have."""

from collections.abc import Callable
from dataclasses import dataclass

from nyc_flows.model.schema import Column, Schema


@dataclass(frozen=True)
class ColumnMatch:
    """A column that the table should have, and the one that it has for it now. Types are the database's."""

    wanted: Column
    existing: Column | None
    """None if the column must be added."""

    @property
    def is_renamed(self) -> bool:
        """Whether the letter case of the column's name must change."""
        return self.existing is not None and self.existing.name != self.wanted.name

    @property
    def is_retyped(self) -> bool:
        """Whether the column's type must change."""
        return self.existing is not None and self.existing.type != self.wanted.type


@dataclass(frozen=True)
class ColumnChange:
    """What must be done to a table's columns."""

    columns: tuple[ColumnMatch, ...]
    """Every column that the table should have, in order."""
    dropped: tuple[str, ...]
    is_reordered: bool


def compare_columns(existing: Schema, wanted: Schema, can_hold: Callable[[str, str], bool]) -> ColumnChange | None:
    """The change that turns `existing` into `wanted`, or None if there is nothing to change.

    `can_hold(existing_type, wanted_type)` says whether a column may keep the type that it has.
    """
    by_name = {column.name: column for column in existing}
    by_lower_name = {column.name.lower(): column for column in existing}
    matches = []
    for column in wanted:
        found = by_name.get(column.name) or by_lower_name.get(column.name.lower())
        keeps_type = found is not None and can_hold(found.type, column.type)
        matches.append(ColumnMatch(column._replace(type=found.type) if found and keeps_type else column, found))
    if tuple(match.wanted for match in matches) == existing:
        return None
    kept = [match.existing for match in matches if match.existing]
    return ColumnChange(
        columns=tuple(matches),
        dropped=tuple(column.name for column in existing if column not in kept),
        is_reordered=kept != [column for column in existing if column in kept],
    )
