"""Settings that several kinds of component take."""

from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from nyc_flows.spec.base import Names, Spec, invalid


class EngineSpec(Spec):
    """What computes a table: DuckDB in the run's own process, or Spark."""

    type: Literal["duckdb", "spark"] = "duckdb"
    memory_limit: Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?[MG]B$")] = "1600MB"
    """What DuckDB may use in a step before it spills to disk, such as 800MB or 8GB."""
    master: str | None = None
    """A Spark master URL."""
    remote: SecretStr | None = None
    """A Spark Connect URL."""
    config: dict[str, str | bool] = Field(default={}, repr=False)
    """Spark settings."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.type == "duckdb" and (keys := self.given("master", "remote", "config")):
            raise invalid(f"'{keys[0]}' is for an engine of type spark.", keys[0])
        if self.master and self.remote:
            raise invalid("Give master or remote, not both.", "remote")
        return self


class Check(Spec):
    """A rule that a table's rows must meet before they are committed."""

    not_null: Names = ()
    unique: Names = ()
    """Columns whose values, taken together, appear once in the whole table."""
    accepted: dict[str, tuple[str | bool | int, ...]] = {}
    """For each column, the values that it may hold besides null."""
    expect: str = ""
    """A condition in the flow's dialect. A row fails where it is false."""
    severity: Literal["error", "warn"] = "error"
    tolerate: Annotated[int, Field(ge=0)] | Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?%$")] = 0
    """How many rows may fail: a count, or a share such as 1%."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if not getattr(self, self.rule):
            raise invalid(f"'{self.rule}' is empty.", self.rule)
        return self

    @property
    def rule(self) -> str:
        """The key that says what kind of check this is."""
        return self.one_of("not_null", "unique", "accepted", "expect")

    def __str__(self) -> str:
        return f"{self.rule} {self.expect or ', '.join(getattr(self, self.rule))}"


class Chart(Spec):
    """A chart of the table, shown on its asset's page."""

    type: Literal["line", "bar"] = "line"
    x: str
    y: str
    series: str | None = None
    """A column whose values each get a line or a colour."""
    title: str | None = None


class ComponentSpec(Spec):
    """The settings that every component takes."""

    description: str = ""
    priority: int = 0
    """Higher goes first, and raises everything upstream."""
    paused: bool = False
    """Holds this component and all that depends on it."""


class TableSpec(ComponentSpec):
    """The settings that read connectors and transforms take."""

    column_descriptions: dict[str, str] = Field(default={}, alias="columns")
    """What each column means, for the UI and the feed catalog."""
    checks: tuple[Check, ...] = ()
    chart: Chart | None = None
    engine: EngineSpec | None = None
    """Overrides the project's engine."""

    def describe_column(self, name: str) -> str | None:
        """The description of the column with this name, in any letter case."""
        return next((text for known, text in self.column_descriptions.items() if known.lower() == name.lower()), None)
