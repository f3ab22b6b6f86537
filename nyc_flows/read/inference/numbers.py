"""Numbers as people and programs write them."""

import re
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from nyc_flows.read.inference.kinds import LARGEST_EXACT, LONG, TEXT

LARGEST_PRINTED = 1e9
"""Below this, 16 or 17 digits are a double that a program printed in full. Above, they may be an exact amount."""

_MINUS = "\N{MINUS SIGN}"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_INFINITY = re.compile(r"[-+]?(?:Infinity|[Ii]nf)")
_CURRENCY = re.compile(rf"[$€£¥][{_SPACES}]?|[{_SPACES}]?[$€£¥]")
_NEGATED = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")


class UnknownMarkError(Exception):
    """A number such as 1.234, in an object that does not show which decimal mark it uses."""


class ParsedNumber(NamedTuple):
    """A text that a column of numbers could hold."""

    value: Decimal
    kinds: tuple[str, ...]
    """What inference takes it for. That is text where a number would lose something, as with 007 or $5."""


def read_number(text: str, marks: str) -> ParsedNumber | None:
    """The text's value and its kinds, or None if it is no number. `marks` are the decimal marks that are possible."""
    candidates = [number for mark in marks or "." if (number := _read(text, mark))]
    if len({number.value for number in candidates}) > 1:
        raise UnknownMarkError(text)
    if candidates:
        return candidates[0] if marks or "," not in text else None
    if _INFINITY.fullmatch(text):
        return ParsedNumber(Decimal(text), ("DOUBLE",))
    if (negated := _NEGATED.fullmatch(text)) and (inner := read_number(negated[1] or negated[2], marks)):
        # Without a fraction, (1) and 1- are as likely to be labels.
        return ParsedNumber(inner.value.copy_negate(), inner.kinds if inner.kinds == ("DOUBLE",) else (TEXT,))
    if (bare := _CURRENCY.sub("", text, count=1)) != text and (inner := read_number(bare, marks)):
        return ParsedNumber(inner.value, (TEXT,))
    return None


@cache
def _pattern(mark: str) -> re.Pattern[str]:
    separators = f"[{',' if mark == '.' else '.'}'{_SPACES}]"
    grouped = rf"[1-9]\d{{0,2}}(?P<separator>{separators})\d{{3}}(?:(?P=separator)\d{{3}})*"
    return re.compile(
        rf"(?P<sign>[-+{_MINUS}]?)(?=[{mark}]?\d)(?P<whole>\d*|{grouped})"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )


def _read(text: str, mark: str) -> ParsedNumber | None:
    found = _pattern(mark).fullmatch(text)
    if not found:
        return None
    sign, whole, separator, fraction, exponent = found.groups()
    digits = whole.replace(separator, "") if separator else whole
    value = Decimal(f"{sign.replace(_MINUS, '-')}{digits or 0}.{fraction or ''}{exponent or ''}")
    if _is_code(found):
        return ParsedNumber(value, (TEXT,))
    if fraction is not None or exponent:
        return ParsedNumber(value, ("DOUBLE",) if _fits_double(value) else (TEXT,))
    if -LARGEST_EXACT <= value <= LARGEST_EXACT:
        return ParsedNumber(value, ("BIGINT",))
    return ParsedNumber(value, ("BIGINT", LONG) if -(2**63) <= value < 2**63 else (TEXT,))


def _is_code(found: re.Match[str]) -> bool:
    """Whether the spelling says more than the number: 007, +15551234567, 555 123 456, 10.100.200.250, 2310009E13."""
    sign, whole, separator, fraction, exponent = found.groups()
    if len(whole) > 1 and whole[0] == "0" and sign != "-":
        return True
    if fraction is not None:
        return False
    if exponent:
        return len(whole) > 1 and exponent[1].isdigit()
    return (sign == "+" and len(whole) > 6) or separator == " " or whole.count(".") == 3


def _fits_double(value: Decimal) -> bool:
    double = float(value)
    if Decimal(repr(double)) == value:
        return True
    digits = len(value.as_tuple().digits)
    if digits <= 17:
        return 0 < abs(double) < LARGEST_PRINTED
    # NumPy prints a double with more digits than it needs.
    return Decimal(f"{double:.{digits - 1}e}") == value
