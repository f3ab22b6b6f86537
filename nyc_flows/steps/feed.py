"""The step of a feed. A feed is no copy of its table, so publishing only checks its contract and notes the version."""

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Manifest
from nyc_flows.model.notes import Handover
from nyc_flows.model.plan import Plan
from nyc_flows.spec.components import Feed
from nyc_flows.steps.contract import refuse_broken_columns
from nyc_flows.steps.step import NO_EFFECT_ON_ROWS, HandedOver, HandoverStep
from nyc_flows.store.notes import handover_note


class FeedStep(HandoverStep[Feed, Handover | None, Manifest]):
    """It observes the note of what was last published, and its work is the version of the table to publish."""

    def source_digest(self) -> str:
        return digest(self.component.spec.model_dump(mode="json", exclude=NO_EFFECT_ON_ROWS))

    def observe(self) -> Handover | None:
        return handover_note(self.context.store, self.ref).read()

    def plan(self, observation: Handover | None) -> Plan[Manifest]:
        reasons = self.why_outdated(observation)
        return Plan(reasons, work=self.input if reasons else None)

    def execute(self, plan: Plan[Manifest]) -> HandedOver:
        refuse_broken_columns(self.context.project, self.context.store, self.component, self.input.content.columns)
        return HandedOver(self.input, changed=True)
