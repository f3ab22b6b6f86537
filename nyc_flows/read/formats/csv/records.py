"""Splits delimited text into records with Python's `csv`. It is slow, and it is the authority on what a row holds."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nyc_flows.read.formats.text import CHUNK_BYTES, LONGEST_LINE
from nyc_flows.read.inference.rows import RowError
from nyc_flows.spec.read import ReadSpec

_QUOTING = "Put the whole field in quotes, and write each quote inside it twice."
UNCLOSED_QUOTE = RowError("a quote is never closed", f"If the object is not truncated: {_QUOTING}")
_STRAY_QUOTE = RowError("a quoted field has a stray quote, or text after its closing quote", _QUOTING)

csv.field_size_limit(max(csv.field_size_limit(), 2 * (LONGEST_LINE + CHUNK_BYTES)))


@dataclass(frozen=True)
class CsvSyntax:
    """The signs that an object uses to set its fields apart."""

    delimiter: str
    quote: str | None = '"'
    escape: str | None = None
    comment: str | None = None
    spaced: bool = False
    """A space follows each delimiter."""

    @staticmethod
    def of(spec: ReadSpec, delimiter: str) -> "CsvSyntax":
        """The syntax that a connector's settings give, with this delimiter."""
        quote = None if spec.quote == "none" else spec.quote or '"'
        # A quote that escapes a quote is the doubling which is always read.
        return CsvSyntax(delimiter, quote, None if spec.escape == quote else spec.escape, spec.comment)


class CsvRecord(NamedTuple):
    """The fields of `lines[start:end]`. A blank line or a comment has none."""

    start: int
    end: int
    fields: list[str]
    error: RowError | None = None

    @property
    def width(self) -> int:
        """The number of fields up to the last that is not blank."""
        width = len(self.fields)
        while width and not self.fields[width - 1].strip():
            width -= 1
        return width


def split_records(lines: Sequence[str], syntax: CsvSyntax) -> Iterator[CsvRecord]:
    """Every line is in one record. A stray quote spoils the line that it is on, and no other."""
    start = 0

    def lines_from(first: int) -> Iterator[str]:
        for number in range(first, len(lines)):
            # Inside a quoted field, a line is no comment whatever it starts with.
            is_comment = syntax.comment and number == start and lines[number].startswith(syntax.comment)
            yield "\n" if is_comment else _keep_plain_escapes(lines[number], syntax)

    options = _reader_options(syntax)
    while start < len(lines):
        first = start
        reader = csv.reader(lines_from(first), strict=True, **options)
        try:
            for fields in reader:
                end = first + reader.line_num
                yield CsvRecord(start, end, fields)
                start = end
        except csv.Error as error:
            fields = next(csv.reader([_keep_plain_escapes(lines[start].rstrip("\r\n"), syntax)], **options))
            yield CsvRecord(start, start + 1, fields, UNCLOSED_QUOTE if "end of data" in str(error) else _STRAY_QUOTE)
            start += 1


def _reader_options(syntax: CsvSyntax) -> dict[str, Any]:
    return {
        "delimiter": syntax.delimiter,
        "quotechar": syntax.quote,
        "quoting": csv.QUOTE_MINIMAL if syntax.quote else csv.QUOTE_NONE,
        "escapechar": syntax.escape,
        "skipinitialspace": syntax.spaced,
    }


def _keep_plain_escapes(line: str, syntax: CsvSyntax) -> str:
    r"""`csv` drops the escape before any character, and so would alter C:\temp and \N. This doubles such an escape."""
    escape = syntax.escape
    if not escape or escape not in line:
        return line
    special = (escape, syntax.quote, syntax.delimiter, "\n", "\r")
    pairs = re.compile(f"{re.escape(escape)}(.)", re.DOTALL)
    return pairs.sub(lambda pair: pair[0] if pair[1] in special else escape + pair[0], line)
