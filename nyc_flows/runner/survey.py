"""How each component stands, and what a run would do. Writes nothing."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from nyc_flows.model.manifest import Manifest
from nyc_flows.model.outcome import ComponentStatus, outcome_of
from nyc_flows.model.ref import Ref
from nyc_flows.runner.attempts import explain
from nyc_flows.runner.contract import refuse_removed_feeds
from nyc_flows.runner.failures import retry_at
from nyc_flows.runner.pending import pending_handover, pending_table
from nyc_flows.runner.sources import read_inputs, settings_digest, source_digest
from nyc_flows.spec.components import Component, Feed, Read, Transform, Write
from nyc_flows.spec.project import Project
from nyc_flows.store.leases import is_running
from nyc_flows.store.notes import Failure, failure_note, handover_note
from nyc_flows.store.store import Store
from nyc_flows.store.tables import read_snapshot

Look = Callable[[Read | Write], bool]


def survey(project: Project, refs: Iterable[Ref], *, look: Look) -> dict[Ref, ComponentStatus]:
    """`refs` has inputs first; any other input counts as it is stored. `look` picks the connectors to consult."""
    store = Store(project.store)
    standings: dict[Ref, ComponentStatus] = {}
    for ref in refs:
        component = project.components[ref]
        inputs = [standings[source] for source in dict.fromkeys(component.inputs.values()) if source in standings]
        standings[ref] = _standing(project, store, component, inputs, look)
    return standings


def _standing(
    project: Project, store: Store, component: Component, inputs: list[ComponentStatus], look: Look
) -> ComponentStatus:
    ref = component.ref
    manifest = read_snapshot(store, ref).manifest if isinstance(component, Read | Transform) else None
    stored = _as_stored(store, component, manifest)
    if cause := project.held.get(ref):
        return replace(stored, state="paused", reasons=("paused" if cause == ref else f"{cause} is paused",))
    if broken := [source.flow for source in component.inputs.values() if source.flow in project.broken]:
        return replace(stored, state="blocked", reasons=(f"the flow {broken[0]} has a mistake",))
    if is_running(store, ref):
        return replace(stored, state="running", to_compute=None)
    if unbuilt := [source for source in component.inputs.values() if not _is_built(project, store, source, inputs)]:
        return replace(stored, state="out_of_date", reasons=(f"waits for {unbuilt[0]}",), to_compute=None)
    if unsettled := [source for source in inputs if source.state != "up_to_date"]:
        return _waiting(project, component, stored, manifest, unsettled)
    return _judged(project, store, component, stored, manifest, look)


def _as_stored(store: Store, component: Component, manifest: Manifest | None) -> ComponentStatus:
    ref = component.ref
    if manifest:
        was = outcome_of(ref, manifest)
        figures = (was.strategy, was.rows, was.slices, was.rejected, manifest.changed_at, manifest.data_version)
        return ComponentStatus(ref, "up_to_date", *figures, notes=manifest.content.notes)
    if isinstance(component, Write | Feed) and (last := handover_note(store, ref).read()):
        return ComponentStatus(
            ref, "up_to_date", None, last.rows, last.slices, 0, last.at, last.data_version, last.target
        )
    return ComponentStatus(ref, "up_to_date")


def _is_built(project: Project, store: Store, source: Ref, surveyed: list[ComponentStatus]) -> bool:
    if any(standing.ref == source for standing in surveyed):
        return True
    return read_snapshot(store, project.table(source).ref).manifest is not None


def _waiting(
    project: Project,
    component: Component,
    stored: ComponentStatus,
    manifest: Manifest | None,
    unsettled: list[ComponentStatus],
) -> ComponentStatus:
    # It can join the run that its inputs are due for, which another flow's inputs do not share.
    due = all(source.due and source.ref.flow == stored.ref.flow for source in unsettled)
    if failed := [source for source in unsettled if source.state in ("error", "blocked")]:
        reasons = tuple(f"{s.ref} failed" if s.state == "error" else s.reasons[0] for s in failed)
        return replace(stored, state="blocked", reasons=tuple(dict.fromkeys(reasons)), to_compute=None, due=due)
    reasons = tuple(reason for source in unsettled for reason in _expected_of(source))
    if stored.changed_at is None:
        reasons = ("never built",)
    elif manifest and manifest.content.source != source_digest(project, component):
        reasons = ("the code was edited", *reasons)
    return replace(stored, state="out_of_date", reasons=reasons, to_compute=None, due=due)


def _expected_of(source: ComponentStatus) -> list[str]:
    return [f"{month} changed in {source.ref.name}" for month in source.months] or [f"{source.ref} may change"]


def _judged(
    project: Project, store: Store, component: Component, stored: ComponentStatus, manifest: Manifest | None, look: Look
) -> ComponentStatus:
    failure = failure_note(store, component.ref).read()
    looked = isinstance(component, Read | Write) and look(component)
    settings = ""
    try:
        inputs = read_inputs(project, store, component)
        settings = settings_digest(project, component, inputs.values())
        refuse_removed_feeds(project, store, component.ref.flow)
        if failure and failure.settings == settings and not (looked and isinstance(component, Read)):
            return _failed(stored, failure.message, failure, settings)
        if isinstance(component, Write | Feed):
            pending = pending_handover(project, store, component, inputs, looked=looked)
        else:
            pending = pending_table(project, store, component, manifest, inputs, looked=looked)
    except Exception as error:
        return _failed(stored, str(explain(project, component, error)), failure, settings)
    if pending.strategy:
        stored = replace(stored, strategy=pending.strategy, notes=pending.notes)
    if failure and pending.reasons and (failure.settings, failure.cause) == (settings, pending.goal):
        return _failed(replace(stored, reasons=pending.reasons), failure.message, failure, settings)
    if not pending.reasons or pending.record_only:
        return replace(stored, due=pending.record_only or failure is not None)
    return replace(
        stored,
        state="out_of_date",
        reasons=pending.reasons,
        months=pending.months,
        to_compute=pending.to_compute,
        due=True,
    )


def _failed(stored: ComponentStatus, message: str, failure: Failure | None, settings: str) -> ComponentStatus:
    due = failure is None or failure.settings != settings or datetime.now(UTC) >= retry_at(failure)
    return replace(stored, state="error", error=message, to_compute=None, due=due)
