"""JEXL's values and operators, written as Spark SQL, which follows Java in most things too."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["text", "integer", "number", "list", "condition", "other"]

_ARITHMETIC = ("+", "-", "*", "/", "%")


class NotJexlError(Exception):
    """The text is not JEXL, so it is to be read as SQL."""


@dataclass(frozen=True)
class JexlValue:
    """An expression in Spark SQL, with as much of its type as JEXL's operators need to know."""

    sql: str
    kind: Kind = "other"
    is_float32: bool = False


def operate(left: JexlValue, operator: str, right: JexlValue) -> JexlValue:
    """The result of a binary operator."""
    kinds = {left.kind, right.kind}
    if operator in ("&&", "||"):
        # In SQL, || joins text.
        if not kinds <= {"condition", "other"}:
            raise NotJexlError
        return JexlValue(f"({left.sql} {'AND' if operator == '&&' else 'OR'} {right.sql})", "condition")
    if operator.startswith("!"):
        return negate(operate(left, "=" + operator[1], right))
    if operator in ("=~", "=^", "=$"):
        return _match(left, operator, right)
    if operator == "+" and "text" in kinds:
        return JexlValue(f"concat({as_text(left)}, {as_text(right)})", "text")
    if operator in _ARITHMETIC:
        return _calculate(as_number(_widened(left)), operator, as_number(_widened(right)))
    return _compare(left, operator, right)


def negate(value: JexlValue) -> JexlValue:
    """JEXL's `!`, which is true of null."""
    return JexlValue(f"(NOT coalesce({as_condition(value)}, false))", "condition")


def as_condition(value: JexlValue) -> str:
    """SQL for the value's truth. Zero, NaN, empty text and the text 'false' are false."""
    if value.kind == "text":
        return f"({value.sql} NOT IN ('', 'false'))"
    if value.kind in ("integer", "number"):
        return f"({value.sql} <> 0 AND NOT isnan({value.sql}))"
    return value.sql


def as_number(value: JexlValue) -> JexlValue:
    """Text read as a double. Any other value stays as it is."""
    return JexlValue(f"CAST(nullif({value.sql}, '') AS double)", "number") if value.kind == "text" else value


def as_text(value: JexlValue) -> str:
    """SQL for the value as Java prints it."""
    return value.sql if value.kind == "text" else f"CAST({value.sql} AS string)"


def _calculate(left: JexlValue, operator: str, right: JexlValue) -> JexlValue:
    if left.kind == right.kind == "integer":
        return JexlValue(f"({left.sql} {'div' if operator == '/' else operator} {right.sql})", "integer")
    return JexlValue(f"({left.sql} {operator} {right.sql})", "number")


def _compare(left: JexlValue, operator: str, right: JexlValue) -> JexlValue:
    if {left.kind, right.kind} & {"integer", "number"}:
        # Nothing but its sign matters to a comparison with zero, and widening a float is slow.
        if right.sql not in ("0", "0.0D"):
            left, right = _widened(left), _widened(right)
        left, right = as_number(left), as_number(right)
    return JexlValue(f"({left.sql} {'<=>' if operator == '==' else operator} {right.sql})", "condition")


def _match(left: JexlValue, operator: str, right: JexlValue) -> JexlValue:
    if operator != "=~":
        function = "startswith" if operator == "=^" else "endswith"
        return JexlValue(f"{function}({as_text(left)}, {as_text(right)})", "condition")
    if right.kind == "list":
        return JexlValue(f"({left.sql} IN ({right.sql}))", "condition")
    is_literal = right.sql.startswith("'")
    whole_text = rf"'^(?:{right.sql[1:-1]})\\z'" if is_literal else rf"concat('^(?:', {right.sql}, ')\\z')"
    return JexlValue(f"({as_text(left)} RLIKE {whole_text})", "condition")


def _widened(value: JexlValue) -> JexlValue:
    """JEXL makes a double from a float's printed digits, so the float 0.1 equals 0.1."""
    return JexlValue(f"CAST(CAST({value.sql} AS string) AS double)", "number") if value.is_float32 else value
