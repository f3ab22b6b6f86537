"""What a run would do to one component whose inputs are up to date. Writes nothing."""

from collections.abc import Mapping
from dataclasses import replace

from nyc_flows.model.manifest import Manifest
from nyc_flows.model.plan import Plan
from nyc_flows.read import sync
from nyc_flows.runner.job import Job
from nyc_flows.runner.sources import checks_digest, is_current, settings_digest, source_digest
from nyc_flows.spec.components import Feed, Read, Table, Transform, Write
from nyc_flows.spec.project import Project
from nyc_flows.store.notes import handover_note
from nyc_flows.store.store import Store


def pending_table(
    project: Project,
    store: Store,
    table: Table,
    manifest: Manifest | None,
    inputs: Mapping[str, Manifest],
    *,
    looked: bool,
) -> Plan:
    job = Job(project, table, store, manifest.content if manifest else None)
    source = source_digest(project, table)
    if isinstance(table, Read):
        pending = sync.pending(job) if looked else _pending_settings(job, source)
    elif job.previous and is_current(job.previous, source, inputs):
        pending = Plan()
    else:
        pending = _pending_slices(job, table, inputs)
    if manifest and manifest.checks_source != checks_digest(table):
        reasons = (*pending.reasons, "the checks changed")
        return replace(
            pending, reasons=reasons, to_compute=pending.to_compute if pending.reasons else 0, record_only=False
        )
    return pending


def _pending_slices(job: Job, transform: Transform, inputs: Mapping[str, Manifest]) -> Plan:
    from nyc_flows.steps.transform.step import plan_transform

    plan = plan_transform(job, transform, inputs)
    slicing = plan.program.slicing
    count = max(len(plan.wanted) - len(plan.kept), int(bool(slicing.combination and plan.reasons)))
    return Plan(plan.reasons, count, record_only=not plan.reasons, strategy=slicing.strategy, notes=slicing.notes)


def _pending_settings(job: Job, source: str) -> Plan:
    if job.previous is None:
        return Plan(("never built",))
    return Plan(("the settings changed",) if job.previous.source != source else ())


def pending_handover(
    project: Project, store: Store, component: Write | Feed, inputs: Mapping[str, Manifest], *, looked: bool
) -> Plan:
    last = handover_note(store, component.ref).read()
    noted = last is not None and last.settings == settings_digest(project, component, inputs.values())
    if looked and isinstance(component, Write):
        from nyc_flows.write import delivery

        pending = delivery.pending(project, component, *inputs.values())
        if pending.reasons or last:
            return replace(pending, goal="", record_only=not pending.reasons and not noted)
    if noted:
        return Plan()
    reason = f"{next(iter(inputs))} or the settings changed" if last else "never built"
    return Plan((reason,), 0 if isinstance(component, Feed) else None)
