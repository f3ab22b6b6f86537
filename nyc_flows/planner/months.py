"""Time keys: the expressions that keep a time's month, and the months in which a query can have rows."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from nyc_flows.model.schema import TIME_TYPES
from nyc_flows.sql.expressions import Constant, Expression, is_call

_KEEPING_UNITS = {"month", "day", "hour", "minute", "second", "millisecond", "microsecond"}


@dataclass(frozen=True, eq=False)
class Both:
    """The months in which both sides have rows."""

    left: "Presence"
    right: "Presence"


@dataclass(frozen=True, eq=False)
class Either:
    """The months in which either side has rows."""

    left: "Presence"
    right: "Presence"


Presence = str | Both | Either
"""An input's name, or a combination of them."""


def possible_months(presence: Presence, months: Mapping[str, Set[str]]) -> Set[str]:
    """The months in which a query can have rows, given the months in which each input has some."""
    # The uses of a CTE share one presence, which is worked out once.
    known: dict[Presence, Set[str]] = {}

    def of(part: Presence) -> Set[str]:
        if isinstance(part, str):
            return months[part]
        if part not in known:
            left, right = of(part.left), of(part.right)
            known[part] = left & right if isinstance(part, Both) else left | right
        return known[part]

    return of(presence)


def month_source(expression: Expression) -> Expression | None:
    """The operand whose month `expression` always has, and which is null exactly when `expression` is."""
    # The other time types are left out because a cast to a coarser precision rounds, and can reach the next month.
    if expression.type not in TIME_TYPES:
        return None
    if is_call(expression, "operator_cast"):
        return expression.operands[0]
    if is_call(expression, "date_trunc", "datetrunc"):
        unit, time = expression.operands
        if isinstance(unit, Constant) and (unit.text or "").lower().removesuffix("s") in _KEEPING_UNITS:
            return time
    return None
