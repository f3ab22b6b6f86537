"""What flows and components are called in Dagster."""

import re
from collections.abc import Iterable

import dagster as dg

from nyc_flows.model.digest import digest
from nyc_flows.model.ref import Ref
from nyc_flows.spec.project import Project

FLOWS_TAG = "nyc_flows/flows"
"""On a run: the flows that it works on, with commas between them."""


def asset_key(ref: Ref) -> dg.AssetKey:
    return dg.AssetKey(list(ref))


def step_name(ref: Ref) -> str:
    return f"{_stem(ref.flow)}__{ref.name}"


def job_name(flow: str) -> str:
    """With a suffix, as every name here has, so that a flow may be called `input` or `type`, which Dagster reserves."""
    return f"{_stem(flow)}_job"


def sensor_name(flow: str) -> str:
    return f"{_stem(flow)}_sensor"


def schedule_name(ref: Ref) -> str:
    return f"{step_name(ref)}_schedule"


def run_tags(project: Project, refs: Iterable[Ref]) -> dict[str, str]:
    priorities = {ref: project.priorities[ref] for ref in refs}
    return {
        FLOWS_TAG: ",".join(sorted({ref.flow for ref in priorities})),
        "dagster/priority": str(max(priorities.values(), default=0)),
    }


def group_name(flow: str) -> str:
    """The flow's name, unless its mistake is that very name."""
    return re.sub(r"[^A-Za-z0-9_]", "_", flow)


def _stem(flow: str) -> str:
    """Free of double underscores, so that a.b__c and a__b.c are two steps."""
    plain = re.fullmatch(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*", flow)
    return flow if plain else f"{re.sub(r'[^A-Za-z0-9]', '', flow)}_{digest(flow)[:6]}"
