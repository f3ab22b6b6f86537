"""Reads a slice's objects into one file of the store."""

import pickle
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import IO, TYPE_CHECKING

import pyarrow as pa

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import REJECTS, DataFile
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import Column, Schema, no_rows, select_as
from nyc_flows.read.formats.csv.reader import read_delimited
from nyc_flows.read.formats.json.lines import read_jsonl
from nyc_flows.read.inference.converter import RowConverter, TypedRows
from nyc_flows.read.inference.kinds import StoredColumn
from nyc_flows.read.listing.keys import format_of
from nyc_flows.read.listing.source import FetchedObject
from nyc_flows.store.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Files = tuple[DataFile, ...]
Blocks = Generator[TypedRows, None, None]

# When a type widens within this many blocks, starting again at once costs less than looking at the rest first.
_EARLY_BLOCKS = 6


class _WidenedError(Exception):
    """The rows written so far are in types that no longer hold."""


def convert_files(files: Sequence[FetchedObject], converter: RowConverter, duck: Duck) -> Blocks:
    for format_, run in groupby(files, key=lambda file: format_of(file.key, converter.spec)):
        if format_ == "parquet":
            from nyc_flows.read.formats.parquet import read_parquet

            yield from read_parquet(run, converter, duck)
        else:
            yield from (read_delimited if format_ == "csv" else read_jsonl)(run, converter)


@dataclass(frozen=True)
class SliceWriter:
    store: Store
    table: Ref
    connection: "DuckDBPyConnection"
    converter: RowConverter
    rows_by_object: Counter[str] = field(default_factory=Counter)

    def write(self, read: Callable[[], Blocks]) -> tuple[Files, Files]:
        """The rows and the rejects. Types are taken from the first block, and `read` is called again if they widen."""
        while True:
            with closing(read()) as blocks, tempfile.TemporaryFile() as rejects, suppress(_WidenedError):
                return self._write_rows(blocks, rejects), self._write_rejects(rejects)

    def _write_rows(self, blocks: Iterator[TypedRows], rejects: IO[bytes]) -> Files:
        self.rows_by_object.clear()
        first = next(blocks, None)
        targets = self.converter.targets
        tables = self._tables(chain([first] if first else [], blocks), targets, rejects)
        columns = tuple(Column(target.name, target.type) for target in targets.values())
        if not columns:
            if sum(map(len, tables)):
                raise FlowsError("The objects have rows but no columns. Check the connector's format.")
            return ()
        return self._store(columns, tables, side=False)

    def _tables(
        self, blocks: Iterator[TypedRows], targets: dict[str, StoredColumn], rejects: IO[bytes]
    ) -> Iterator[pa.Table]:
        for count, (table, objects, rejected) in enumerate(blocks):
            if self.converter.targets != targets:
                if count > _EARLY_BLOCKS:
                    deque(blocks, maxlen=0)
                break
            if rejected:
                pickle.dump(rejected, rejects)
            self.rows_by_object.update(objects)
            yield table
        if self.converter.targets != targets:
            raise _WidenedError

    def _write_rejects(self, rejects: IO[bytes]) -> Files:
        size = rejects.tell()
        rejects.seek(0)

        def tables() -> Iterator[pa.Table]:
            while rejects.tell() < size:
                yield pa.table(list(zip(*pickle.load(rejects), strict=True)), names=[c.name for c in REJECTS])

        return self._store(REJECTS, tables(), side=True) if size else ()

    def _store(self, columns: Schema, tables: Iterable[pa.Table], *, side: bool) -> Files:
        by_position = (Column(f"c{position}", column.type) for position, column in enumerate(columns))
        schema = self.connection.sql(no_rows(by_position)).to_arrow_table().schema
        stream = _Stream(schema, [column.name.lower() for column in columns], tables)
        self.connection.register("parsed", stream)
        with self.store.draft(self.table, side=side) as draft:
            try:
                files = draft.write(self.connection, select_as(columns, "FROM parsed"))
            finally:
                # DuckDB keeps only the text of an error that the stream raises.
                if stream.error:
                    raise stream.error from None
        if (written := sum(file.rows for file in files)) != stream.rows:
            raise FlowsError(
                f"{stream.rows:,} rows were read and {written:,} were written. This is a bug in nyc_flows."
            )
        return files


@dataclass
class _Stream:
    """Tables for DuckDB to pull one at a time. Given a reader, it would let Arrow read ahead without bound."""

    schema: pa.Schema
    columns: list[str]
    tables: Iterable[pa.Table]
    rows: int = 0
    error: BaseException | None = None

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for table in self.tables:
                present = set(table.column_names)
                arrays = [
                    table[column] if column in present else pa.nulls(len(table), type_)
                    for column, type_ in zip(self.columns, self.schema.types, strict=True)
                ]
                self.rows += len(table)
                yield from pa.Table.from_arrays(arrays, schema=self.schema).to_batches()
        except (Exception, KeyboardInterrupt) as error:
            self.error = error
            raise
