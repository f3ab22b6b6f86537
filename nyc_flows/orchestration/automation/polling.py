"""Decides which of a flow's connectors to look at now, and what to run.

A look that finds a change leaves a debt in Dagster's storage. Only a materialization or another look clears it, so
the change is not lost with a run that is killed, nor when a schedule's tick falls within a run.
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
from nyc_flows.runner.survey import survey
from nyc_flows.spec.components import Flow, Read, Write
from nyc_flows.spec.project import Project

Looked = Mapping[str, float]
"""By a connector's name, when its source or destination was last looked at."""

_DESTINATION_REFRESH = timedelta(hours=1)
# The time that a run has to appear after its tick, before the debt that it was meant to clear counts.
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Poll:
    due: list[Ref]
    summary: str


def to_look_at(instance: dg.DagsterInstance, project: Project, flow: Flow, looked: Looked, now: float) -> set[Ref]:
    connectors = [c for c in flow.components if isinstance(c, Read | Write) and c.ref not in project.held]
    stale = {c.ref for c in connectors if _refresh_is_due(c, now - looked.get(c.ref.name, 0))}
    return stale | _unpaid(instance, connectors, now)


def poll(instance: dg.DagsterInstance, project: Project, flow: str, look: set[Ref], now: float) -> Poll:
    refs = [ref for ref in project.components if ref.flow == flow]
    standings = survey(project, refs, look=lambda connector: connector.ref in look)
    # A connector that a run elsewhere is working on has not been looked at.
    changed = {ref for ref in look if standings[ref].due or standings[ref].state == "running"}
    owe(instance, changed, now)
    _settle(instance, look - changed)
    shown = shown_as_built(instance, refs)
    due = [ref for ref in refs if standings[ref].due or (ref not in shown and _may_show(project, standings[ref]))]
    counts = Counter(standing.state.replace("_", " ") for standing in standings.values())
    return Poll(due, f"Nothing to run: {', '.join(f'{count} {state}' for state, count in counts.items())}.")


def owe(instance: dg.DagsterInstance, refs: Iterable[Ref], now: float) -> None:
    _note(instance, refs, repr(now))


def _settle(instance: dg.DagsterInstance, refs: Iterable[Ref]) -> None:
    _note(instance, refs, "")


def _note(instance: dg.DagsterInstance, refs: Iterable[Ref], since: str) -> None:
    # One at a time: given keys of which some exist, Dagster drops the others.
    for ref in refs:
        instance.daemon_cursor_storage.set_cursor_values({_debt_key(ref): since})


def _unpaid(instance: dg.DagsterInstance, connectors: list[Read | Write], now: float) -> set[Ref]:
    whole = {c.ref: ALL if isinstance(c, Read) else None for c in connectors}
    stored = instance.daemon_cursor_storage.get_cursor_values({_debt_key(ref) for ref in whole})
    debts = {ref: float(since) for ref in whole if (since := stored.get(_debt_key(ref)))}
    paid = {ref for ref, since in debts.items() if built_since(instance, ref, whole[ref], since)}
    _settle(instance, paid)
    return {ref for ref, since in debts.items() if ref not in paid and now - since > _GRACE_SECONDS}


def _debt_key(ref: Ref) -> str:
    return f"nyc_flows/owed/{ref}"


def _refresh_is_due(connector: Read | Write, seconds: float) -> bool:
    refresh = connector.spec.refresh if isinstance(connector, Read) else _DESTINATION_REFRESH
    return isinstance(refresh, timedelta) and seconds >= refresh.total_seconds()


def _may_show(project: Project, standing: ComponentStatus) -> bool:
    """A component may be up to date and not look it, in a new instance or after a kill. A step that does nothing
    mends that, but a manual connector's step would read its source."""
    component = project.components[standing.ref]
    manual = isinstance(component, Read) and component.spec.refresh == "manual"
    return standing.state == "up_to_date" and not manual
