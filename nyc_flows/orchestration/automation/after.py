"""Follows the user's own assets that a read connector names in `after`."""

from collections.abc import Collection
from dataclasses import dataclass

import dagster as dg

from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.history import AssetHistory, key_histories
from nyc_flows.orchestration.names import after_keys
from nyc_flows.spec.components import Flow, Read


@dataclass(frozen=True)
class UpstreamAssets:
    """The state of those assets, for each read connector that has any."""

    materialized_at: dict[Ref, float]
    """When one of them was last materialized."""
    awaited: dict[Ref, str]
    """The key of one that is yet to fill the source, so that the connector must not read it now."""


def upstream_assets(instance: dg.DagsterInstance, flow: Flow, defined_here: Collection[dg.AssetKey]) -> UpstreamAssets:
    """Looks the assets up. Only those `defined_here` are sure to get a first materialization, and are awaited."""
    keys = {read.ref: after_keys(read) for read in flow.of_kind(Read) if read.spec.after}
    known = key_histories(instance, {key for found in keys.values() for key in found})
    unready = {
        key
        for key, history in known.items()
        if _is_in_progress(instance, history) or (key in defined_here and history.materialization is None)
    }
    return UpstreamAssets(
        materialized_at={ref: max(known[key].materialized_at for key in found) for ref, found in keys.items()},
        awaited={ref: key.to_user_string() for ref, found in keys.items() for key in found if key in unready},
    )


def _is_in_progress(instance: dg.DagsterInstance, history: AssetHistory) -> bool:
    run = instance.get_run_by_id(history.last_run_id) if history.last_run_id and not history.is_built else None
    return run is not None and not run.is_finished
