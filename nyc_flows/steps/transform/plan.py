"""Decides which of a transform's slices to keep and which to compute. It reads and writes nothing."""

from dataclasses import dataclass

from nyc_flows.model.manifest import Slice
from nyc_flows.model.plan import Plan
from nyc_flows.planner.changes import reached_slices
from nyc_flows.planner.slicing import SliceInputs, wanted_slices
from nyc_flows.steps.transform.observe import TransformObservation


@dataclass(frozen=True)
class TransformWork:
    """The slices that a transform's table should have."""

    observation: TransformObservation
    wanted: dict[str, SliceInputs]
    """By key and in order, each slice with the rows that it reads."""
    kept: dict[str, Slice]
    """The wanted slices that are stored already."""


def plan_transform(observation: TransformObservation) -> Plan[TransformWork]:
    """A plan with no reasons still has work: the manifest must note the code and the inputs that it now stands for."""
    slicing, base = observation.program.slicing, observation.base
    wanted = wanted_slices(slicing, observation.inputs)
    kept: dict[str, Slice] = {}
    reasons = observation.rebuild_reasons
    if base:
        reached = reached_slices(slicing, base.inputs, observation.inputs, observation.changes)
        stored = base.partials if slicing.combination else base.slices
        kept = {part.key: part for part in stored if part.key in wanted and part.key not in reached.stale}
        reasons = reached.reasons
        if not observation.keeps_order:
            for key in kept.keys() & observation.maybe_reordered:
                kept[key] = kept[key].model_copy(update={"reordered": True})
        elif any(part.reordered for part in kept.values()):
            kept = {key: part for key, part in kept.items() if not part.reordered}
            reasons = (*reasons, "a pandas function now depends on the order of its rows")
    merges = 1 if slicing.combination and reasons else 0
    return Plan(
        reasons,
        to_compute=max(len(wanted) - len(kept), merges),
        record_only=not reasons,
        strategy=slicing.strategy,
        notes=slicing.notes,
        work=TransformWork(observation, wanted, kept),
    )
