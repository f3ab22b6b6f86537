"""What the runner hands to a connector or a transform, and what it gets back."""

from dataclasses import dataclass, field
from functools import cached_property

from nyc_flows.engines.engine import Engine, open_engine
from nyc_flows.model.manifest import Content
from nyc_flows.model.plan import RunOptions
from nyc_flows.spec.components import Table
from nyc_flows.spec.project import Project
from nyc_flows.store.staging import Staging
from nyc_flows.store.store import Store


@dataclass(frozen=True)
class Job:
    """One attempt to bring one table up to date."""

    project: Project
    table: Table
    store: Store
    previous: Content | None
    """What is committed, or None when there is nothing to build on."""
    options: RunOptions = field(default_factory=RunOptions)

    @cached_property
    def engine(self) -> Engine:
        return open_engine(self.table.engine)

    @property
    def staging(self) -> Staging:
        return Staging(self.store, self.table.ref)


@dataclass(frozen=True)
class Built:
    content: Content
    computed: int
    reasons: tuple[str, ...] = ()
    months: tuple[str, ...] = ()
    """The months of a read connector that this job synced a change in."""
