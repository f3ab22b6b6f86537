"""Definitions for a code location: assets, and for each flow a job, a sensor and schedules."""

from collections.abc import Callable, Collection

import dagster as dg

from nyc_flows.orchestration.automation.sensors import FlowJob, broken_flow_sensor, flow_sensor, refresh_schedule
from nyc_flows.orchestration.definitions.assets import broken_flow_asset, component_assets
from nyc_flows.orchestration.definitions.io_managers import resources
from nyc_flows.orchestration.definitions.partitions import EVERY_FLOW, Months, flow_months
from nyc_flows.orchestration.definitions.run_resource import project_resource
from nyc_flows.orchestration.names import asset_key, job_name, run_tags
from nyc_flows.spec.components import Flow, Read
from nyc_flows.spec.project import Project
from nyc_flows.spec.refresh import Cron

SERVICE_PREFIX = "service_"


def service_definitions(project: Project, services: Collection[str]) -> dg.Definitions:
    """The code location of some services, in which each flow has its own partitions."""
    return _definitions(project, services, flow_months)


def merged_definitions(project: Project) -> dg.Definitions:
    """Every service, with one partitions definition, so that one run can take any selection."""
    return _definitions(project, project.services, lambda flow: EVERY_FLOW)


def _definitions(project: Project, services: Collection[str], months: Callable[[str], Months]) -> dg.Definitions:
    flows = [flow for flow in project.flows.values() if flow.service in services and flow.components]
    broken = [flow for flow in project.broken.values() if flow.service in services]
    refs = [component.ref for flow in flows for component in flow.components]
    jobs = {flow.name: _job(project, flow) for flow in flows}
    return dg.Definitions(
        assets=[*component_assets(project, refs, months), *(broken_flow_asset(f, months(f.name)) for f in broken)],
        jobs=jobs.values(),
        sensors=[
            *(flow_sensor(project, flow, jobs[flow.name], months(flow.name)) for flow in flows),
            *(broken_flow_sensor(flow) for flow in broken),
        ],
        schedules=[
            refresh_schedule(project, read, read.spec.refresh, jobs[flow.name])
            for flow in flows
            for read in flow.of_kind(Read)
            if isinstance(read.spec.refresh, Cron)
        ],
        resources=resources(project_resource(project)),
        # A step's work is spread over cores by its engine. A process for each would cost 2 s.
        executor=dg.in_process_executor,
    )


def _job(project: Project, flow: Flow) -> FlowJob:
    refs = [component.ref for component in flow.components]
    selection = [asset_key(ref) for ref in refs]
    return dg.define_asset_job(
        job_name(flow.name), selection, description=flow.description, run_tags=run_tags(project, refs)
    )
