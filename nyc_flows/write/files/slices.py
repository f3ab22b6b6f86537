"""The task that turns one slice into files, and sends those whose rows changed."""

import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nyc_flows.engines.duck import Duck
from nyc_flows.engines.fingerprint import row_hash
from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.schema import Column, literal
from nyc_flows.store.store import Store, scan
from nyc_flows.write.files import names
from nyc_flows.write.files.layout import Layout
from nyc_flows.write.files.plan import Work
from nyc_flows.write.files.receipt import Destination, Part, Written

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_FOLDERS = 10_000
_PUTS_AT_ONCE = 8
_PUTS_PER_CONFIRMATION = 32


class _Wanted(NamedTuple):
    number: int
    rows: int
    fingerprint: str


@dataclass(frozen=True)
class ExportSlice:
    store: Store
    destination: Destination
    goal: str
    layout: Layout
    work: Work

    def __call__(self, duck: Duck) -> tuple[Part, int]:
        """The slice's files, and how many of them were written."""
        with (
            self.store.local(self.work.files) as paths,
            duck.connect() as connection,
            tempfile.TemporaryDirectory(prefix="nyc-flows-") as scratch,
        ):
            export = self._by_folder if paths and self.layout.fields else self._whole
            files, written = export(connection, scan(paths, self.layout.columns), Path(scratch, "out"))
        return Part(recipe=self.work.recipe, files=files | written), len(written)

    def _whole(
        self, connection: "DuckDBPyConnection", rows: str, out: Path
    ) -> tuple[dict[str, Written], dict[str, Written]]:
        key = names.file_key("" if self.layout.fields else self.layout.folder(()), self.work.name, self.layout.suffix)
        ((count,),) = connection.execute(f"COPY ({rows}) TO {literal(str(out))} ({self.layout.options})").fetchall()
        return {}, self._send({key: (out, _Wanted(0, count, self.work.recipe))})

    def _by_folder(
        self, connection: "DuckDBPyConnection", rows: str, out: Path
    ) -> tuple[dict[str, Written], dict[str, Written]]:
        values = [f"__value{i}" for i in range(len(self.layout.fields))]
        texts = ", ".join(f"{text} AS {value}" for text, value in zip(self.layout.field_texts(), values, strict=True))
        position = ", row_number() OVER () AS __position" if self.layout.ordered else ""
        connection.execute(f"CREATE VIEW slice AS SELECT *, {texts}{position} FROM ({rows})")
        wanted = self._survey(connection, ", ".join(values))
        kept = {k: f for k, f in self.work.intact.items() if k in wanted and wanted[k].fingerprint == f.fingerprint}
        changed = {key: file for key, file in wanted.items() if key not in kept}
        paths = self._copy(connection, values, [file.number for file in changed.values()], out) if changed else []
        return kept, self._send({key: (path, changed[key]) for key, path in zip(changed, paths, strict=True)})

    def _survey(self, connection: "DuckDBPyConnection", values: str) -> dict[str, _Wanted]:
        """Fills the table `folders`, and gives the file that each of them should hold."""
        import duckdb

        source, columns = "slice", self.layout.columns
        if self.layout.ordered:
            source = f"(SELECT *, row_number() OVER (PARTITION BY {values} ORDER BY __position) AS __rank FROM slice)"
            columns = (*columns, Column("__rank", "BIGINT"))
        connection.execute(
            f"CREATE TABLE folders AS SELECT row_number() OVER (ORDER BY {values}) AS __folder, count(*) AS __rows, "
            f"sum({row_hash(columns)}) AS __hash, {values} FROM {source} GROUP BY {values}"
        )
        found = connection.execute(f"FROM folders ORDER BY __folder LIMIT {MOST_FOLDERS + 1}").fetchall()
        if len(found) > MOST_FOLDERS:
            fix = "Make folders by a column with fewer values, or give a time a format such as (yyyy-MM-dd)."
            raise FlowsError(f"One slice of the table would go to more than {MOST_FOLDERS:,} folders. {fix}")
        form = digest(self.layout, duckdb.__version__)
        wanted: dict[str, _Wanted] = {}
        # Different values can spell one folder, as `a` and `A` do on some disks. Each then gets a file of its own.
        taken: set[str] = set()
        for number, count, total, *texts in found:
            key = names.file_key(self.layout.folder(texts), self.work.name, self.layout.suffix, taken)
            taken.add(names.key_start(key))
            wanted[key] = _Wanted(number, count, digest(form, count, str(total)))
        return wanted

    def _copy(self, connection: "DuckDBPyConnection", values: list[str], numbers: list[int], out: Path) -> list[Path]:
        """A local file for each numbered folder, from one pass over the slice. No value reaches a local path."""
        chosen = f"(FROM folders WHERE __folder IN ({', '.join(map(str, numbers))}))"
        same = " AND ".join(f"slice.{value} IS NOT DISTINCT FROM chosen.{value}" for value in values)
        rows, written, options = f"slice JOIN {chosen} AS chosen ON {same}", self.layout.written, self.layout.options
        if not self.layout.ordered:
            query = f"SELECT {written}, __folder FROM {rows}"
            connection.execute(f"COPY ({query}) TO {literal(str(out))} ({options}, PARTITION_BY (__folder))")
            return [_only_file(out / f"__folder={number}") for number in numbers]
        # A partitioned COPY shuffles its rows. From a sorted table, each plain one reads only its own stretch.
        connection.execute(
            f"CREATE TABLE sorted AS SELECT {written}, __folder FROM {rows} ORDER BY __folder, __position"
        )
        for number in numbers:
            query = f"SELECT {written} FROM sorted WHERE __folder = {number}"
            connection.execute(f"COPY ({query}) TO {literal(f'{out}{number}')} ({options})")
        return [Path(f"{out}{number}") for number in numbers]

    def _send(self, files: Mapping[str, tuple[Path, _Wanted]]) -> dict[str, Written]:
        def put(key: str) -> tuple[str, Written]:
            path, wanted = files[key]
            entry = self.destination.put(path, key)
            return key, Written(
                version=entry.version, size=entry.size, rows=wanted.rows, fingerprint=wanted.fingerprint
            )

        keys, written = list(files), {}
        with ThreadPoolExecutor(_PUTS_AT_ONCE) as pool:
            for start in range(0, len(keys), _PUTS_PER_CONFIRMATION):
                self.destination.confirm(self.goal)
                written.update(dict(pool.map(put, keys[start : start + _PUTS_PER_CONFIRMATION])))
        return written


def _only_file(folder: Path) -> Path:
    (file,) = folder.iterdir()
    return file
