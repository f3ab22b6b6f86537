"""A read connector's partitions: the months in its flow's object keys, and `all`."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import dagster as dg
from sqlalchemy.exc import IntegrityError

from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.names import asset_key

ALL = "all"


def is_valid_key(key: str) -> bool:
    """Whether the key is `all` or a month. The UI's Add partition takes any text."""
    return bool(re.fullmatch(rf"{ALL}|[0-9]{{4}}-(0[1-9]|1[0-2])", key))


def invalid_key_message(key: str) -> str:
    """The error for a key that is neither `all` nor a month."""
    return f"'{key}' is not a partition. Write a month as YYYY-MM, such as 2016-06, or choose '{ALL}'."


class Months(dg.DynamicPartitionsDefinition):
    """The partitions `all` and YYYY-MM. Runs and sensors register the months as they meet them."""

    def has_partition_key(
        self, partition_key: str, current_time: datetime | None = None, dynamic_partitions_store: Any = None
    ) -> bool:
        """Accepts a key before it is registered. Otherwise a new instance could start no run."""
        return is_valid_key(partition_key)

    def validate_partition_key(self, partition_key: str, context: Any) -> None:
        """Says how to write a key, which Dagster's own error does not."""
        if not is_valid_key(partition_key):
            raise dg.DagsterUnknownPartitionError(invalid_key_message(partition_key))

    def get_partition_keys_in_range(self, partition_key_range: dg.PartitionKeyRange) -> Sequence[str]:
        """Lets a range end in an invalid key, so that one such key does not break every backfill of all partitions."""
        start, end = partition_key_range
        if start == end:
            return [start]
        keys = list(self.get_partition_keys())
        return keys[keys.index(start) : keys.index(end) + 1] if start in keys and end in keys else []


def flow_months(flow: str) -> Months:
    """The partitions that one flow's read connectors share."""
    return Months(name=f"{flow}_months")


def registered(instance: dg.DagsterInstance, partitions: Months) -> list[str]:
    """The valid keys of a partitions definition, in the order that the UI lists them."""
    return [key for key in instance.get_dynamic_partitions(str(partitions.name)) if is_valid_key(key)]


def register(instance: dg.DagsterInstance, partitions: Iterable[Months], keys: Iterable[str]) -> list[str]:
    """Adds `keys` to each of the partitions definitions, and gives those that were new to any of them."""
    wanted = list(dict.fromkeys(keys))
    new: set[str] = set()
    for name in {str(definition.name) for definition in partitions}:
        known = set(instance.get_dynamic_partitions(name))
        if missing := [key for key in wanted if key not in known]:
            new.update(missing)
            # Another run may register some of the keys at this moment. The next try then leaves those out.
            for _ in missing:
                with suppress(IntegrityError):
                    instance.add_dynamic_partitions(name, missing)
                    break
    return sorted(new)


def remove_invalid_keys(instance: dg.DagsterInstance, partitions: Months) -> list[str]:
    """Removes the keys that someone has added and that are not months, and gives them."""
    invalid = [key for key in instance.get_dynamic_partitions(str(partitions.name)) if not is_valid_key(key)]
    for key in invalid:
        instance.delete_dynamic_partition(str(partitions.name), key)
    return invalid


def partition_statuses(
    instance: dg.DagsterInstance, ref: Ref, partitions: Months, keys: Sequence[str]
) -> dict[str, dg.AssetPartitionStatus | None]:
    """How the UI shows each of a read connector's partitions. None is grey: it was never materialized."""
    found = instance.get_status_by_partition(asset_key(ref), keys, partitions) or {}
    return {key: found.get(key) for key in keys}


def requested_keys(context: dg.AssetExecutionContext) -> list[str]:
    """The partitions that a read connector's step was launched for."""
    if context.has_partition_key:
        return [context.partition_key]
    return list(context.partition_keys) if context.has_partition_key_range else []


def requested_months(context: dg.AssetExecutionContext, ref: Ref, partitions: Months) -> frozenset[str] | None:
    """The months that the run asks a read connector for. None is all of them."""
    keys = requested_keys(context)
    if not keys:
        choices = "`all`, a month, or a range in the order that the UI lists them"
        raise dg.Failure(f"The run has no partition for {ref}. Choose {choices}.", allow_retries=False)
    valid = [key for key in keys if is_valid_key(key)]
    if not valid:
        raise dg.Failure(invalid_key_message(keys[0]), allow_retries=False)
    if context.has_partition_key:
        register(context.instance, [partitions, flow_months(ref.flow)], [ALL, *valid])
    return None if ALL in valid else frozenset(valid)
