"""Decides which of a flow's connectors to look at now, and what to run.

When a look finds a change, the connector is marked as pending in Dagster's storage. Only a materialization or another
look clears the mark, so the change is not lost with a run that is killed, nor when a schedule's tick falls in a run.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

import dagster as dg

from nyc_flows.model.outcome import ComponentStatus
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.definitions.partitions import ALL
from nyc_flows.orchestration.history import built_since, shown_as_built
from nyc_flows.runner.status import component_statuses
from nyc_flows.spec.components import Connector, Flow, Read, Write
from nyc_flows.spec.project import Project

Looked = Mapping[str, float]
"""By a connector's name, when its source or destination was last looked at."""

_DESTINATION_REFRESH = timedelta(hours=1)
# The time that a run has to appear after its tick, before its connector is looked at again.
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Poll:
    """What one look at a flow found: the components to run, and a line to show if there are none."""

    due: list[Ref]
    summary: str


def to_look_at(instance: dg.DagsterInstance, project: Project, flow: Flow, looked: Looked, now: float) -> set[Ref]:
    """The connectors whose refresh interval has passed, and those with a change that no run has synced."""
    declared: list[Connector] = [*flow.of_kind(Read), *flow.of_kind(Write)]
    connectors = [connector for connector in declared if connector.ref not in project.held]
    stale = {c.ref for c in connectors if _refresh_is_due(c, now - looked.get(c.ref.name, 0))}
    return stale | _still_pending(instance, connectors, now)


def poll(instance: dg.DagsterInstance, project: Project, flow: str, look: set[Ref], now: float) -> Poll:
    """Plans the flow, visiting the sources and destinations of the connectors in `look`."""
    refs = [ref for ref in project.components if ref.flow == flow]
    statuses = component_statuses(project, refs, visit=lambda connector: connector.ref in look)
    # A connector that a run elsewhere is working on has not been looked at.
    changed = {ref for ref in look if statuses[ref].due or statuses[ref].state == "running"}
    mark_pending(instance, changed, now)
    _clear_pending(instance, look - changed)
    shown = shown_as_built(instance, refs)
    due = [
        ref
        for ref in refs
        if statuses[ref].due or (ref not in shown and _can_be_shown_as_built(project, statuses[ref]))
    ]
    counts = Counter(status.state.replace("_", " ") for status in statuses.values())
    return Poll(due, f"Nothing to run: {', '.join(f'{count} {state}' for state, count in counts.items())}.")


def mark_pending(instance: dg.DagsterInstance, refs: Iterable[Ref], now: float) -> None:
    """Notes that these connectors have a change to sync, which a run that starts after `now` clears."""
    _set_marks(instance, refs, repr(now))


def _clear_pending(instance: dg.DagsterInstance, refs: Iterable[Ref]) -> None:
    _set_marks(instance, refs, "")


def _set_marks(instance: dg.DagsterInstance, refs: Iterable[Ref], since: str) -> None:
    # One at a time: given keys of which some exist, Dagster drops the others.
    for ref in refs:
        instance.daemon_cursor_storage.set_cursor_values({_mark_key(ref): since})


def _still_pending(instance: dg.DagsterInstance, connectors: list[Connector], now: float) -> set[Ref]:
    whole = {c.ref: ALL if c.kind == "read" else None for c in connectors}
    stored = instance.daemon_cursor_storage.get_cursor_values({_mark_key(ref) for ref in whole})
    marks = {ref: float(since) for ref in whole if (since := stored.get(_mark_key(ref)))}
    built = {ref for ref, since in marks.items() if built_since(instance, ref, whole[ref], since)}
    _clear_pending(instance, built)
    return {ref for ref, since in marks.items() if ref not in built and now - since > _GRACE_SECONDS}


def _mark_key(ref: Ref) -> str:
    return f"nyc_flows/owed/{ref}"


def _refresh_is_due(connector: Connector, seconds: float) -> bool:
    refresh = connector.spec.refresh if isinstance(connector, Read) else _DESTINATION_REFRESH
    return isinstance(refresh, timedelta) and seconds >= refresh.total_seconds()


def _can_be_shown_as_built(project: Project, status: ComponentStatus) -> bool:
    """Whether a step that computes nothing may be run, only to turn the asset green in a new instance or after a kill.

    The step of a connector with `refresh: manual` would read its source, which nobody asked for.
    """
    read = project.reads.get(status.ref)
    return status.state == "up_to_date" and not (read and read.spec.refresh == "manual")
