"""What Dagster's event log shows of each component."""

from collections.abc import Iterable

import dagster as dg

from nyc_flows.orchestration.names import asset_key
from nyc_flows.spec.components import Ref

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
    return (materialization.tags or {}).get(VERSION_TAG)


def built_since(instance: dg.DagsterInstance, ref: Ref, moment: float) -> bool:
    """Whether a run that began after `moment` brought the whole component up to date."""
    found = instance.fetch_materializations(dg.AssetRecordsFilter(asset_key(ref), after_timestamp=moment), limit=1)
    for record in found.records:
        run = instance.get_run_record_by_id(record.run_id)
        if run and record.asset_materialization and shown_version(record.asset_materialization):
            return (run.start_time or 0) > moment
    return False
