"""`nyc-flows run`: one Dagster run in this process."""

from collections.abc import Sequence

import dagster as dg

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.outcome import ComponentStatus, Outcome
from nyc_flows.model.plan import RunOptions
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.definitions.asset_functions import try_prepare
from nyc_flows.orchestration.definitions.assets import component_assets
from nyc_flows.orchestration.definitions.io_managers import StoredTable, resources
from nyc_flows.orchestration.definitions.partitions import ALL, EVERY_FLOW
from nyc_flows.orchestration.definitions.run_state import Report, Session, given_session
from nyc_flows.orchestration.history import shown_as_built, shown_version
from nyc_flows.orchestration.instance import dagster_home, open_instance
from nyc_flows.orchestration.names import run_tags, step_name
from nyc_flows.orchestration.sqlite_listener import keep_history_open
from nyc_flows.runner.survey import survey
from nyc_flows.runner.update import commit
from nyc_flows.spec.components import Component, Read
from nyc_flows.spec.project import Project

_JOB = "nyc_flows_run"
_SILENT = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run(project: Project, refs: Sequence[Ref], options: RunOptions, report: Report) -> dict[Ref, Outcome]:
    """Brings `refs`, given inputs first, up to date. When none needs a step, there is no run."""
    outcomes: dict[Ref, Outcome] = {}

    def note(ref: Ref, outcome: Outcome | None) -> None:
        if outcome:
            outcomes[ref] = outcome
        report(ref, outcome)

    session = Session(project, options, note)
    with keep_history_open(dagster_home(project)), open_instance(project) as instance:
        for outcome in _settled(instance, session, refs):
            note(outcome.ref, outcome)
        if steps := [ref for ref in refs if ref not in outcomes]:
            faults = _execute(instance, session, steps)
            for ref in [ref for ref in steps if ref not in outcomes]:
                note(ref, Outcome(ref, "error", error=faults[ref]) if ref in faults else Outcome(ref, "blocked"))
    return {ref: outcomes[ref] for ref in refs}


def _settled(instance: dg.DagsterInstance, session: Session, refs: Sequence[Ref]) -> list[Outcome]:
    """The components that need no step: those that a pause holds, and those that are up to date and shown so."""
    project = session.project
    shown = {} if session.options.full else shown_as_built(instance, refs)
    # What Dagster does not show as built gets a step anyway, and so its source is listed only there.
    doubtful = set(project.downstream(ref for ref in refs if ref not in shown)) - set(project.held)
    standings = survey(project, [ref for ref in refs if ref not in doubtful], look=lambda c: not _reads_database(c))
    for ref, standing in standings.items():
        if ref not in project.held and not _is_settled(session, standing, shown[ref]):
            doubtful.add(ref)
    needed = set(project.downstream(doubtful)) - set(project.held)
    return [_as_outcome(project, standing) for ref, standing in standings.items() if ref not in needed]


def _is_settled(session: Session, standing: ComponentStatus, shown: dg.AssetMaterialization) -> bool:
    if standing.state != "up_to_date" or standing.due or standing.data_version != shown_version(shown):
        return False
    return not _reads_database(session.project.components[standing.ref]) or _reads_the_same(session, standing.ref)


def _reads_database(component: Component) -> bool:
    return isinstance(component, Read) and component.spec.source in ("table", "query")


def _reads_the_same(session: Session, ref: Ref) -> bool:
    """Only reading a database tells whether it changed. If it did, the step takes over what was read."""
    session.report(ref, None)
    candidate = try_prepare(session, ref, session.options)
    if isinstance(candidate, FlowsError) or candidate.changed:
        session.prepared[ref] = candidate
        return False
    commit(candidate)
    return True


def _as_outcome(project: Project, standing: ComponentStatus) -> Outcome:
    figures = (standing.strategy, standing.rows, standing.slices)
    manifest = StoredTable(project, standing.ref).manifest
    return Outcome(
        standing.ref, standing.state, *figures, rejected=standing.rejected, target=standing.target, manifest=manifest
    )


def _execute(instance: dg.DagsterInstance, session: Session, refs: list[Ref]) -> dict[Ref, str]:
    """Gives the message of each step that failed. Only these steps' assets are defined, which is quicker."""
    project = session.project
    job = dg.Definitions(
        assets=component_assets(project, refs, lambda flow: EVERY_FLOW),
        resources=resources(given_session(session)),
        jobs=[dg.define_asset_job(_JOB)],
    ).resolve_job_def(_JOB)
    reads = any(isinstance(project.components[ref], Read) for ref in refs)
    result = job.execute_in_process(
        run_config=_SILENT,
        instance=instance,
        partition_key=min(session.options.months or [ALL]) if reads else None,
        tags=run_tags(project, refs),
        raise_on_error=False,
    )
    return _faults(project, result, refs)


def _faults(project: Project, result: dg.ExecuteInProcessResult, refs: list[Ref]) -> dict[Ref, str]:
    run = result.dagster_run
    reason = run.tags.get("dagster/failure_reason")
    if run.status == dg.DagsterRunStatus.CANCELED or reason == "UNEXPECTED_TERMINATION":
        raise KeyboardInterrupt
    if run.is_failure and reason != "STEP_FAILURE":
        raise FlowsError(f"The Dagster run {run.run_id} broke off. Its page in `nyc-flows dev` says why.")
    errors = {event.step_key: event.step_failure_data.error for event in result.get_step_failure_events()}
    return {
        ref: project.secrets.redact((error.cause or error).message.strip())
        for ref in refs
        if (error := errors.get(step_name(ref)))
    }
