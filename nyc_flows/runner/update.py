"""The steps of a run: prepare and commit a table, deliver a write connector, publish a feed."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import CheckResult, Manifest
from nyc_flows.model.outcome import Outcome, outcome_of
from nyc_flows.model.plan import RunOptions
from nyc_flows.model.ref import Ref
from nyc_flows.runner.attempts import attempt
from nyc_flows.runner.contract import refuse_broken_columns, refuse_removed_feeds
from nyc_flows.runner.failures import record_success
from nyc_flows.runner.job import Job
from nyc_flows.runner.next_version import next_version
from nyc_flows.runner.sources import read_inputs, settings_digest
from nyc_flows.spec.components import Feed, Write
from nyc_flows.spec.project import Project
from nyc_flows.store import tables
from nyc_flows.store.leases import lease
from nyc_flows.store.notes import Handover, handover_note
from nyc_flows.store.store import Store
from nyc_flows.store.tables import Snapshot, read_snapshot


@dataclass(frozen=True)
class Candidate:
    """A table's next version: computed, checked, and not yet visible."""

    job: Job
    base: Snapshot
    outcome: Outcome
    held: ExitStack
    """The lease, which lasts until the commit so that `clean` leaves the new files alone."""

    @property
    def data_version(self) -> str | None:
        """What the table's data version will be, unless another run commits first. None when paused."""
        return self.outcome.manifest.data_version if self.outcome.manifest and self.outcome.state != "paused" else None

    @property
    def changed(self) -> bool:
        """Whether there is anything to commit. Call `commit` all the same, to end the lease."""
        return self.outcome.manifest is not self.base.manifest

    @property
    def checks(self) -> tuple[CheckResult, ...]:
        return self.outcome.manifest.checks if self.outcome.manifest and self.outcome.state != "paused" else ()


def prepare(project: Project, ref: Ref, options: RunOptions) -> Candidate:
    store = Store(project.store)
    return attempt(project, store, project.components[ref], lambda: _prepare(project, store, ref, options))


def commit(candidate: Candidate) -> Outcome:
    job, ready = candidate.job, [candidate]

    def step() -> Outcome:
        return _commit(ready.pop() if ready else _prepare(job.project, job.store, job.table.ref, job.options))

    return attempt(job.project, job.store, job.table, step)


def deliver(project: Project, ref: Ref, options: RunOptions) -> Outcome:
    from nyc_flows.write import delivery

    def step(store: Store, write: Write) -> Outcome:
        read: list[Manifest] = []

        def latest() -> Manifest:
            read.append(read_snapshot(store, project.table(ref).ref).require())
            return read[-1]

        done = delivery.deliver(project, write, store, latest, options)
        outcome = outcome_of(ref, read[-1], computed=done.computed, changed=done.changed, target=done.target)
        return replace(outcome, strategy=None, rejected=0, slices=done.slices)

    return _hand_over(project, ref, step)


def publish(project: Project, ref: Ref) -> Outcome:
    def step(store: Store, feed: Feed) -> Outcome:
        (manifest,) = read_inputs(project, store, feed).values()
        refuse_broken_columns(project, store, feed, manifest.content.columns)
        last = handover_note(store, ref).read()
        changed = last is None or last.settings != settings_digest(project, feed, [manifest])
        return replace(outcome_of(ref, manifest, changed=changed), strategy=None, rejected=0, slices=0)

    return _hand_over(project, ref, step)


def update_all(project: Project, refs: Iterable[Ref], options: RunOptions) -> dict[Ref, Outcome]:
    """Every step in turn, without Dagster. `refs` has inputs before their readers."""
    outcomes: dict[Ref, Outcome] = {}
    for ref in refs:
        component = project.components[ref]
        states = {outcomes[source].state for source in component.inputs.values() if source in outcomes}
        try:
            if states & {"error", "blocked"} and ref not in project.held:
                outcomes[ref] = Outcome(ref, "blocked")
            elif isinstance(component, Write):
                outcomes[ref] = deliver(project, ref, options)
            elif isinstance(component, Feed):
                outcomes[ref] = publish(project, ref)
            else:
                outcomes[ref] = commit(prepare(project, ref, options))
        except FlowsError as error:
            outcomes[ref] = Outcome(ref, "error", error=str(error))
    return outcomes


def _prepare(project: Project, store: Store, ref: Ref, options: RunOptions) -> Candidate:
    started = time.monotonic()
    with ExitStack() as held:
        if ref not in project.held:
            held.enter_context(lease(store, ref))
        # Taken before the inputs are read: a commit that goes through then never replaces one made from newer inputs.
        base = read_snapshot(store, ref)
        job = Job(project, project.table(ref), store, base.manifest.content if base.manifest else None, options)
        if ref in project.held:
            outcome = replace(outcome_of(ref, base.manifest), state="paused")
        else:
            refuse_removed_feeds(project, store, ref.flow)
            outcome = next_version(job, base.manifest)
        return Candidate(job, base, replace(outcome, seconds=time.monotonic() - started), held.pop_all())


def _commit(candidate: Candidate) -> Outcome:
    job, outcome, started = candidate.job, candidate.outcome, time.monotonic()
    with candidate.held:
        if outcome.manifest and candidate.changed:
            tables.commit(
                job.store, candidate.base, outcome.manifest.model_copy(update={"committed_at": datetime.now(UTC)})
            )
            job.staging.clear()
        if outcome.state != "paused":
            record_success(job.project, job.store, outcome.ref)
    return replace(outcome, seconds=outcome.seconds + time.monotonic() - started)


def _hand_over(project: Project, ref: Ref, step: Callable[..., Outcome]) -> Outcome:
    store, component, started = Store(project.store), project.components[ref], time.monotonic()
    if ref in project.held:
        return Outcome(ref, "paused")

    def noted_step() -> Outcome:
        with lease(store, ref):
            outcome = step(store, component)
            _note_handover(project, store, outcome)
            record_success(project, store, ref)
        return replace(outcome, seconds=time.monotonic() - started)

    return attempt(project, store, component, noted_step)


def _note_handover(project: Project, store: Store, outcome: Outcome) -> None:
    assert outcome.manifest
    note, content = handover_note(store, outcome.ref), outcome.manifest.content
    settings = settings_digest(project, project.components[outcome.ref], [outcome.manifest])
    if outcome.changed or (last := note.read()) is None or last.settings != settings:
        note.write(
            Handover(
                settings=settings,
                data_version=outcome.manifest.data_version,
                columns=content.columns,
                rows=content.rows,
                slices=outcome.slices,
                target=outcome.target,
                at=datetime.now(UTC),
            )
        )
