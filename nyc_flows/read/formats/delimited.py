"""CSV and its kin. Each block is read in the quickest of three ways that is exact for it."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, repeat, zip_longest

import pyarrow as pa

from nyc_flows.read.formats.blocks import Block, read_blocks
from nyc_flows.read.formats.bulk import Expected, expect, read_typed, split_block
from nyc_flows.read.formats.layout import Layout
from nyc_flows.read.formats.records import Record, mark_total, split_records
from nyc_flows.read.inference.columns import without_texts
from nyc_flows.read.inference.reading import Cells, Converted, Fault, Place, Reading
from nyc_flows.read.listing.source import Fetched

_AHEAD = min(os.cpu_count() or 1, 6)
_HEADER_AGAIN = Fault("the row repeats the header, as when files are joined", "Remove it.")


def read_delimited(files: Iterable[Fetched], reading: Reading) -> Iterator[Converted]:
    for block, table in _typed_ahead(read_blocks(files, reading.spec), reading):
        layout, key = block.layout, block.chunks[0].key
        reading.meet(layout.names[: layout.named], key)
        if layout.title_lines:
            reading.titles.setdefault(layout.title_lines, key)
        yield reading.convert(_cells(block, reading)) if table is None else Converted(table)


def _typed_ahead(blocks: Iterator[Block], reading: Reading) -> Iterator[tuple[Block, pa.Table | None]]:
    """Each block with its typed table, if it is plain. The next few are parsed meanwhile, with what is known now."""
    nulls = reading.spec.null_values
    ahead: deque[tuple[Block, Mapping[str, Expected] | None, Future[pa.Table | None]]] = deque()
    with ThreadPoolExecutor(_AHEAD) as pool:
        for count in chain([1], repeat(_AHEAD + 1)):
            for block in islice(blocks, count - len(ahead)):
                expected = expect(block, reading)
                ahead.append((block, expected, pool.submit(read_typed, block, expected, nulls)))
            if not ahead:
                return
            block, earlier, future = ahead.popleft()
            expected = expect(block, reading)
            yield block, future.result() if expected == earlier else read_typed(block, expected, nulls)


@dataclass(frozen=True)
class _Rows:
    """A block's rows one by one, split only if someone asks."""

    block: Block

    @cached_property
    def all(self) -> list[tuple[Place, Record]]:
        layout, rows = self.block.layout, []
        for chunk in self.block.chunks:
            lines = chunk.lines()
            records = split_records(lines, layout.delimiter, spaced=layout.spaced)
            for record in mark_total([record for record in records if _is_row(record, layout)]):
                raw = "".join(lines[record.start : record.end]).rstrip("\r\n")
                fault = _HEADER_AGAIN if layout.header and raw.lstrip("\ufeff") == layout.header else record.fault
                rows.append((Place(chunk.key, chunk.line + record.start, raw), record._replace(fault=fault)))
        return rows

    def locate(self, row: int) -> Place:
        return self.all[row][0]


def _cells(block: Block, reading: Reading) -> Cells:
    layout, rows, nulls = block.layout, _Rows(block), reading.spec.null_values
    faults: dict[int, Fault] = {}
    if (table := split_block(block, [pa.string()] * len(layout.names), nulls)) is not None:
        arrays = [column.combine_chunks() for column in table.columns]
    else:
        records = [record for _, record in rows.all]
        faults = {row: fault for row, record in enumerate(records) if (fault := _fault(record, layout))}
        arrays = _transposed(records, len(layout.names), nulls)
    present = {
        name: array
        for position, (name, array) in enumerate(zip(layout.names, arrays, strict=True))
        if position < layout.named or any(text and text.strip() for text in array.unique().to_pylist())
    }
    reading.add(present)
    return Cells(
        len(arrays[0]), {name.lower(): array for name, array in present.items()}, rows.locate, block.marks, faults
    )


def _is_row(record: Record, layout: Layout) -> bool:
    """Bare delimiters are a blank line. In a single column, a pair of quotes is how a null is written."""
    return bool(record.width or record.fault) or (len(layout.names) == 1 and record.fields == [""])


def _fault(record: Record, layout: Layout) -> Fault | None:
    count = len(record.fields)
    if record.fault or layout.named <= count <= len(layout.names):
        return record.fault
    if count < layout.named:
        fix = "Check that the object is not truncated. If the header is further down, set skip_rows."
        return Fault(f"the row has {count} of the {layout.named} fields", fix)
    if record.width > len(layout.names):
        fix = f"Put a field that holds {layout.delimiter!r} in quotes. If the header is further down, set skip_rows."
        return Fault(f"the row has {record.width} fields, and there are {layout.named} columns", fix)
    return None


def _transposed(records: Sequence[Record], width: int, nulls: Sequence[str]) -> list[pa.Array]:
    columns = zip_longest(range(width), *(record.fields[:width] for record in records))
    return [without_texts(pa.array(texts, pa.string()), ["", *nulls]) for _, *texts in columns]
