"""Refuses an object whose header may not be the one row of names that it was taken for."""

import re
from collections.abc import Sequence
from itertools import islice

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats.csv.field_kinds import is_value, kind_of, value_columns
from nyc_flows.read.formats.csv.layout import CsvLayout
from nyc_flows.read.formats.csv.records import split_records
from nyc_flows.read.formats.text import TextChunk
from nyc_flows.read.inference.kinds import TEXT, family_of

# Enough for a column that is mostly empty to show its kind.
_SAMPLE_RECORDS = 100
_SAMPLE_BYTES = 64 << 10
_SHORTEST_NUMBERING = 5

Fields = Sequence[str]


def refuse_doubtful_header(body: TextChunk, layout: CsvLayout) -> None:
    """Raises if the header looks like data, or the first row like units. `body` is what follows the header."""
    starts_with_digit = rf"[^\n\r]*?(?:^|{re.escape(layout.syntax.delimiter)})[\" ]*-?\d".encode()
    # Words above a row with a number are the usual case, which must be quick for thousands of small objects.
    if layout.header and re.match(starts_with_digit, body.data):
        return
    lines = body._replace(data=body.data[: body.data.rfind(b"\n", 0, _SAMPLE_BYTES) + 1]).lines()
    records = list(islice((record for record in split_records(lines, layout.syntax) if record.width), _SAMPLE_RECORDS))
    rows = [record.fields for record in records]
    if rows and _looks_like_data(_written_names(layout), rows):
        raise FlowsError(
            f"{body.key} line {layout.top_lines} looks like values, not names. "
            "If there is no header, set header: false. If these are the names, set header_rows: 1."
        )
    if len(rows) > 2 and _looks_like_units(rows[0], rows[1:]):
        raise FlowsError(
            f"{body.key} line {body.line + records[0].start} looks like units or a second row of names. "
            "To leave it out, set header_rows: 2. If the names are in it, set skip_rows. "
            "If it is data, set header_rows: 1."
        )


def _written_names(layout: CsvLayout) -> Fields:
    lines = TextChunk("", 1, layout.top, layout.top_lines).lines()
    *_, header = split_records(lines, layout.syntax)
    return header.fields


def _looks_like_data(names: Fields, rows: Sequence[Fields]) -> bool:
    if any(kind_of(name) == TEXT and is_value(field) for name, field in zip(names, rows[0], strict=False)):
        return False
    if any(map(is_value, names)):
        return not _are_column_labels(names, rows[0])
    has_named_values = any(position < len(names) and names[position].strip() for position in value_columns(rows))
    return not has_named_values and _recurs_below(names, rows)


def _are_column_labels(names: Fields, row: Fields) -> bool:
    """Whether the values among the names are the years, dates or numbering that head the columns of a pivot table."""
    labels = {name.strip(): field for name, field in zip(names, row, strict=False) if is_value(name)}
    if is_value(names[0]) or len(labels) < sum(map(is_value, names)):
        return False
    if all(_is_period(label) and not _is_period(field) for label, field in labels.items()):
        return True
    numbers = [int(label) for label in labels if re.fullmatch(r"\d{1,9}", label)]
    is_numbering = len(numbers) == len(labels) >= _SHORTEST_NUMBERING
    return is_numbering and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _is_period(field: str) -> bool:
    return bool(re.fullmatch(r"\s*(?:19|20)\d\d\s*", field)) or family_of(kind_of(field)) == "time"


def _recurs_below(names: Fields, rows: Sequence[Fields]) -> bool:
    """Where all is text, the one sign of a missing header is a name that is also a common value in its column."""
    others = [row for row in rows if len(names) == 1 or list(row) != list(names)]
    for position, name in enumerate(names):
        count = sum(position < len(row) and row[position] == name for row in others)
        if name.strip() and count and count >= min(3, len(others) / 2):
            return True
    return False


def _looks_like_units(first: Fields, rest: Sequence[Fields]) -> bool:
    """Whether the first row has words or only dashes, and no value, above several columns of numbers or dates."""
    if any(map(is_value, first)):
        return False
    tops = [kind_of(first[position]) for position in value_columns(rest) if position < len(first)]
    is_dashes = set("".join(first)) <= {"-", " "}
    return len(tops) > 1 and (TEXT in tops or is_dashes)
