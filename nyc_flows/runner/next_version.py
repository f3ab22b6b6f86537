"""Computes and checks what a table should hold next. Commits nothing."""

import uuid
from datetime import UTC, datetime

from nyc_flows.model.manifest import Manifest
from nyc_flows.model.outcome import Outcome, outcome_of
from nyc_flows.read import sync
from nyc_flows.runner.checks import run_checks
from nyc_flows.runner.contract import feeds_of, refuse_broken_columns
from nyc_flows.runner.cutoff import keep_equal_slices
from nyc_flows.runner.job import Built, Job
from nyc_flows.runner.sources import checks_digest, is_current, read_inputs, source_digest
from nyc_flows.spec.components import Feed, Read


def next_version(job: Job, current: Manifest | None) -> Outcome:
    """Its manifest is `current` itself when there is nothing to commit."""
    built = _build(job)
    ref, checks_source = job.table.ref, checks_digest(job.table)
    if current and built.content == current.content and current.checks_source == checks_source:
        return outcome_of(ref, current, computed=built.computed)
    content, changed = keep_equal_slices(job, built.content)
    for feed in feeds_of(job.project, ref):
        refuse_broken_columns(job.project, job.store, feed, content.columns)
    now = datetime.now(UTC)
    same = None if changed else current
    # A read connector's rejects can change while its rows do not.
    checked = same if same and same.checks_source == checks_source and not isinstance(job.table, Read) else None
    manifest = Manifest(
        content=content,
        data_version=same.data_version if same else uuid.uuid4().hex,
        changed_at=same.changed_at if same else now,
        committed_at=now,
        computed=built.computed,
        reasons=built.reasons[:50],
        checks=checked.checks if checked else run_checks(job, content, current.checks if current else ()),
        checks_source=checks_source,
    )
    return outcome_of(
        ref, manifest, computed=built.computed, changed=changed, reasons=built.reasons, months=built.months
    )


def _build(job: Job) -> Built:
    if isinstance(job.table, Read):
        return sync.build(job)
    inputs, source = read_inputs(job.project, job.store, job.table), source_digest(job.project, job.table)
    for name, ref in job.table.inputs.items():
        # A feed may have been pointed at another table since it was published.
        if isinstance(feed := job.project.components[ref], Feed):
            refuse_broken_columns(job.project, job.store, feed, inputs[name].content.columns)
    if job.previous and not job.options.full and is_current(job.previous, source, inputs):
        return Built(job.previous, 0)

    from nyc_flows.steps.transform.step import build_transform

    return build_transform(job, job.table, inputs, source)
