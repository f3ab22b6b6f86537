"""A read connector's partitions: the months in its flow's object keys, and `all`."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import dagster as dg
from sqlalchemy.exc import IntegrityError

from nyc_flows.model.outcome import Outcome
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.history import VERSION_TAG, shown_as_built, shown_version
from nyc_flows.orchestration.names import asset_key
from nyc_flows.spec.components import Read
from nyc_flows.spec.project import Project
from nyc_flows.store.store import Store
from nyc_flows.store.tables import read_snapshot

ALL = "all"


class Months(dg.DynamicPartitionsDefinition):
    """The partitions `all` and YYYY-MM. Runs register the months as they meet them."""

    def has_partition_key(
        self, partition_key: str, current_time: datetime | None = None, dynamic_partitions_store: Any = None
    ) -> bool:
        """Accepts a key before it is registered. Otherwise a new instance could start no run."""
        return bool(re.fullmatch(rf"{ALL}|[0-9]{{4}}-(0[1-9]|1[0-2])", partition_key))


EVERY_FLOW = Months(name="months")
"""For definitions that hold several flows in one job: Dagster cannot run two partitions definitions together."""


def flow_months(flow: str) -> Months:
    """The partitions that one flow's read connectors share."""
    return Months(name=f"{flow}_months")


def register(instance: dg.DagsterInstance, partitions: Iterable[Months], keys: Iterable[str]) -> list[str]:
    """Adds `keys` to each of the partitions definitions, and gives those that were new to any of them."""
    wanted = list(keys)
    new: set[str] = set()
    for name in {str(definition.name) for definition in partitions}:
        known = set(instance.get_dynamic_partitions(name))
        for key in [key for key in wanted if key not in known]:
            # Another run may register the same key at this moment.
            with suppress(IntegrityError):
                instance.add_dynamic_partitions(name, [key])
            new.add(key)
    return sorted(new)


def requested_months(context: dg.AssetExecutionContext, ref: Ref, partitions: Months) -> frozenset[str] | None:
    """The months that the run asks a read connector for. None is all of them."""
    if context.has_partition_key:
        register(context.instance, [partitions, flow_months(ref.flow)], dict.fromkeys([ALL, context.partition_key]))
        keys = [context.partition_key]
    else:
        keys = list(context.partition_keys) if context.has_partition_key_range else []
    if not keys:
        choices = "`all`, a month, or a range in the order that the UI lists them"
        raise dg.Failure(f"The run has no partition for {ref}. Choose {choices}.", allow_retries=False)
    return None if ALL in keys else frozenset(keys)


def month_events(
    instance: dg.DagsterInstance, project: Project, outcome: Outcome, asked: Collection[str]
) -> Iterator[dg.AssetMaterialization]:
    """After a sync of `all`, an event for each month that it changed or that is not yet green.

    Dagster logs those that were `asked` for itself.
    """
    assert outcome.manifest
    ref, partitions, present = outcome.ref, flow_months(outcome.ref.flow), outcome.manifest.content.months
    others = [read.ref for read in project.flows[ref.flow].of_kind(Read) if read.ref != ref]
    new = register(instance, [partitions], [ALL, *sorted(present)])
    _forget(instance, project, partitions, set(outcome.months) - {*present, *asked}, others)
    if months := [key for key in instance.get_dynamic_partitions(str(partitions.name)) if key not in asked]:
        status = instance.get_status_by_partition(asset_key(ref), months, partitions) or {}
        tags = {"dagster/data_version": outcome.manifest.data_version}
        for month in months:
            if month in outcome.months or status.get(month) != dg.AssetPartitionStatus.MATERIALIZED:
                note = "Synced" if month in present else "No object of this month"
                yield dg.AssetMaterialization(asset_key(ref), note, partition=month, tags=tags)
    if new:
        yield from _extend(instance, [other for other in others if other not in project.held], new)


def _extend(instance: dg.DagsterInstance, reads: list[Ref], months: list[str]) -> Iterator[dg.AssetMaterialization]:
    """Events that keep the flow's other connectors green in a month that is new, where they have nothing to do.

    These events carry no data version, or Dagster would take the connectors' readers for unsynced.
    """
    for last in shown_as_built(instance, reads).values():
        if version := shown_version(last):
            for month in months:
                metadata = last.metadata if month == months[-1] else None
                note = "No object of this month at the last sync"
                yield dg.AssetMaterialization(last.asset_key, note, metadata, month, {VERSION_TAG: version})


def _forget(
    instance: dg.DagsterInstance, project: Project, partitions: Months, gone: set[str], rest: list[Ref]
) -> None:
    """Removes the partitions of the months in `gone`, unless one of the `rest` of the connectors still has them."""
    for other in rest if gone else ():
        if manifest := read_snapshot(Store(project.store), other).manifest:
            gone = gone - set(manifest.content.months)
    for month in gone:
        instance.delete_dynamic_partition(str(partitions.name), month)
