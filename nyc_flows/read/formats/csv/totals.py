"""Recognises a row of totals at the end of an object."""

import re
from collections.abc import Sequence

from nyc_flows.read.formats.csv.field_kinds import is_value
from nyc_flows.read.inference.numbers import read_number

_LABEL = r"(?:grand )?totals?:?"
_TAIL_BYTES = 4096


def may_end_in_total(data: bytes) -> bool:
    """Whether the last line starts with a word for a total."""
    last = data[-_TAIL_BYTES:].rstrip(b",;|\t\r\n ").splitlines()[-1:]
    return any(re.match(f"[\"']?{_LABEL}".encode(), line, re.IGNORECASE) for line in last)


def is_total(last: Sequence[str], above: Sequence[str]) -> bool:
    """A last row is a total if it says so in place of a value, or leaves out what is not a number."""
    if not re.fullmatch(_LABEL, last[0].strip(), re.IGNORECASE):
        return False
    sums = last[1:]
    leaves_out = any(text and not _is_number(text) and not sum_ for text, sum_ in zip(above[1:], sums, strict=False))
    return (is_value(above[0]) or leaves_out) and all(_is_number(sum_) for sum_ in sums if sum_)


def _is_number(text: str) -> bool:
    return any(read_number(text.strip(), mark) for mark in ".,")
