"""The record that each commit names: what a table holds, and what it was made from."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from nyc_flows.model.schema import Column, Schema

FORMAT = 1

REJECTS: Schema = (
    Column("object", "VARCHAR"),
    Column("line", "BIGINT"),
    Column("raw", "VARCHAR"),
    Column("reason", "VARCHAR"),
)

Strategy = Literal["map", "by_month", "combine", "full"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class ColumnStats(Record):
    nulls: int | None = None
    min: str | None = None
    max: str | None = None


class DataFile(Record):
    """An immutable Parquet file. It may lack some of its table's columns, which are then null."""

    key: str
    """From the root of the store. A key is never used twice."""
    rows: int
    size: int
    stats: dict[str, ColumnStats] = {}


class Slice(Record):
    key: str
    """Stays the same while the slice stands for the same month, objects or input slice."""
    recipe: str
    """A digest of all that went into the slice."""
    files: tuple[DataFile, ...]
    rejected: int = 0
    rejects: tuple[DataFile, ...] = ()
    """Files with the columns of REJECTS."""
    origin: dict[str, JsonValue] = {}
    """A read connector's own notes on the slice, such as its objects."""

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


class InputSnapshot(Record):
    """An input as a transform last read it."""

    data_version: str
    columns: Schema
    """Those that the transform reads."""
    slices: dict[str, tuple[DataFile, ...]]
    months: dict[str, dict[str, int]] = {}
    """For an input read by month, the probe of each file: its rows in each month."""
    strays: dict[str, DataFile] = {}
    """For a large file of one month and a few other rows, a copy of those rows."""


class CheckResult(Record):
    name: str
    """Unique in its table, and fit to name a Dagster asset check."""
    description: str
    severity: Literal["error", "warn"]
    passed: bool
    failing_rows: int
    sample: tuple[dict[str, str | None], ...] = ()
    recipe: str = ""
    by_file: dict[str, int] = {}
    """For a check that takes each row alone, the failing rows of each file, so that no file is checked twice."""


class Content(Record):
    """A table's rows, as a read connector or a transform hands them over."""

    columns: Schema
    strategy: Strategy
    slices: tuple[Slice, ...]
    source: str
    """A digest of the component's settings and code as written. While it and the inputs stand, nothing is compiled."""
    ordered: bool = False
    """The order of the rows is part of the content."""
    notes: tuple[str, ...] = ()
    """What the user should know: drift between objects, or what forced the strategy `full`."""
    months: tuple[str, ...] = ()
    """A read connector's partitions: the months in its objects' keys."""
    code: str = ""
    """A digest of what a transform computes, whatever its layout."""
    day: str | None = None
    """The current_date that a transform used."""
    inputs: dict[str, InputSnapshot] = {}
    partials: tuple[Slice, ...] = ()

    @property
    def files(self) -> tuple[DataFile, ...]:
        return tuple(file for part in self.slices for file in part.files)

    @property
    def side_files(self) -> tuple[DataFile, ...]:
        return (
            *(file for part in self.slices for file in part.rejects),
            *(file for part in self.partials for file in part.files),
            *(file for seen in self.inputs.values() for file in seen.strays.values()),
        )

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.slices)

    @property
    def rejected(self) -> int:
        return sum(part.rejected for part in self.slices)


class Manifest(Record):
    format: int = FORMAT
    content: Content
    data_version: str
    """Changes exactly when the table's columns or rows do."""
    changed_at: datetime
    committed_at: datetime
    computed: int
    reasons: tuple[str, ...]
    checks: tuple[CheckResult, ...]
    checks_source: str
