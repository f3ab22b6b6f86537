"""The store and the write connectors as IO managers."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from nyc_flows.model.manifest import Manifest
from nyc_flows.model.outcome import Outcome
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.definitions.partitions import ALL, month_events
from nyc_flows.orchestration.definitions.run_resource import RUN, RunState
from nyc_flows.orchestration.ui.metadata import describe
from nyc_flows.runner.update import StagedTable, commit_table, hand_over
from nyc_flows.spec.components import Write
from nyc_flows.spec.project import Project
from nyc_flows.store.store import Store
from nyc_flows.store.tables import read_snapshot

STORE = "store"


@dataclass(frozen=True)
class StoredTable:
    """A table, or the one that a feed publishes. Nothing is read until it is asked for, and never the rows."""

    project: Project
    ref: Ref

    @cached_property
    def manifest(self) -> Manifest | None:
        """The table's newest version, or None if it has not been built."""
        return read_snapshot(Store(self.project.store), self.project.table(self.ref).ref).manifest


@dataclass(frozen=True)
class StoreIOManager(dg.IOManager):
    """Commits a staged table as an asset's output, and gives readers a handle on the committed one."""

    run: RunState
    instance: dg.DagsterInstance

    def load_input(self, context: dg.InputContext) -> StoredTable:
        return StoredTable(self.run.project, Ref(*context.asset_key.path))

    def handle_output(self, context: dg.OutputContext, obj: StagedTable) -> None:
        outcome = self.run.attempt(Ref(*context.asset_key.path), lambda: commit_table(obj))
        if context.has_asset_partitions and ALL in (asked := context.asset_partition_keys):
            for event in month_events(self.instance, self.run.project, outcome, asked):
                context.log_event(event)
        context.add_output_metadata(describe(self.run.project, outcome))
        self.run.report(outcome.ref, outcome)


@dataclass(frozen=True)
class DeliveryIOManager(dg.IOManager):
    """Delivers a write connector's table when its asset gives it as an output."""

    run: RunState

    def load_input(self, context: dg.InputContext) -> None:
        raise dg.Failure(f"{context.asset_key.to_user_string()} is a write connector. Read its input instead.")

    def handle_output(self, context: dg.OutputContext, obj: StoredTable) -> None:
        ref, project = Ref(*context.asset_key.path), self.run.project
        outcome = self.run.attempt(ref, lambda: hand_over(project, ref, self.run.options))
        context.add_output_metadata({**describe(project, outcome), **self.destination(outcome)})
        self.run.report(ref, outcome)

    @abstractmethod
    def destination(self, outcome: Outcome) -> dict[str, str | int | None]:
        """The metadata that says where the table went."""


class FilesIOManager(DeliveryIOManager):
    """Mirrors a table as files in a bucket or a folder."""

    def destination(self, outcome: Outcome) -> dict[str, str | int | None]:
        return {"dagster/uri": outcome.target, "files": outcome.slices}


class DatabaseIOManager(DeliveryIOManager):
    """Mirrors a table in a database."""

    def destination(self, outcome: Outcome) -> dict[str, str | int | None]:
        return {"dagster/table_name": outcome.target}


def delivery_key(write: Write) -> str:
    """The resource key of the IO manager that delivers `write`."""
    return "database" if write.spec.table else "files"


@dg.io_manager(required_resource_keys={RUN}, description="Loads a lazy snapshot, and commits staged slices.")
def _store(context: dg.InitResourceContext) -> StoreIOManager:
    assert context.instance
    return StoreIOManager(getattr(context.resources, RUN), context.instance)


@dg.io_manager(required_resource_keys={RUN}, description=FilesIOManager.__doc__)
def _files(context: dg.InitResourceContext) -> FilesIOManager:
    return FilesIOManager(getattr(context.resources, RUN))


@dg.io_manager(required_resource_keys={RUN}, description=DatabaseIOManager.__doc__)
def _database(context: dg.InitResourceContext) -> DatabaseIOManager:
    return DatabaseIOManager(getattr(context.resources, RUN))


def resources(run: dg.ResourceDefinition) -> dict[str, dg.ResourceDefinition]:
    """The resources that the assets need, by key, given the one that holds the run's state."""
    return {RUN: run, STORE: _store, "files": _files, "database": _database}
