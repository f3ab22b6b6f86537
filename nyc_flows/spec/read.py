"""A read connector in flow.yaml."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nyc_flows.spec.base import Names, Spec, mistake
from nyc_flows.spec.common import TableSpec
from nyc_flows.spec.refresh import Refresh

Month = Annotated[str, Field(pattern=r"^\d{4}-(0[1-9]|1[0-2])$")]


class MonthRange(Spec):
    start: Month = Field(alias="from")
    end: Month | None = Field(default=None, alias="to")
    """The last month. Without it the range runs to the present."""


class ReadSpec(TableSpec):
    connection: str
    match: str | None = None
    """One object's exact key."""
    prefix: str | None = None
    glob: str | None = None
    regex: str | None = None
    """Must match the whole key."""
    template: str | None = None
    """A key with {month} in it, taken for each of `months`."""
    months: MonthRange | None = None
    table: str | None = None
    query: str | None = None
    format: Literal["csv", "parquet", "jsonl"] | None = None
    """By default, each object's suffix decides."""
    header: bool = True
    delimiter: str | None = None
    encoding: str = "utf-8"
    null_values: Names = ()
    date_format: str | None = None
    timestamp_format: str | None = None
    mode: Literal["failfast", "permissive", "dropmalformed"] = "failfast"
    rename: dict[str, str] = {}
    columns: dict[str, str] = Field(default={}, alias="schema")
    """Types by column name, after rename. Other columns are inferred."""
    allow_empty: bool = False
    refresh: Refresh = timedelta(hours=1)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.source == "regex":
            try:
                re.compile(self.regex or "")
            except re.error as error:
                raise mistake(f"The regex is not valid: {error}.", "regex") from None
        return self

    @property
    def source(self) -> str:
        return self.one_of("match", "prefix", "glob", "regex", "template", "table", "query")

    @property
    def connection_types(self) -> tuple[str, ...]:
        if self.source in ("table", "query"):
            return ("duckdb", "database")
        return ("s3", "folder", "http") if self.source in ("match", "template") else ("s3", "folder")
