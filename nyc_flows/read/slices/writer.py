"""Writes a slice's rows and rejects to the store, as they are parsed."""

import pickle
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, TYPE_CHECKING

import pyarrow as pa

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import REJECTS, DataFile
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import Column, Schema, no_rows, select_as
from nyc_flows.read.inference.converter import RowConverter
from nyc_flows.read.inference.kinds import StoredColumn
from nyc_flows.read.inference.rows import Batches, ReadAgainError, TypedRows
from nyc_flows.store.store import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# When a type widens within this many batches, starting again at once costs less than looking at the rest first.
_EARLY_BATCHES = 6


@dataclass(frozen=True)
class WrittenRows:
    """The files of one slice."""

    files: tuple[DataFile, ...]
    rejects: tuple[DataFile, ...]
    rows_by_object: Mapping[str, int]

    @property
    def rejected(self) -> int:
        """The number of rejected rows."""
        return sum(file.rows for file in self.rejects)


@dataclass(frozen=True)
class SliceWriter:
    """Streams the rows that `converter` types into one file of `table`."""

    store: Store
    table: Ref
    connection: "DuckDBPyConnection"
    converter: RowConverter

    def write(self, read: Callable[[], Batches]) -> WrittenRows:
        """Takes the types from the first batch, and calls `read` again if a later batch widens them."""
        while True:
            with closing(read()) as batches, tempfile.TemporaryFile() as rejects, suppress(ReadAgainError):
                counts: Counter[str] = Counter()
                files = self._write_rows(batches, rejects, counts)
                return WrittenRows(files, self._write_rejects(rejects), counts)

    def _write_rows(
        self, batches: Iterator[TypedRows], rejects: IO[bytes], counts: Counter[str]
    ) -> tuple[DataFile, ...]:
        first = list(islice(batches, 1))
        targets = self.converter.targets

        def tables() -> Iterator[pa.Table]:
            for batch in self._while_types_hold(chain(first, batches), targets):
                if batch.rejects:
                    pickle.dump(batch.rejects, rejects)
                counts.update(batch.objects)
                yield batch.table

        if not targets:
            if sum(map(len, tables())):
                raise FlowsError("The objects have rows but no columns. Check the connector's format.")
            return ()
        return self._store(tuple(Column(target.name, target.type) for target in targets.values()), tables(), side=False)

    def _while_types_hold(self, batches: Iterator[TypedRows], targets: dict[str, StoredColumn]) -> Iterator[TypedRows]:
        for count, batch in enumerate(batches):
            if self.converter.targets != targets:
                if count > _EARLY_BATCHES:
                    # Learns from all the rest, so that one more pass is enough.
                    deque(batches, maxlen=0)
                break
            yield batch
        if self.converter.targets != targets:
            raise ReadAgainError

    def _write_rejects(self, rejects: IO[bytes]) -> tuple[DataFile, ...]:
        size = rejects.tell()
        rejects.seek(0)

        def tables() -> Iterator[pa.Table]:
            while rejects.tell() < size:
                columns = list(zip(*pickle.load(rejects), strict=True))
                yield pa.table(columns, names=[column.name for column in REJECTS])

        return self._store(REJECTS, tables(), side=True) if size else ()

    def _store(self, columns: Schema, tables: Iterable[pa.Table], *, side: bool) -> tuple[DataFile, ...]:
        by_position = (Column(f"c{position}", column.type) for position, column in enumerate(columns))
        schema = self.connection.sql(no_rows(by_position)).to_arrow_table().schema
        stream = _TableStream(schema, [column.name.lower() for column in columns], tables)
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
class _TableStream:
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
