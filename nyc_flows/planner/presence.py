"""The periods in which a query can have rows. An inner join has none where one of its sides has none."""

from collections.abc import Mapping, Set
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Both:
    """The periods in which both sides have rows."""

    left: "Presence"
    right: "Presence"


@dataclass(frozen=True, eq=False)
class Either:
    """The periods in which either side has rows."""

    left: "Presence"
    right: "Presence"


Presence = str | Both | Either
"""An input's name, or a combination of them."""


def possible_periods(presence: Presence, periods: Mapping[str, Set[str]]) -> Set[str]:
    """The periods in which a query can have rows, given the periods in which each input has some."""
    # The uses of a CTE share one presence, which is worked out once.
    known: dict[Presence, Set[str]] = {}

    def of(part: Presence) -> Set[str]:
        if isinstance(part, str):
            return periods[part]
        if part not in known:
            left, right = of(part.left), of(part.right)
            known[part] = left & right if isinstance(part, Both) else left | right
        return known[part]

    return of(presence)
