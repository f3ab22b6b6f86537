"""Follows the key of a division through a plan's expressions.

Each row of a divided input belongs to one part, such as the month of its time column or its customer's id.
A key is an expression that tells a row's part, so that rows with equal keys are always in the same part.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice, product

from nyc_flows.planner.key_sources import KeySource
from nyc_flows.sql.expressions import ColumnRef, Expression, is_call

# A chain of full joins multiplies the sets of columns. Forgetting some can only make a proof fail.
_MAX_SETS = 64


@dataclass(frozen=True)
class KeyColumns:
    """The columns, by position, that tell which part a row is in."""

    nullable: frozenset[int] = frozenset()
    """Each of these tells the row's part, unless it is null. An outer join can make it null in any part."""
    complete: frozenset[frozenset[int]] = frozenset()
    """Sets of those columns that are all null only in the part for null keys. A set of one column is a plain key.

    Larger sets come from full joins, where the key is on one side or the other.
    """

    @staticmethod
    def of(positions: Iterable[int]) -> "KeyColumns":
        """Columns that are each a key."""
        keys = frozenset(positions)
        return KeyColumns(keys, frozenset(frozenset({position}) for position in keys))

    @property
    def plain(self) -> set[int]:
        """The columns that are a key by themselves."""
        return {position for columns in self.complete if len(columns) == 1 for position in columns}

    def are_told_by(self, expressions: Iterable[Expression], source: KeySource) -> bool:
        """Whether rows that agree on all of `expressions` are in the same part."""
        told = {position for expression in expressions for position in self._behind(expression, source)}
        return any(columns <= told for columns in self.complete)

    def through(self, columns: Mapping[int, Expression], source: KeySource) -> "KeyColumns":
        """The keys among an operator's output `columns`, given that these are the keys of its children."""
        behind = {at: found for at, column in columns.items() if (found := self._behind(column, source))}
        complete = {frozenset({at}) for at, found in behind.items() if any(one <= found for one in self.complete)}
        for one in self.complete:
            if len(one) > 1:
                carriers = [[at for at, found in behind.items() if position in found] for position in sorted(one)]
                complete.update(map(frozenset, islice(product(*carriers), _MAX_SETS)))
        return KeyColumns(frozenset(behind), _smallest(complete))

    def shared_with(self, other: "KeyColumns") -> "KeyColumns":
        """The columns that are by themselves a key in both."""
        return KeyColumns.of(self.plain & other.plain)

    def shifted(self, offset: int) -> "KeyColumns":
        """The same columns, as an operator numbers them when `offset` columns of other children come first."""
        return KeyColumns(
            frozenset(position + offset for position in self.nullable),
            frozenset(frozenset(position + offset for position in columns) for columns in self.complete),
        )

    def joined(self, right: "KeyColumns", kind: str) -> "KeyColumns":
        """The keys after a join that only matches rows of the same part. `right` is shifted already."""
        if kind == "INNER":
            complete = self.complete | right.complete
        elif kind == "RIGHT":
            complete = right.complete
        elif kind == "FULL":
            complete = _smallest(one | other for one, other in product(self.complete, right.complete))
        else:
            complete = self.complete
        return KeyColumns(self.nullable | right.nullable, complete)

    def _behind(self, expression: Expression, source: KeySource) -> frozenset[int]:
        """The key columns of which `expression` tells the first that is not null. None, if it is anything else."""
        found: set[int] = set()
        pending, seen = [expression], set()
        while pending:
            part = pending.pop()
            if part in seen:
                continue
            seen.add(part)
            if isinstance(part, ColumnRef) and part.position in self.nullable:
                found.add(part.position)
            elif is_call(part, "operator_coalesce"):
                pending += part.operands
            elif operand := source(part):
                pending.append(operand)
            else:
                return frozenset()
        return frozenset(found)


def _smallest(sets: Iterable[frozenset[int]]) -> frozenset[frozenset[int]]:
    return frozenset(sorted(sets, key=lambda columns: (len(columns), sorted(columns)))[:_MAX_SETS])
