"""The step of a write connector: it makes files or a database table mirror its input."""

from dataclasses import dataclass
from typing import Any

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Manifest
from nyc_flows.model.notes import Handover
from nyc_flows.model.plan import Plan
from nyc_flows.spec.components import Write
from nyc_flows.spec.targets import target_of
from nyc_flows.steps.step import NO_EFFECT_ON_ROWS, HandedOver, HandoverStep
from nyc_flows.store.identity import settle_identity
from nyc_flows.store.notes import handover_note
from nyc_flows.store.tables import read_snapshot


@dataclass(frozen=True)
class WriteObservation:
    """What the store and the target say about the last delivery."""

    last: Handover | None
    at_target: Plan[Any] | None
    """What the target lacks or has too much. None if it was not visited."""


class WriteStep(HandoverStep[Write, WriteObservation, Manifest]):
    """Its work is the version of the table to deliver."""

    def source_digest(self) -> str:
        spec = self.component.spec
        target = target_of(spec, self.context.project.connection(spec.connection))
        return digest(spec.model_dump(mode="json", exclude=NO_EFFECT_ON_ROWS), repr(target))

    def before_run(self) -> None:
        # A copy of a store must learn that it is one even if its run is then refused. Otherwise it would pass for the
        # moved store while the original is deleted to be rebuilt.
        settle_identity(self.context.store)

    def observe(self) -> WriteObservation:
        last = handover_note(self.context.store, self.ref).read()
        if not self.context.visits:
            return WriteObservation(last, None)
        from nyc_flows.write import delivery

        at_target = delivery.pending(self.context.project, self.component, self.input, self.context.options)
        return WriteObservation(last, at_target)

    def plan(self, observation: WriteObservation) -> Plan[Manifest]:
        outdated, at_target = self.why_outdated(observation.last), observation.at_target
        if self.context.options.full:
            return Plan(("a full rebuild was asked for",), None, work=self.input)
        if at_target and at_target.reasons:
            return Plan(at_target.reasons, at_target.to_compute, work=self.input)
        if at_target and observation.last and (outdated or at_target.record_only):
            return Plan(record_only=True, work=self.input)
        return Plan(outdated, None, work=self.input) if outdated else Plan()

    def execute(self, plan: Plan[Manifest]) -> HandedOver:
        """Delivers the table's newest version, which a racing run may have made newer than the plan's."""
        from nyc_flows.write import delivery

        project, store = self.context.project, self.context.store
        versions_read: list[Manifest] = []

        def newest() -> Manifest:
            versions_read.append(read_snapshot(store, project.table(self.ref).ref).require())
            return versions_read[-1]

        done = delivery.deliver(project, self.component, store, newest, self.context.options)
        return HandedOver(versions_read[-1], done.changed, done.target, done.slices, done.computed)
