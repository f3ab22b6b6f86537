"""The rows that a task reads from the store: some files, and perhaps only some months of them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from nyc_flows.model.manifest import DataFile
from nyc_flows.model.schema import Column, Schema, literal, quote
from nyc_flows.store.store import Store, scan

NULL_MONTH = "null"
OTHER_MONTH = "other"
"""For times that are infinite, or outside the years 1000 to 9998."""

_FIRST, _END = "1000-01-01", "9999-01-01"


@dataclass(frozen=True)
class Scan:
    """Some columns of some stored files. With `time` and `month`, only the rows of that month."""

    files: tuple[DataFile, ...]
    columns: Schema
    time: Column | None = None
    month: str | None = None
    ordered: bool = False
    """The order of the rows counts."""

    @property
    def rows(self) -> int:
        """The rows that must be looked at, which is the measure of the scan's cost."""
        return sum(file.rows for file in self.files)

    def query(self, paths: Mapping[str, str]) -> str:
        """A query for the rows. `paths` gives the local path for each file's key."""
        rows = scan((paths[file.key] for file in self.files), self.columns)
        return f"FROM ({rows}) WHERE {in_month(self.time, self.month)}" if self.time and self.month else rows


@contextmanager
def local_paths(store: Store, scans: Iterable[Scan]) -> Iterator[dict[str, str]]:
    """A local path for each file of `scans`, by its key, good until the block ends."""
    files = {file.key: file for one in scans for file in one.files}
    with store.local(files.values()) as paths:
        yield dict(zip(files, paths, strict=True))


def in_month(time: Column, month: str) -> str:
    """The SQL condition that `time` is in `month`, in a form that lets Parquet's statistics skip row groups."""
    if month == NULL_MONTH:
        return f"{quote(time.name)} IS NULL"
    if month == OTHER_MONTH:
        return f"NOT ({_between(time, _FIRST, _END)})"
    year, number = map(int, month.split("-"))
    return _between(time, f"{month}-01", f"{year + number // 12}-{number % 12 + 1:02}-01")


def month_of(time: Column) -> str:
    """The SQL expression for the month of `time`: YYYY-MM, NULL_MONTH or OTHER_MONTH."""
    name = quote(time.name)
    regular = f"WHEN {_between(time, _FIRST, _END)} THEN strftime({name}, '%Y-%m')"
    return f"CASE WHEN {name} IS NULL THEN '{NULL_MONTH}' {regular} ELSE '{OTHER_MONTH}' END"


def _between(time: Column, start: str, end: str) -> str:
    name = quote(time.name)
    return f"{name} >= CAST({literal(start)} AS {time.type}) AND {name} < CAST({literal(end)} AS {time.type})"
