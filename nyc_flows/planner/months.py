"""Time keys: the expressions that keep a time's month, and the months in which a query can have rows."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from sqlglot import exp

_KEEPING_CASTS = (exp.DType.DATE, exp.DType.TIMESTAMP, exp.DType.TIMESTAMPNTZ, exp.DType.TIMESTAMPTZ)
_KEEPING_UNITS = {"MONTH", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"}


@dataclass(frozen=True)
class Both:
    left: "Presence"
    right: "Presence"


@dataclass(frozen=True)
class Either:
    left: "Presence"
    right: "Presence"


Presence = str | Both | Either
"""An input's name, or a combination of them."""


def possible_months(presence: Presence, months: Mapping[str, Set[str]]) -> Set[str]:
    if isinstance(presence, str):
        return months[presence]
    left, right = possible_months(presence.left, months), possible_months(presence.right, months)
    return left & right if isinstance(presence, Both) else left | right


def keeps_month(node: exp.Expr, keys: Set[exp.Expr]) -> bool:
    """Whether `node` is a time in the same month as `keys`, and null exactly when they are."""
    if node in keys:
        return True
    if isinstance(node, exp.Coalesce):
        return all(keeps_month(part, keys) for part in (node.this, *node.expressions))
    return _is_keeping_step(node) and keeps_month(node.this, keys)


def _is_keeping_step(node: exp.Expr) -> bool:
    if type(node) is exp.Cast:
        # A cast to a coarser precision rounds, and can reach the next month.
        return node.to.this in _KEEPING_CASTS and not node.to.expressions
    if isinstance(node, exp.TimestampTrunc | exp.DateTrunc):
        unit = node.args.get("unit")
        return isinstance(unit, exp.Var | exp.Literal) and unit.name.upper().removesuffix("S") in _KEEPING_UNITS
    return isinstance(node, exp.Paren) or (isinstance(node, exp.Date) and not node.args.get("zone"))
