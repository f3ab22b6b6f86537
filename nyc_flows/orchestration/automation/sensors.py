"""Keeps a flow up to date by itself: a sensor, and a schedule for each connector with a cron refresh."""

import json
import time
import uuid
from typing import Any

import dagster as dg

from nyc_flows.model.errors import FlowsError, ProjectError, TransientError
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.automation.polling import Looked, Poll, mark_pending, poll, to_look_at
from nyc_flows.orchestration.current_project import current_project
from nyc_flows.orchestration.definitions.assets import broken_flow_ref
from nyc_flows.orchestration.definitions.partitions import ALL, Months, flow_months, register
from nyc_flows.orchestration.liveness import active_run, crash_backoff
from nyc_flows.orchestration.names import asset_key, run_tags, schedule_name, sensor_name
from nyc_flows.runner.check_queries import check_names
from nyc_flows.spec.components import BrokenFlow, Component, Flow, Read, Table
from nyc_flows.spec.project import Project
from nyc_flows.spec.refresh import Cron

# The daemon wakes every 5 s. An interval of 5 would often be just short, and make a tick wait for the next.
_INTERVAL_SECONDS = 1
_QUIET = {"loggers": {"console": {"config": {"log_level": "WARNING"}}}}

FlowJob = Any
"""What `define_asset_job` gives, for which Dagster exports no type."""


def flow_sensor(loaded: Project, flow: Flow, job: FlowJob, partitions: Months) -> dg.SensorDefinition:
    """The sensor that plans the flow every few seconds, and starts a run of what is out of date."""

    @dg.sensor(
        name=sensor_name(flow.name),
        job=job,
        minimum_interval_seconds=_INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Runs what is out of date. The cursor says when each connector was last looked at.",
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        now = time.time()
        register(context.instance, [partitions, flow_months(flow.name)], [ALL])
        looked: Looked = json.loads(context.cursor or "{}")
        try:
            project = _project_if_ready(loaded, flow, context.instance, now)
            look = to_look_at(context.instance, project, project.flows[flow.name], looked, now)
            found = poll(context.instance, project, flow.name, look, now)
        except FlowsError as error:
            return dg.SkipReason(loaded.secrets.redact(str(error)))
        _forget_broken_flow(context.instance, flow)
        context.update_cursor(json.dumps({**looked, **{ref.name: now for ref in look}}))
        return _request(project, found)

    return sensor


def refresh_schedule(loaded: Project, read: Read, cron: Cron, job: FlowJob) -> dg.ScheduleDefinition:
    """The schedule that looks at one connector's source. After downtime, Dagster evaluates the last missed tick."""
    flow = loaded.flows[read.ref.flow]

    @dg.schedule(
        name=schedule_name(read.ref),
        job=job,
        cron_schedule=cron.cron,
        execution_timezone=cron.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=f"Looks at the source of {read.ref}, and runs what a change in it reaches.",
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        now = time.time()
        mark_pending(context.instance, [read.ref], now)
        try:
            project = _project_if_ready(loaded, flow, context.instance, now)
            return _request(project, poll(context.instance, project, flow.name, {read.ref}, now))
        except FlowsError as error:
            return dg.SkipReason(loaded.secrets.redact(f"{error} The sensor looks at the source as soon as it can."))

    return schedule


def broken_flow_sensor(flow: BrokenFlow) -> dg.SensorDefinition:
    """Turns a flow that does not load red, with one failed run for each time that its location loads."""
    run_key = uuid.uuid4().hex

    @dg.sensor(
        name=sensor_name(flow.name),
        asset_selection=[asset_key(broken_flow_ref(flow.name))],
        minimum_interval_seconds=_INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Reports the error that keeps this flow from loading.",
    )
    def sensor() -> dg.RunRequest:
        return dg.RunRequest(run_key=run_key, partition_key=ALL, run_config=_QUIET)

    return sensor


def _forget_broken_flow(instance: dg.DagsterInstance, flow: Flow) -> None:
    if instance.has_asset_key(key := asset_key(broken_flow_ref(flow.name))):
        instance.wipe_assets([key])


def _project_if_ready(loaded: Project, flow: Flow, instance: dg.DagsterInstance, now: float) -> Project:
    """The project as it is now, or an error that says why no run of the flow may start."""
    project = current_project(loaded)
    if broken := project.broken.get(flow.name):
        raise ProjectError(str(broken.error))
    if flow.name not in project.flows or _shape(project.flows[flow.name]) != _shape(flow):
        raise ProjectError("The flow's components, inputs or checks have changed. Reload the code location.")
    if run := active_run(instance, flow.name, now):
        raise TransientError(f"The run {run.run_id[:8]} is still working on this flow.")
    if wait := crash_backoff(instance, flow.name, now):
        raise TransientError(f"The last runs died without a message. The next starts in {wait:.0f} s.")
    return project


def _shape(flow: Flow) -> dict[Ref, object]:
    """What Dagster plans a run from: assets, dependencies and checks. Any other edit needs no reload."""
    return {c.ref: (c.kind, set(c.inputs.values()), _check_shape(c)) for c in flow.components}


def _check_shape(component: Component) -> object:
    if not isinstance(component, Table):
        return None
    return [name for name, _ in check_names(component)], [check.severity for check in component.spec.checks]


def _request(project: Project, found: Poll) -> dg.RunRequest | dg.SkipReason:
    if not (due := found.due):
        return dg.SkipReason(found.summary)
    reads = any(ref in project.reads for ref in due)
    return dg.RunRequest(
        asset_selection=[asset_key(ref) for ref in due],
        partition_key=ALL if reads else None,
        tags=run_tags(project, due),
        run_config=_QUIET,
    )
