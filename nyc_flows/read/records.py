"""Splits delimited text line by line, and knows where each row is. Slow, and the judge of what a row holds."""

import csv
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nyc_flows.read.chunks import CHUNK_BYTES, LONGEST_LINE
from nyc_flows.read.reading import Fault

_QUOTING = "Put the whole field in quotes, and write each quote inside it twice."
UNCLOSED = Fault("a quote is never closed", f"If the object is not truncated: {_QUOTING}")
_STRAY = Fault("a quoted field has a stray quote, or text after its closing quote", _QUOTING)

csv.field_size_limit(max(csv.field_size_limit(), 2 * (LONGEST_LINE + CHUNK_BYTES)))


class Record(NamedTuple):
    start: int
    end: int
    """It is lines[start:end]."""
    fields: list[str]
    fault: Fault | None = None

    @property
    def width(self) -> int:
        """The number of fields up to the last that is not blank."""
        width = len(self.fields)
        while width and not self.fields[width - 1].strip():
            width -= 1
        return width


def split_records(lines: Sequence[str], delimiter: str, *, spaced: bool = False) -> Iterator[Record]:
    """Every line is in one record. A stray quote spoils the line that it is on, and no other."""
    start = 0
    while start < len(lines):
        first = start
        rest = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=spaced, strict=True)
        try:
            for fields in reader:
                end = first + reader.line_num
                yield Record(start, end, fields)
                start = end
        except csv.Error as error:
            fields = next(csv.reader([lines[start].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=spaced))
            yield Record(start, start + 1, fields, UNCLOSED if "end of data" in str(error) else _STRAY)
            start += 1
