"""CSV and its kin. Each block is read in the quickest of three ways that is exact for it."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, repeat, zip_longest

import pyarrow as pa

from nyc_flows.read.formats.csv.blocks import CsvBlock, read_blocks
from nyc_flows.read.formats.csv.fast_parser import Expected, expect, read_typed, split_block
from nyc_flows.read.formats.csv.layout import CsvLayout
from nyc_flows.read.formats.csv.records import CsvRecord, mark_total, split_records
from nyc_flows.read.inference.converter import RawRows, RowConverter, RowError, RowLocation, TypedRows
from nyc_flows.read.inference.text_column import without_texts
from nyc_flows.read.listing.source import FetchedObject

_AHEAD = min(os.cpu_count() or 1, 6)
_HEADER_AGAIN = RowError("the row repeats the header, as when files are joined", "Remove it.")


def read_delimited(files: Iterable[FetchedObject], converter: RowConverter) -> Iterator[TypedRows]:
    for block, table in _typed_ahead(read_blocks(files, converter.spec), converter):
        layout, key = block.layout, block.chunks[0].key
        converter.note_header(layout.names[: layout.named], key)
        if layout.title_lines:
            converter.titles.setdefault(layout.title_lines, key)
        yield (
            converter.convert(_cells(block, converter))
            if table is None
            else TypedRows(table, _Rows(block).by_object(len(table)))
        )


def _typed_ahead(blocks: Iterator[CsvBlock], converter: RowConverter) -> Iterator[tuple[CsvBlock, pa.Table | None]]:
    """Each block with its typed table, if it is plain. The next few are parsed meanwhile, with what is known now."""
    nulls = converter.spec.null_values
    ahead: deque[tuple[CsvBlock, Mapping[str, Expected] | None, Future[pa.Table | None]]] = deque()
    with ThreadPoolExecutor(_AHEAD) as pool:
        for count in chain([1], repeat(_AHEAD + 1)):
            for block in islice(blocks, count - len(ahead)):
                expected = expect(block, converter)
                ahead.append((block, expected, pool.submit(read_typed, block, expected, nulls)))
            if not ahead:
                return
            block, earlier, future = ahead.popleft()
            expected = expect(block, converter)
            yield block, future.result() if expected == earlier else read_typed(block, expected, nulls)


@dataclass(frozen=True)
class _Rows:
    """A block's rows one by one, split only if someone asks."""

    block: CsvBlock

    @cached_property
    def all(self) -> list[tuple[RowLocation, CsvRecord]]:
        layout, rows = self.block.layout, []
        for chunk in self.block.chunks:
            lines = chunk.lines()
            records = split_records(lines, layout.delimiter, spaced=layout.spaced)
            for record in mark_total([record for record in records if _is_row(record, layout)]):
                raw = "".join(lines[record.start : record.end]).rstrip("\r\n")
                error = _HEADER_AGAIN if layout.header and raw.lstrip("\ufeff") == layout.header else record.error
                rows.append((RowLocation(chunk.key, chunk.line + record.start, raw), record._replace(error=error)))
        return rows

    def by_object(self, total: int) -> dict[str, int]:
        lines: Counter[str] = Counter()
        if len(self.block.chunks) == 1:
            return {self.block.chunks[0].key: total}
        for chunk in self.block.chunks:
            lines[chunk.key] += sum(map(bool, chunk.data.splitlines()))
        return lines if lines.total() == total else Counter(place.key for place, _ in self.all)

    def locate(self, row: int) -> RowLocation:
        return self.all[row][0]


def _cells(block: CsvBlock, converter: RowConverter) -> RawRows:
    layout, rows, nulls = block.layout, _Rows(block), converter.spec.null_values
    errors: dict[int, RowError] = {}
    if (table := split_block(block, [pa.string()] * len(layout.names), nulls)) is not None:
        arrays = [column.combine_chunks() for column in table.columns]
    else:
        records = [record for _, record in rows.all]
        errors = {row: error for row, record in enumerate(records) if (error := _fault(record, layout))}
        arrays = _transposed(records, len(layout.names), nulls)
    present = {
        name: array
        for position, (name, array) in enumerate(zip(layout.names, arrays, strict=True))
        if position < layout.named or any(text and text.strip() for text in array.unique().to_pylist())
    }
    converter.add(present)
    return RawRows(
        rows.by_object(len(arrays[0])),
        {name.lower(): array for name, array in present.items()},
        rows.locate,
        block.marks,
        errors,
    )


def _is_row(record: CsvRecord, layout: CsvLayout) -> bool:
    """Bare delimiters are a blank line. In a single column, a pair of quotes is how a null is written."""
    return bool(record.width or record.error) or (len(layout.names) == 1 and record.fields == [""])


def _fault(record: CsvRecord, layout: CsvLayout) -> RowError | None:
    count = len(record.fields)
    if record.error or layout.named <= count <= len(layout.names):
        return record.error
    if count < layout.named:
        fix = "Check that the object is not truncated. If the header is further down, set skip_rows."
        return RowError(f"the row has {count} of the {layout.named} fields", fix)
    if record.width > len(layout.names):
        fix = f"Put a field that holds {layout.delimiter!r} in quotes. If the header is further down, set skip_rows."
        return RowError(f"the row has {record.width} fields, and there are {layout.named} columns", fix)
    return None


def _transposed(records: Sequence[CsvRecord], width: int, nulls: Sequence[str]) -> list[pa.Array]:
    columns = zip_longest(range(width), *(record.fields[:width] for record in records))
    return [without_texts(pa.array(texts, pa.string()), ["", *nulls]) for _, *texts in columns]
