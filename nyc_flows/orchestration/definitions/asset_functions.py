"""What each kind of asset does in a run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import CheckResult, Manifest
from nyc_flows.model.outcome import Outcome
from nyc_flows.model.plan import RunOptions
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.definitions.io_managers import StoredTable
from nyc_flows.orchestration.definitions.partitions import Months, requested_months
from nyc_flows.orchestration.definitions.run_state import Session
from nyc_flows.orchestration.history import VERSION_TAG
from nyc_flows.orchestration.ui.metadata import describe, text_table
from nyc_flows.runner.checks import CheckError, run_checks
from nyc_flows.runner.job import Job
from nyc_flows.runner.update import Candidate, prepare, publish
from nyc_flows.store.store import Store
from nyc_flows.store.tables import read_snapshot

Events = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


def build_table(context: dg.AssetExecutionContext, ref: Ref, partitions: Months | None) -> Events:
    """Computes and checks a candidate, which the store's IO manager commits. An up-to-date table is one too."""
    if not (session := _begin(context, ref)):
        return
    options = session.options
    if partitions:
        asked = requested_months(context, ref, partitions)
        options = replace(options, months=options.months or asked)
    candidate = session.prepared.pop(ref, None) or try_prepare(session, ref, options)
    if isinstance(candidate, FlowsError):
        yield from _check_results(context, candidate.results if isinstance(candidate, CheckError) else ())
        raise session.fail(ref, candidate)
    version = candidate.data_version
    assert version
    tags = {} if options.months else {VERSION_TAG: version}
    yield dg.MaterializeResult(value=candidate, data_version=dg.DataVersion(version), tags=tags)
    yield from _check_results(context, candidate.checks)


def check_table(context: dg.AssetExecutionContext, ref: Ref) -> Events:
    """Runs the checks alone, on the table as it is committed."""
    session: Session = context.resources.session

    def check() -> tuple[CheckResult, ...]:
        store = Store(session.project.store)
        content = read_snapshot(store, ref).require().content
        try:
            return run_checks(Job(session.project, session.project.table(ref), store, content), content, ())
        except CheckError as failure:
            return failure.results

    yield from _check_results(context, session.attempt(ref, check))


def try_prepare(session: Session, ref: Ref, options: RunOptions) -> Candidate | FlowsError:
    try:
        return prepare(session.project, ref, options)
    except FlowsError as error:
        return error


def hand_over(context: dg.AssetExecutionContext, ref: Ref, table: StoredTable) -> Events:
    """Passes a table to the IO manager of a write connector, which delivers it."""
    if session := _begin(context, ref):
        yield dg.MaterializeResult(value=table, **_versioned(session.attempt(ref, lambda: table.manifest)))


def publish_feed(context: dg.AssetExecutionContext, ref: Ref) -> Events:
    if session := _begin(context, ref):
        outcome = session.attempt(ref, lambda: publish(session.project, ref))
        yield dg.MaterializeResult(metadata=describe(session.project, outcome), **_versioned(outcome.manifest))
        session.report(ref, outcome)


def _begin(context: dg.AssetExecutionContext, ref: Ref) -> Session | None:
    """None when a pause holds the component. Its step then yields nothing, and the asset keeps its age."""
    session: Session = context.resources.session
    session.attempt(ref, lambda: session.project.find(str(ref)))
    if paused := session.project.held.get(ref):
        context.log.info(f"Nothing is done while {paused} is paused.")
        session.report(ref, Outcome(ref, "paused"))
        return None
    session.report(ref, None)
    return session


def _versioned(manifest: Manifest | None) -> dict[str, Any]:
    if not manifest:
        return {}
    return {"data_version": dg.DataVersion(manifest.data_version), "tags": {VERSION_TAG: manifest.data_version}}


def _check_results(context: dg.AssetExecutionContext, results: Sequence[CheckResult]) -> Iterator[dg.AssetCheckResult]:
    declared = {key.name for key in context.selected_asset_check_keys}
    for result in results:
        if result.name in declared:
            sample = {"sample": text_table(result.sample)} if result.sample else {}
            yield dg.AssetCheckResult(
                check_name=result.name,
                passed=result.passed,
                severity=dg.AssetCheckSeverity.WARN if result.severity == "warn" else dg.AssetCheckSeverity.ERROR,
                metadata={"failing_rows": result.failing_rows, **sample},
            )
