"""Makes a table's next version from what its step computed: compares it with the last, and checks it."""

import uuid
from datetime import datetime

from nyc_flows.model.manifest import CheckResult, Content, Manifest
from nyc_flows.runner.check_queries import has_current_names
from nyc_flows.runner.checks import require_passed, run_checks
from nyc_flows.runner.cutoff import keep_equal_slices
from nyc_flows.runner.planning import why_check_again
from nyc_flows.steps.contract import refuse_broken_feeds
from nyc_flows.steps.kinds import AnyTableStep
from nyc_flows.steps.step import ComputedTable

_MOST_REASONS = 50


def next_version(step: AnyTableStep, computed: ComputedTable) -> Manifest:
    """The version to commit, or the current one itself if nothing differs. Raises if a check or a contract fails."""
    context, current = step.context, step.context.previous
    is_same_content = current is not None and computed.content == current.content
    is_same_day = current is not None and current.clock.date() == context.now.date()
    clock_may_stay = is_same_day or not computed.content.uses_clock
    if current and is_same_content and clock_may_stay and not why_check_again(step, context.now):
        return current

    if current and computed.is_compared:
        content, changed = computed.content, computed.content.files != current.content.files
    else:
        content, changed = keep_equal_slices(step, computed.content)
    refuse_broken_feeds(context.project, context.store, step.component, content.columns)
    same_rows = None if changed else current
    # When only the checks have changed, the rows still stand for the instant at which they were computed.
    clock = current.clock if current and is_same_content and is_same_day else context.now
    return Manifest(
        content=content,
        data_version=same_rows.data_version if same_rows else uuid.uuid4().hex,
        changed_at=same_rows.changed_at if same_rows else context.now,
        committed_at=context.now,
        clock=clock,
        code_read_at=context.project.read_at,
        computed=computed.computed,
        reasons=computed.reasons[:_MOST_REASONS],
        checks=_check(step, content, same_rows, clock),
        checks_source=step.checks_digest(),
    )


def _check(
    step: AnyTableStep, content: Content, same_rows: Manifest | None, clock: datetime
) -> tuple[CheckResult, ...]:
    """Takes over the results for `same_rows` where nothing that they depend on has changed."""
    if (
        same_rows
        and same_rows.checks_source == step.checks_digest()
        and has_current_names(step.component, same_rows.checks)
        and not any(result.uses_clock for result in same_rows.checks)
        # A read connector's rejects can change while its rows do not.
        and not (content.rejected or same_rows.content.rejected)
    ):
        return same_rows.checks
    earlier = step.context.previous.checks if step.context.previous else ()
    return require_passed(run_checks(step, content, clock, earlier))
