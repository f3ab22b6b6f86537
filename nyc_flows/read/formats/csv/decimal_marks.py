"""Finds out from the start of a delimited object whether its numbers have a decimal point or a decimal comma."""

import re
from functools import cache

_SAMPLE_BYTES = 64 << 10


def find_decimal_marks(body: bytes, delimiter: str) -> str:
    """The marks that the object may use, as `ValueSpelling.marks` has them."""
    sample = body[:_SAMPLE_BYTES]
    if delimiter == "," and b'"' not in sample:
        return "."
    has_point, has_comma = (bool(_fraction(mark, delimiter, surely=True).search(sample)) for mark in ".,")
    if delimiter == ",":
        # "1,5" may be a list. It is not certain enough to read, but it makes "1,234" doubtful.
        return "" if has_comma and not has_point else "."
    if has_point != has_comma:
        return "." if has_point else ","
    usual = "," if delimiter == ";" else "."
    return usual if _fraction(usual, delimiter, surely=False).search(sample) else ".,"


@cache
def _fraction(mark: str, delimiter: str, *, surely: bool) -> re.Pattern[bytes]:
    """Matches a field that is a number with this mark. `surely` leaves out 1,234, where it may separate thousands."""
    other = "," if mark == "." else "."
    number = rf"\d*[{mark}]\d+"
    if surely:
        unambiguous = rf"(?![1-9]\d{{0,2}}[{mark}]\d{{3}}\b){number}"
        grouped = rf"\d{{1,3}}(?:(?:[{other} ]|\xc2\xa0)\d{{3}})+[{mark}]\d+"
        number = f"{unambiguous}|{grouped}"
    edge = '"' if delimiter == "," and mark == "," else rf'"\r\n{re.escape(delimiter)}'
    return re.compile(rf"(?:^|[{edge}]) *-?(?:{number}) *[{edge}]".encode())
