"""A quick look at a source: the first rows of a few objects."""

import math
from collections.abc import Sequence
from contextlib import closing

from nyc_flows.engines.duck import Duck
from nyc_flows.model.manifest import Content, Slice
from nyc_flows.read.formats.parse import Blocks, Writer, convert_files
from nyc_flows.read.inference.drift import table_columns
from nyc_flows.read.inference.kinds import Findings
from nyc_flows.read.inference.reading import Converted, Reading
from nyc_flows.read.listing.source import Fetched, Listed, Source
from nyc_flows.spec.components import Read
from nyc_flows.store.store import Store

_MOST_OBJECTS = 12
_MOST_BYTES = 64 << 20


def sample_objects(source: Source, read: Read, store: Store, rows: int) -> Content:
    reading = Reading(read.spec, {})
    with source.started(_spread(source.listing())) as files, Duck().connect() as connection:
        kept, rejects = Writer(store, read.ref, connection, reading).write(lambda: _first_rows(files, reading, rows))
    part = Slice(key="sample", recipe="", files=kept, rejected=sum(file.rows for file in rejects), rejects=rejects)
    return Content(columns=table_columns(reading.findings, read.spec), strategy="map", slices=(part,), source="")


def sample_findings(source: Source, listing: Sequence[Listed]) -> Findings:
    reading = Reading(source.spec, {})
    with source.started(_spread(listing)) as files:
        list(_first_rows(files, reading, 1))
    return reading.findings


def _spread(listing: Sequence[Listed]) -> list[Listed]:
    """Objects from the first to the last, since columns drift over time. Large ones are fewer."""
    largest = max((listed.size for listed in listing), default=0)
    count = min(len(listing), _MOST_OBJECTS, max(2, _MOST_BYTES // (largest + 1)))
    return [listing[step * (len(listing) - 1) // max(count - 1, 1)] for step in range(count)]


def _first_rows(files: Sequence[Fetched], reading: Reading, rows: int) -> Blocks:
    for position, file in enumerate(files):
        share = math.ceil(rows / (len(files) - position))
        with closing(convert_files([file], reading, Duck())) as blocks:
            for table, rejects in blocks:
                taken = table.slice(0, share)
                yield Converted(taken, rejects)
                share, rows = share - len(taken), rows - len(taken)
                if not share:
                    break
