"""What nyc_flows needs from Dagster and finds no public interface for.

This is the only module that reaches into Dagster, whose version is pinned. A test covers each function.
"""

from dataclasses import dataclass
from typing import Any

import dagster as dg
from dagster._core.definitions.assets.job.asset_job import IMPLICIT_ASSET_JOB_NAME
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

_UNFINISHED = [BulkActionStatus.REQUESTED, BulkActionStatus.CANCELING, BulkActionStatus.FAILING]


@dataclass(frozen=True)
class Backfill:
    """A backfill that may still start runs. It is either of some assets or of a job."""

    id: str
    asset_keys: frozenset[dg.AssetKey]
    job_name: str | None


def unfinished_backfills(instance: dg.DagsterInstance) -> list[Backfill]:
    """The backfills that Dagster's daemon is working on."""
    found = instance.get_backfills(filters=BulkActionsFilter(statuses=_UNFINISHED))
    return [Backfill(each.backfill_id, frozenset(each.asset_selection or ()), each.job_name) for each in found]


def clear_failed_attempt(instance: dg.DagsterInstance, key: dg.AssetKey) -> None:
    """Stops the UI from calling an asset "Failed", without claiming that it was materialized.

    The UI says that of every asset whose latest plan belongs to a failed run, even if the asset's step never started.
    This logs a later plan that belongs to no run.
    """
    event = dg.DagsterEvent(
        event_type_value=dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED.value,
        job_name="",
        event_specific_data=AssetMaterializationPlannedData(key),
    )
    instance.report_dagster_event(event, run_id="")


def ignore_other_locations(definitions: dg.Definitions) -> None:
    """Lets a code location answer for a selection that also has assets of other code locations.

    The UI's backfill dialog asks one location for the run config of the whole selection, and otherwise shows "Error
    loading base asset job". Runs are not affected, because a backfill starts separate ones for each location.
    """
    repository = definitions.get_repository_def()
    get_subset = repository.get_maybe_subset_job_def

    def get_own_subset(
        job_name: str, op_selection: Any = None, asset_selection: Any = None, asset_check_selection: Any = None
    ) -> dg.JobDefinition:
        if asset_selection and job_name == IMPLICIT_ASSET_JOB_NAME:
            own = frozenset(asset_selection) & repository.asset_graph.materializable_asset_keys
            asset_selection = own or asset_selection
        return get_subset(job_name, op_selection, asset_selection, asset_check_selection)

    repository.get_maybe_subset_job_def = get_own_subset  # type: ignore[method-assign]
