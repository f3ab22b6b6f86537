"""Numbers as people and programs write them."""

import re
from decimal import Decimal
from functools import cache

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


def read_number(text: str, marks: str) -> tuple[Decimal, tuple[str, ...]] | None:
    """The value, and the kinds that inference takes from it. `marks` are the decimal marks that are possible."""
    readings = [reading for mark in marks or "." if (reading := _read(text, mark))]
    if len(readings) > 1 and readings[0][0] != readings[1][0]:
        raise UnknownMarkError(text)
    if readings:
        return readings[0] if marks or "," not in text else None
    if _INFINITY.fullmatch(text):
        return Decimal(text), ("DOUBLE",)
    if (negated := _NEGATED.fullmatch(text)) and (inner := read_number(negated[1] or negated[2], marks)):
        # (1) and 1- are as likely to be labels.
        return inner[0].copy_negate(), inner[1] if inner[1] == ("DOUBLE",) else (TEXT,)
    if (bare := _CURRENCY.sub("", text, count=1)) != text and (inner := read_number(bare, marks)):
        return inner[0], (TEXT,)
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


def _read(text: str, mark: str) -> tuple[Decimal, tuple[str, ...]] | None:
    found = _pattern(mark).fullmatch(text)
    if not found:
        return None
    sign, whole, separator, fraction, exponent = found.groups()
    digits = whole.replace(separator, "") if separator else whole
    value = Decimal(f"{sign.replace(_MINUS, '-')}{digits or 0}.{fraction or ''}{exponent or ''}")
    if _is_code(found):
        return value, (TEXT,)
    if fraction is not None or exponent:
        return value, ("DOUBLE",) if _fits_double(value) else (TEXT,)
    if -LARGEST_EXACT <= value <= LARGEST_EXACT:
        return value, ("BIGINT",)
    return value, ("BIGINT", LONG) if -(2**63) <= value < 2**63 else (TEXT,)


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
    return (digits <= 17 and 0 < abs(double) < LARGEST_PRINTED) or (
        digits > 17 and Decimal(f"{double:.{digits - 1}e}") == value
    )
