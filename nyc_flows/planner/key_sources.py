"""Which expressions keep a key: those from whose value the key of their operand can always be told."""

from collections.abc import Callable
from functools import partial

from nyc_flows.model.periods import Unit
from nyc_flows.model.schema import INTEGER_TYPES, TIME_TYPES
from nyc_flows.sql.expressions import BoundCall, Constant, Expression, is_call

KeySource = Callable[[Expression], Expression | None]
"""For an expression that tells the same part as one of its operands, that operand.

The expression is null only for rows of the part with no key. Two such expressions that are equal tell the same part,
even if they are of different forms, because a join may compare one with the other.
"""

_WITHIN_A_DAY = {"day", "hour", "minute", "second", "millisecond", "microsecond"}
# For each period, the units that a time can be truncated to without leaving it.
_KEEPING_UNITS: dict[Unit, set[str]] = {
    "week": {"week", *_WITHIN_A_DAY},
    "month": {"month", *_WITHIN_A_DAY},
    "quarter": {"quarter", "month", *_WITHIN_A_DAY},
    "year": {"year", "quarter", "month", *_WITHIN_A_DAY},
}
# The formats of strftime by the finest unit that they show. No two of them print different periods alike.
_FORMATS = {
    "day": ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%d %H", "%Y-%m-%d %H:00", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"),
    "week": ("%G-W%V",),
    "month": ("%Y-%m", "%Y/%m", "%Y%m", "%Y-%m-01", "%m/%Y", "%b %Y", "%B %Y"),
    "year": ("%Y",),
}
_NUMBERED_BY: dict[Unit, str] = {"week": "yearweek", "year": "year"}


def same_value(expression: Expression) -> Expression | None:
    """The source for a key that is a column's value. It sees through the casts that never make two values equal."""
    if not is_call(expression, "operator_cast"):
        return None
    (operand,) = expression.operands
    is_widened_date = (operand.type, expression.type) == ("DATE", "TIMESTAMP")
    return operand if is_widened_date or _is_exact_number_cast(expression) else None


def same_period(unit: Unit) -> KeySource:
    """The source for a key that is the week, month, quarter or year of a time."""
    return partial(_period_source, unit)


def same_period_of_any_year(unit: Unit) -> KeySource:
    """The source for a key that is the number of a month or a quarter. Together with the year, it is that period."""
    return partial(_number_source, unit, unit)


def _period_source(unit: Unit, expression: Expression) -> Expression | None:
    if is_call(expression, "strftime"):
        for time, form in (expression.operands, reversed(expression.operands)):
            if time.type in TIME_TYPES and isinstance(form, Constant):
                return time if any(form.text in _FORMATS.get(shown, ()) for shown in _KEEPING_UNITS[unit]) else None
    return _number_source(unit, _NUMBERED_BY.get(unit), expression)


def _number_source(unit: Unit, function: str | None, expression: Expression) -> Expression | None:
    """Follows times that stay in their period, and the one `function` that gives the period a number."""
    if not isinstance(expression, BoundCall) or not expression.operands:
        return None
    last = expression.operands[-1]
    if _is_exact_number_cast(expression):
        return last
    # The other time types are left out because a cast to a coarser precision rounds, and can reach the next period.
    if last.type not in TIME_TYPES:
        return None
    if expression.name == function and len(expression.operands) == 1:
        return last
    return last if expression.type in TIME_TYPES and _truncated_to(expression) in _KEEPING_UNITS[unit] else None


def _truncated_to(call: BoundCall) -> str | None:
    """The coarsest unit that a function from a time to a time keeps."""
    if call.name in ("date_trunc", "datetrunc"):
        unit = call.operands[0]
        return (unit.text or "").lower().removesuffix("s") if isinstance(unit, Constant) else None
    return {"operator_cast": "day", "last_day": "month"}.get(call.name)


def _is_exact_number_cast(expression: Expression) -> bool:
    """A cast from an integer to another, or to a decimal, either keeps the value or fails."""
    is_from_integer = is_call(expression, "operator_cast") and expression.operands[0].type in INTEGER_TYPES
    return is_from_integer and (expression.type in INTEGER_TYPES or expression.type.startswith("DECIMAL"))
