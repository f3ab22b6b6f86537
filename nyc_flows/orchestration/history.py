"""What Dagster's event log shows of each component."""

from collections.abc import Iterable

import dagster as dg

from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.names import asset_key

VERSION_TAG = "nyc_flows/data_version"
"""On a materialization that brought the whole component up to date, as one of a single month does not."""


def shown_as_built(instance: dg.DagsterInstance, refs: Iterable[Ref]) -> dict[Ref, dg.AssetMaterialization]:
    """The last materialization of each component whose last step succeeded."""
    shown = {}
    for record in instance.get_asset_records([asset_key(ref) for ref in refs]):
        entry = record.asset_entry
        last = entry.last_materialization
        if last and last.asset_materialization and last.run_id == entry.last_run_id:
            shown[Ref(*entry.asset_key.path)] = last.asset_materialization
    return shown


def shown_version(materialization: dg.AssetMaterialization) -> str | None:
    """The data version that a materialization brought the whole component to, if it did."""
    return (materialization.tags or {}).get(VERSION_TAG)


def built_since(instance: dg.DagsterInstance, ref: Ref, partition: str | None, moment: float) -> bool:
    """Whether a run that began after `moment` materialized the component."""
    wanted = dg.AssetRecordsFilter(asset_key(ref), [partition] if partition else None, after_timestamp=moment)
    records = instance.fetch_materializations(wanted, limit=1).records
    run = instance.get_run_record_by_id(records[0].run_id) if records else None
    return bool(run and run.start_time and run.start_time > moment)
