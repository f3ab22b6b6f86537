"""Brings a read connector's table up to date with its source."""

from collections.abc import Mapping
from dataclasses import replace

from nyc_flows.digest import digest
from nyc_flows.read.changes import Changes, parsing_digest, settings_digest
from nyc_flows.read.drift import drift_notes, refuse_conflicts, table_columns
from nyc_flows.read.kinds import Findings, declared_types, targets_of, unite
from nyc_flows.read.origin import objects_of, origin_of
from nyc_flows.read.source import Source
from nyc_flows.read.tasks import Parse, Recast
from nyc_flows.runner.job import Built, Job, Pending
from nyc_flows.spec.components import Read
from nyc_flows.spec.project import Project
from nyc_flows.store.manifest import Content, Slice
from nyc_flows.store.store import Store


def source_digest(project: Project, read: Read) -> str:
    return settings_digest(project, read)


def pending(job: Job) -> Pending:
    read = _read_of(job)
    if _reads_database(read):
        from nyc_flows.read import database

        return database.pending(job)
    changes, source = _changes(job, read), source_digest(job.project, read)
    cause = digest(source, list(changes.groups))
    if _is_current(changes, source):
        return Pending(slices=0, cause=cause)
    return Pending(changes.reasons() or ("its settings changed",), len(changes.groups) - len(changes.kept), cause)


def build(job: Job) -> Built:
    read = _read_of(job)
    if _reads_database(read):
        from nyc_flows.read import database

        return database.build(job)
    changes = _changes(job, read)
    if job.previous and _is_current(changes, source_digest(job.project, read)):
        return Built(job.previous, computed=0)
    return _apply(job, read, changes)


def sample(project: Project, read: Read, store: Store, rows: int) -> Content:
    if _reads_database(read):
        from nyc_flows.read import database

        return database.sample(project, read, store, rows)
    from nyc_flows.read.sample import sample_objects

    return sample_objects(_source(project, read), read, store, rows)


def _reads_database(read: Read) -> bool:
    return read.spec.source in ("table", "query")


def _read_of(job: Job) -> Read:
    assert isinstance(job.table, Read)
    return job.table


def _source(project: Project, read: Read) -> Source:
    return Source(project.connection(read.spec.connection), read.spec)


def _changes(job: Job, read: Read) -> Changes:
    loaded = {listed.key for part in (job.previous.slices if job.previous else ()) for listed in objects_of(part)}
    listing = _source(job.project, read).listing(loaded)
    return Changes(parsing_digest(job.project, read), listing, job.previous, job.options.months, job.options.full)


def _is_current(changes: Changes, source: str) -> bool:
    # A table with no slices takes its columns from objects of other months, which may have changed.
    is_borrowed = bool(changes.listing) and not changes.groups
    return changes.previous is not None and changes.previous.source == source and changes.is_empty and not is_borrowed


def _apply(job: Job, read: Read, changes: Changes, computed: Mapping[str, Slice] = {}) -> Built:
    """Parses what is new in the types known so far, then mends the slices whose types turn out otherwise."""
    source, staging = _source(job.project, read), job.staging
    staged = {} if changes.full else {str(part.origin.get("stamp")): part for part in staging.reusable().values()}
    known = {**staged, **changes.kept, **computed}
    slices = {stamp: known[stamp] for stamp in changes.groups if stamp in known}
    others = _findings(slices)
    tasks: dict[str, Parse | Recast] = {
        stamp: Parse(source, staging, group, stamp, others, {})
        for stamp, group in changes.groups.items()
        if stamp not in slices
    }
    if not tasks:
        refuse_conflicts(others, read.spec)
        tasks = _mends(job, read, slices, others)
    if not tasks:
        return _built(job, read, changes, slices, computed)
    # An object of another month can be read again only as it is now.
    stale = {
        task.group.month for task in tasks.values() if isinstance(task, Parse) and not changes.covers(task.group.key)
    }
    if stale and changes.months is not None:
        return _apply(job, read, replace(changes, months=changes.months | set(filter(None, stale))), computed)
    done = dict(zip(tasks, job.engine.run(list(tasks.values())), strict=True))
    return _apply(job, read, changes, {**computed, **done})


def _findings(slices: Mapping[str, Slice]) -> Findings:
    return unite(origin_of(part).findings for part in slices.values())


def _mends(job: Job, read: Read, slices: Mapping[str, Slice], found: Findings) -> dict[str, Parse | Recast]:
    tasks: dict[str, Parse | Recast] = {}
    for stamp, part in slices.items():
        origin = origin_of(part)
        targets = targets_of(origin.findings, found, declared_types(read.spec))
        if targets != origin.targets:
            recast = Recast(job.staging, part, targets)
            parse = Parse(_source(job.project, read), job.staging, origin.group, stamp, found, origin.findings)
            tasks[stamp] = recast if recast.is_exact else parse
    return tasks


def _built(job: Job, read: Read, changes: Changes, slices: Mapping[str, Slice], computed: Mapping[str, Slice]) -> Built:
    found = _findings(slices)
    if changes.listing and not slices:
        from nyc_flows.read.sample import sample_findings

        found = sample_findings(_source(job.project, read), changes.listing)
    headers = [header for part in slices.values() for header in origin_of(part).headers]
    content = Content(
        columns=table_columns(found, read.spec),
        strategy="map",
        slices=tuple(slices.values()),
        source=source_digest(job.project, read),
        notes=drift_notes(found, headers, read.spec) if slices or not changes.listing else (),
        months=tuple(sorted({group.month for group in changes.groups.values() if group.month})),
    )
    redone = {changes.groups[stamp].month for stamp, part in slices.items() if changes.kept.get(stamp) is not part}
    months = tuple(sorted(changes.changed_months | set(filter(None, redone))))
    if job.previous and content == job.previous:
        return Built(job.previous, computed=0)
    return Built(content, len(computed.keys() & slices.keys()), changes.reasons() or ("its settings changed",), months)
