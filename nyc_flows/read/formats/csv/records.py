"""Splits delimited text line by line, and knows where each row is. Slow, and the judge of what a row holds."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nyc_flows.read.formats.text import CHUNK_BYTES, LONGEST_LINE
from nyc_flows.read.inference.converter import RowError
from nyc_flows.read.inference.kinds import MISSING, TEXT
from nyc_flows.read.inference.numbers import read_number
from nyc_flows.read.inference.values import ValueSpelling, parse

_QUOTING = "Put the whole field in quotes, and write each quote inside it twice."
UNCLOSED = RowError("a quote is never closed", f"If the object is not truncated: {_QUOTING}")
_STRAY = RowError("a quoted field has a stray quote, or text after its closing quote", _QUOTING)
_TOTAL = RowError("the row looks like a total of the rows above it", "Remove it.")
_TOTAL_LABEL = r"(?:grand )?totals?:?"
_TAIL_BYTES = 4096

csv.field_size_limit(max(csv.field_size_limit(), 2 * (LONGEST_LINE + CHUNK_BYTES)))


class CsvRecord(NamedTuple):
    start: int
    end: int
    """It is lines[start:end]."""
    fields: list[str]
    error: RowError | None = None

    @property
    def width(self) -> int:
        """The number of fields up to the last that is not blank."""
        width = len(self.fields)
        while width and not self.fields[width - 1].strip():
            width -= 1
        return width


def split_records(lines: Sequence[str], delimiter: str, *, spaced: bool = False) -> Iterator[CsvRecord]:
    """Every line is in one record. A stray quote spoils the line that it is on, and no other."""
    start = 0
    while start < len(lines):
        first = start
        rest = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=spaced, strict=True)
        try:
            for fields in reader:
                end = first + reader.line_num
                yield CsvRecord(start, end, fields)
                start = end
        except csv.Error as error:
            fields = next(csv.reader([lines[start].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=spaced))
            yield CsvRecord(start, start + 1, fields, UNCLOSED if "end of data" in str(error) else _STRAY)
            start += 1


def may_end_in_total(data: bytes) -> bool:
    last = data[-_TAIL_BYTES:].rstrip(b",;|\t\r\n ").splitlines()[-1:]
    return any(re.match(f'"?{_TOTAL_LABEL}'.encode(), line, re.IGNORECASE) for line in last)


def mark_total(records: list[CsvRecord]) -> list[CsvRecord]:
    """A last row is a total if it says so in place of a value, or leaves out what is not a number."""
    if len(records) < 2 or not re.fullmatch(_TOTAL_LABEL, records[-1].fields[0].strip(), re.IGNORECASE):
        return records
    (label, *above), (_, *sums) = records[-2].fields, records[-1].fields
    leaves_out = any(text and not _is_number(text) and not sum_ for text, sum_ in zip(above, sums, strict=False))
    is_total = (is_value(label) or leaves_out) and all(_is_number(sum_) for sum_ in sums if sum_)
    return [*records[:-1], records[-1]._replace(error=_TOTAL)] if is_total else records


def kind_of(text: str) -> str:
    """Its first kind, under either decimal mark."""
    kinds = (parse(text, ValueSpelling(mark), None)[0][0] for mark in ".,")
    return next((kind for kind in kinds if kind != TEXT), TEXT)


def is_value(text: str) -> bool:
    """Whether it is a number, a date or a boolean."""
    return kind_of(text) not in (TEXT, MISSING)


def _is_number(text: str) -> bool:
    return any(read_number(text.strip(), mark) for mark in ".,")
