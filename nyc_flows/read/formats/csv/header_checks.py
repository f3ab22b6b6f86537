"""Refuses an object whose header is not the one row of names that it was taken for."""

import re
from itertools import islice

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats.csv.layout import CsvLayout
from nyc_flows.read.formats.csv.records import is_value, kind_of, split_records
from nyc_flows.read.formats.text import TextChunk
from nyc_flows.read.inference.kinds import MISSING, TEXT

# Enough for a column that is mostly empty to show its kind.
_SAMPLE_RECORDS = 100
_SAMPLE_BYTES = 64 << 10


def refuse_doubtful_header(body: TextChunk, layout: CsvLayout) -> None:
    """`body` is the start of what follows the header."""
    field_of_digits = rf"[^\n\r]*?(?:^|{re.escape(layout.delimiter)})[\" ]*-?\d".encode()
    starts_with_values = is_value(layout.names[0])
    if not starts_with_values and re.match(field_of_digits, body.data):
        return
    lines = body._replace(data=body.data[: body.data.rfind(b"\n", 0, _SAMPLE_BYTES) + 1]).lines()
    records = split_records(lines, layout.delimiter, spaced=layout.spaced)
    rows = list(islice((record for record in records if record.width), _SAMPLE_RECORDS))
    if rows and starts_with_values and _are_alike(layout.names, rows[0].fields):
        raise FlowsError(
            f"{body.key} line {layout.top_lines} looks like values, not names. "
            "If there is no header, set header: false. If these are the names, set header_rows: 1."
        )
    if len(rows) > 2 and _heads_values([row.fields for row in rows]):
        raise FlowsError(
            f"{body.key} line {body.line + rows[0].start} looks like units or a second row of names. "
            "To leave it out, set header_rows: 2. If the names are in it, set skip_rows. "
            "If it is data, set header_rows: 1."
        )


def _are_alike(names: tuple[str, ...], fields: list[str]) -> bool:
    return all(is_value(name) for name, field in zip(names, fields, strict=False) if is_value(field))


def _heads_values(rows: list[list[str]]) -> bool:
    """Whether the first row has words or only dashes, and no value, above several columns of numbers or dates."""
    if any(map(is_value, rows[0])):
        return False
    columns = ((first, set(map(kind_of, rest)) - {MISSING}) for first, *rest in zip(*rows, strict=False))
    tops = [kind_of(first) for first, below in columns if below and TEXT not in below]
    is_dashes = set("".join(rows[0])) <= {"-", " "}
    return len(tops) > 1 and (TEXT in tops or is_dashes)
