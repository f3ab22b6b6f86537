"""Brings a read connector's table up to date with its source."""

from collections.abc import Sequence

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Content, Slice
from nyc_flows.model.plan import Plan
from nyc_flows.model.schema import Schema
from nyc_flows.read.inference.drift import refuse_conflicts, table_columns, table_notes
from nyc_flows.read.inference.kinds import Findings, casts_exactly, declared_types, targets_of, unite
from nyc_flows.read.listing.changes import SETTINGS_CHANGED, Changes, parsing_digest, settings_digest
from nyc_flows.read.listing.keys import month_of
from nyc_flows.read.listing.own_files import own_files
from nyc_flows.read.listing.source import Source
from nyc_flows.read.origin import Origin, objects_of, origin_of, stamp_of
from nyc_flows.read.tasks import Parse, Recast, Work, carry_out
from nyc_flows.runner.job import Built, Job
from nyc_flows.spec.components import Read
from nyc_flows.spec.project import Project
from nyc_flows.store.store import Store


def source_digest(project: Project, read: Read) -> str:
    return settings_digest(project, read)


def pending(job: Job) -> Plan:
    read = _read_of(job)
    if _reads_database(read):
        from nyc_flows.read.database import load as database

        return database.pending(job)
    changes, source = _changes(job, read), source_digest(job.project, read)
    cause = digest(source, list(changes.groups))
    if not changes.is_empty:
        months = tuple(sorted(filter(None, changes.counts)))
        return Plan(changes.reasons(), len(changes.groups) - len(changes.kept), cause, months)
    if job.previous and job.previous.source != source:
        return Plan((SETTINGS_CHANGED,), 0, cause, record_only=True)
    return Plan(goal=cause)


def build(job: Job) -> Built:
    read = _read_of(job)
    if _reads_database(read):
        from nyc_flows.read.database import load as database

        return database.build(job)
    changes = _changes(job, read)
    if job.previous and changes.is_empty and job.previous.source == source_digest(job.project, read):
        return Built(job.previous, computed=0)
    changes, slices, computed = _settle(job, read, changes)
    content = _content(job, read, changes, list(slices.values()))
    if job.previous and content == job.previous:
        return Built(job.previous, computed=0)
    redone = (month_of(part.key) for stamp, part in slices.items() if changes.kept.get(stamp) is not part)
    return Built(content, len(computed), changes.reasons(), tuple(sorted(filter(None, {*changes.counts, *redone}))))


def sample(project: Project, read: Read, store: Store, rows: int) -> Content:
    if _reads_database(read):
        from nyc_flows.read.database import load as database

        return database.sample(project, read, store, rows)
    from nyc_flows.read.sample import sample_objects

    return sample_objects(_source(project, read), read, store, rows)


def _reads_database(read: Read) -> bool:
    return read.spec.source in ("table", "query")


def _read_of(job: Job) -> Read:
    assert isinstance(job.table, Read)
    return job.table


def _source(project: Project, read: Read) -> Source:
    return Source(project.connection(read.spec.connection), read.spec, own_files(project, read))


def _changes(job: Job, read: Read) -> Changes:
    slices = job.previous.slices if job.previous and not job.options.full else ()
    listing = _source(job.project, read).listing({listed.key for part in slices for listed in objects_of(part)})
    return Changes(parsing_digest(job.project, read), listing, job.previous, job.options.months, job.options.full)


def _settle(job: Job, read: Read, changes: Changes) -> tuple[Changes, dict[str, Slice], set[str]]:
    """Parses what is new in the types known so far, then mends the slices whose types turn out otherwise.

    Gives the changes that were made in the end, the table's slices by stamp, and the stamps that were computed.
    """
    source = _source(job.project, read)
    staged = {} if changes.full else {stamp_of(part): part for part in job.staging.reusable().values()}
    computed: dict[str, Slice] = {}
    while True:
        known = staged | changes.kept | computed
        slices = {stamp: known[stamp] for stamp in changes.groups if stamp in known}
        found = unite(origin_of(part).findings for part in slices.values())
        work: list[Work] = [Parse(source, g, stamp, {}) for stamp, g in changes.groups.items() if stamp not in slices]
        if not work:
            refuse_conflicts(found, read.spec)
            work = [mend for part in slices.values() if (mend := _mend(job, source, part, found))]
        if not work:
            return changes, slices, computed.keys() & slices.keys()
        # An object of a month that was to stay as last seen can be read again only as it is now.
        wider = changes.including(piece.group.key for piece in work if isinstance(piece, Parse))
        if wider.months == changes.months:
            computed |= {stamp_of(part): part for part in carry_out(job, work, found)}
        changes = wider


def _mend(job: Job, source: Source, part: Slice, found: Findings) -> Work | None:
    origin = origin_of(part)
    held, wanted = origin.targets, targets_of(origin.findings, found, declared_types(source.spec))
    if held == wanted and not _has_leftover(job, part, origin, table_columns(found, source.spec)):
        return None
    if all(casts_exactly(held[key].type, t.type) and held[key].day_first == t.day_first for key, t in wanted.items()):
        return Recast(part, wanted)
    return Parse(source, origin.group, origin.stamp, origin.findings)


def _has_leftover(job: Job, part: Slice, origin: Origin, columns: Schema) -> bool:
    """A file kept for its equal rows may have an empty column that its objects have lost, and whose type changes."""
    changed = [name for name, _ in set(job.previous.columns) - set(columns)] if job.previous else []
    return any(name in file.stats and name.lower() not in origin.targets for file in part.files for name in changed)


def _content(job: Job, read: Read, changes: Changes, slices: Sequence[Slice]) -> Content:
    origins = [origin_of(part) for part in slices]
    found: Findings = unite(origin.findings for origin in origins)
    if changes.borrows_columns:
        from nyc_flows.read.sample import sample_findings

        found = sample_findings(_source(job.project, read), changes.listing)
    return Content(
        columns=table_columns(found, read.spec),
        strategy="map",
        slices=tuple(slices),
        source=source_digest(job.project, read),
        notes=table_notes(found, origins, read.spec),
        months=tuple(sorted(filter(None, {origin.group.month for origin in origins}))),
    )
