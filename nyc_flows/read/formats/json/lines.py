"""JSON Lines: one object on each line. A bad line spoils no other."""

import json
import re
from collections.abc import Iterator

from nyc_flows.model.errors import FlowsError
from nyc_flows.read.formats.json.records import DECODER, JsonRecord, as_record
from nyc_flows.read.formats.text import read_chunks
from nyc_flows.read.inference.rows import RowError, RowLocation
from nyc_flows.read.listing.objects import FetchedObject

_DOCUMENT_START = re.compile(r"\s*(?:\[\s*(?:\{|$)|\{\s*$)")
_SET_FORMAT = "To read an array, or objects that span or share lines, set format: json."


def read_lines(file: FetchedObject, encoding: str) -> Iterator[JsonRecord]:
    """A record for each line that is not blank."""
    is_first = True
    for chunk in read_chunks(file, encoding):
        for number, line in enumerate(chunk.lines(), chunk.line):
            if line.isspace():
                continue
            if is_first and _DOCUMENT_START.match(line):
                # In a lenient mode, every row would be rejected.
                raise FlowsError(f"{file.key} does not have one JSON object on each line. {_SET_FORMAT}")
            is_first = False
            yield _decode(RowLocation(file.key, number, line.rstrip("\r\n")))


def _decode(location: RowLocation) -> JsonRecord:
    try:
        return as_record(DECODER.decode(location.raw), location)
    except RecursionError:
        error = RowError("the JSON is nested too deeply")
    except ValueError as cause:
        if (
            isinstance(cause, json.JSONDecodeError)
            and location.raw[cause.pos :].startswith("{")
            and cause.msg == "Extra data"
        ):
            error = RowError("the line has several JSON values", _SET_FORMAT, mode_advice="")
        else:
            reason = f"the line is not valid JSON ({getattr(cause, 'msg', cause)})"
            error = RowError(reason, "JSON Lines has one whole object on each line.")
    return JsonRecord(location, {}, error)
