"""A write connector in flow.yaml."""

from typing import Literal, Self

from pydantic import model_validator

from nyc_flows.spec.base import Names, mistake
from nyc_flows.spec.common import ComponentSpec


class WriteSpec(ComponentSpec):
    input: str
    connection: str
    prefix: str | None = None
    format: Literal["csv", "parquet", "jsonl"] = "csv"
    header: bool = True
    folders: str | None = None
    """A pattern such as "${day(yyyy/MM-dd)}/borough=${borough}"."""
    partition_by: Names = ()
    """Columns that become Hive-style folders."""
    suffix: str | None = None
    compression: Literal["none", "gzip", "zstd", "snappy"] | None = None
    manifest: bool = False
    table: str | None = None
    sync: Literal["overwrite", "merge"] = "overwrite"
    keys: Names = ()
    replace_existing: bool = False
    """Allows taking over a table that this connector did not create."""

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        self.one_of("prefix", "table")
        if self.sync == "merge" and not self.keys:
            raise mistake("A merge needs 'keys'.", "sync")
        return self

    @property
    def connection_types(self) -> tuple[str, ...]:
        return ("duckdb", "database") if self.table else ("s3", "folder")
