"""What each kind of asset does in a run. The work itself is the runner's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from nyc_flows.model.check_error import CheckError
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import CheckResult, Manifest
from nyc_flows.model.outcome import Outcome
from nyc_flows.model.plan import RunOptions
from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.definitions.io_managers import StoredTable
from nyc_flows.orchestration.definitions.partitions import Months, requested_months
from nyc_flows.orchestration.definitions.run_resource import RUN, RunState
from nyc_flows.orchestration.history import VERSION_TAG
from nyc_flows.orchestration.ui.metadata import describe, text_table
from nyc_flows.runner.checks import check_committed
from nyc_flows.runner.update import StagedTable, hand_over, stage_table
from nyc_flows.spec.project import Project

Events = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


def build_table(context: dg.AssetExecutionContext, ref: Ref, partitions: Months | None) -> Events:
    """Stages the table's next version, which the store's IO manager commits. An up-to-date table goes the same way."""
    if not (run := _begin(context, ref)):
        return
    options = run.options
    if partitions:
        asked = requested_months(context, ref, partitions)
        options = replace(options, months=options.months or asked)
    staged = run.staged.pop(ref, None) or stage_or_error(run.project, ref, options)
    if isinstance(staged, FlowsError):
        yield from _check_results(context, staged.results if isinstance(staged, CheckError) else ())
        raise run.fail(ref, staged)
    version = staged.manifest.data_version
    tags = {} if options.months else {VERSION_TAG: version}
    yield dg.MaterializeResult(value=staged, data_version=dg.DataVersion(version), tags=tags)
    yield from _check_results(context, staged.manifest.checks)


def check_table(context: dg.AssetExecutionContext, ref: Ref) -> Events:
    """Runs the checks alone, on the table as it is committed."""
    run: RunState = getattr(context.resources, RUN)
    yield from _check_results(context, run.attempt(ref, lambda: check_committed(run.project, ref)))


def stage_or_error(project: Project, ref: Ref, options: RunOptions) -> StagedTable | FlowsError:
    """Gives an error as a value, so that the results of failed checks can be yielded before it is raised."""
    try:
        return stage_table(project, ref, options)
    except FlowsError as error:
        return error


def pass_to_io_manager(context: dg.AssetExecutionContext, ref: Ref, table: StoredTable) -> Events:
    """Passes a table to the IO manager of a write connector, which delivers it."""
    if run := _begin(context, ref):
        yield dg.MaterializeResult(value=table, **_versioned(run.attempt(ref, lambda: table.manifest)))


def publish_feed(context: dg.AssetExecutionContext, ref: Ref) -> Events:
    """Publishes the feed's table as it is committed."""
    if run := _begin(context, ref):
        outcome = run.attempt(ref, lambda: hand_over(run.project, ref, run.options))
        yield dg.MaterializeResult(metadata=describe(run.project, outcome), **_versioned(outcome.manifest))
        run.report(ref, outcome)


def _begin(context: dg.AssetExecutionContext, ref: Ref) -> RunState | None:
    """None when a pause holds the component. Its step then yields nothing, and the asset keeps its age."""
    run: RunState = getattr(context.resources, RUN)
    # The component may have been removed, or its flow broken, since the code location was loaded.
    run.attempt(ref, lambda: run.project.find(str(ref)))
    if paused := run.project.held.get(ref):
        context.log.info(f"Nothing is done while {paused} is paused.")
        run.report(ref, Outcome(ref, "paused"))
        return None
    run.report(ref, None)
    return run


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
