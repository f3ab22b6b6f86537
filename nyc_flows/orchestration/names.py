"""What flows and components are called in Dagster."""

import re
from collections.abc import Iterable

import dagster as dg

from nyc_flows.model.digest import digest
from nyc_flows.model.ref import Ref
from nyc_flows.spec.components import Component, Read
from nyc_flows.spec.project import Project

FLOWS_TAG = "nyc_flows/flows"
"""On a run: the flows that it works on, with commas between them."""


def asset_key(ref: Ref) -> dg.AssetKey:
    """A component's asset key: flow/name."""
    return dg.AssetKey(list(ref))


def after_keys(component: Component) -> list[dg.AssetKey]:
    """The keys of the user's own assets that a read connector comes after. Other components have none."""
    written = component.spec.after if isinstance(component, Read) else ()
    return [dg.AssetKey.from_user_string(key) for key in dict.fromkeys(written)]


def flows_of(run: dg.DagsterRun) -> set[str]:
    """The flows that a run works on, whoever started it. The user's own assets may add names that are no flow's."""
    tagged = filter(None, run.tags.get(FLOWS_TAG, "").split(","))
    return {*tagged, *(key.path[0] for key in run.asset_selection or ())}


def step_name(ref: Ref) -> str:
    """The name of the op that materializes a component."""
    return f"{_stem(ref.flow)}__{ref.name}"


def job_name(flow: str) -> str:
    """The name of a flow's job. The suffix lets a flow be called `input` or `type`, which Dagster reserves."""
    return f"{_stem(flow)}_job"


def sensor_name(flow: str) -> str:
    """The name of a flow's sensor."""
    return f"{_stem(flow)}_sensor"


def schedule_name(ref: Ref) -> str:
    """The name of a read connector's schedule."""
    return f"{step_name(ref)}_schedule"


def run_tags(project: Project, refs: Iterable[Ref]) -> dict[str, str]:
    """The tags of a run of `refs`: its flows, by which sensors see that it is at work, and its priority."""
    priorities = {ref: project.priorities[ref] for ref in refs}
    return {
        FLOWS_TAG: ",".join(sorted({ref.flow for ref in priorities})),
        "dagster/priority": str(max(priorities.values(), default=0)),
    }


def hidden_tag(purpose: str, name: str) -> str:
    """The key of a run tag that the UI does not show. A flow's or component's own name may be too long for one."""
    return f".dagster/nyc_flows_{purpose}_{digest(name)[:12]}"


def group_name(flow: str) -> str:
    """The name of a flow's asset group. A flow that is broken by an invalid name still needs a valid one."""
    return re.sub(r"[^A-Za-z0-9_]", "_", flow)


def _stem(flow: str) -> str:
    """The flow's name without double underscores, so that a.b__c and a__b.c get different step names."""
    plain = re.fullmatch(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*", flow)
    return flow if plain else f"{re.sub(r'[^A-Za-z0-9]', '', flow)}_{digest(flow)[:6]}"
