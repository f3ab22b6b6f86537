"""What the runner hands to a connector or a transform, and what it gets back."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from nyc_flows.engines.engine import Engine, open_engine
from nyc_flows.spec.components import Table
from nyc_flows.spec.project import Project
from nyc_flows.store.manifest import Content, Strategy
from nyc_flows.store.staging import Staging
from nyc_flows.store.store import Store


@dataclass(frozen=True)
class Options:
    full: bool = False
    """Compute or deliver everything again."""
    months: frozenset[str] | None = None
    """Read connectors sync only these months' objects and those with no month. None is the partition `all`."""


@dataclass(frozen=True)
class Job:
    """One attempt to bring one table up to date."""

    project: Project
    table: Table
    store: Store
    previous: Content | None
    """What is committed, or None when there is nothing to build on."""
    options: Options = Options()

    @cached_property
    def engine(self) -> Engine:
        return open_engine(self.table.engine)

    @property
    def staging(self) -> Staging:
        return Staging(self.store, self.table.ref)


@dataclass(frozen=True)
class Pending:
    """What a run would do. With no reasons, the component is up to date."""

    reasons: tuple[str, ...] = ()
    """Such as "2016-02 changed in yellow"."""
    slices: int | None = None
    """How many would be computed, where that is known."""
    cause: str = ""
    """A digest of the wanted state. A failure is tried again at once when its cause has changed."""
    months: tuple[str, ...] = ()
    """The months in which a read connector's objects changed."""
    bookkeeping: bool = False
    """The rows are up to date, and a run would only bring the table's manifest in step."""
    strategy: Strategy | None = None
    """For a transform that had to be planned, the strategy that it would have, and the notes on it."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Built:
    content: Content
    computed: int
    reasons: tuple[str, ...] = ()
    months: tuple[str, ...] = ()
    """The months of a read connector that this job synced a change in."""


@dataclass(frozen=True)
class Delivery:
    """What a write connector's destination holds."""

    target: str
    """Where that is, for the user, with no secret in it."""
    rows: int
    slices: int
    """Files, or 1 for a database table."""
    computed: int
    """The files or tables that this call wrote."""
    changed: bool
    delivered_at: datetime
