"""What a feed owes its subscribers: that it stays, with the columns that they read."""

from nyc_flows.model.errors import FlowsError, ProjectError
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import Schema
from nyc_flows.runner.sources import source_digest
from nyc_flows.spec.components import Component, Feed, Transform
from nyc_flows.spec.project import Project
from nyc_flows.store.notes import handover_note
from nyc_flows.store.store import Store
from nyc_flows.store.tables import read_snapshot


def refuse_removed_feeds(project: Project, store: Store, flow: str) -> None:
    """A subscription to a feed that was never published is the subscriber's mistake, and stops nobody else."""
    declared = {c.ref.name.lower() for c in project.flows[flow].components if isinstance(c, Feed)}
    orphans: dict[str, list[str]] = {}
    for subscriber in project.broken.values():
        for ref in subscriber.subscriptions.values():
            if ref.flow.lower() == flow.lower() and ref.name.lower() not in declared:
                orphans.setdefault(ref.name.lower(), []).append(subscriber.name)
    for name, subscribers in orphans.items():
        if handover_note(store, Ref(flow, name)).read():
            raise ProjectError(
                f"The feed {flow}.{name} cannot be removed while it has subscribers: {', '.join(subscribers)}. "
                "Put it back, or have them unsubscribe first.",
                project.flows[flow].document.locate("feed"),
            )


def refuse_broken_columns(project: Project, store: Store, feed: Feed, columns: Schema) -> None:
    """Raises if publishing `columns` would drop or retype one that a subscriber reads."""
    published = handover_note(store, feed.ref).read()
    types = {column.name.lower(): column.type for column in columns}
    lost = [c for c in published.columns if types.get(c.name.lower()) != c.type] if published else []
    if not published or not lost:
        return
    reads = {
        ref: _columns_read(project, store, project.components[ref], feed, published.columns)
        for ref in project.readers[feed.ref]
    }
    faults = []
    for column in lost:
        if readers := [str(ref) for ref, names in reads.items() if column.name.lower() in names]:
            now = types.get(column.name.lower())
            change = f"change '{column.name}' from {column.type} to {now}" if now else f"drop '{column.name}'"
            faults.append(f"{change}, which is read by {', '.join(readers)}")
    if faults:
        advice = "Keep the column as it is, and add a new one if you need it, until they no longer read it."
        raise FlowsError(f"This would break the feed {feed.ref}: it would {'; and '.join(faults)}. {advice}")


def feeds_of(project: Project, table: Ref) -> list[Feed]:
    return [feed for ref in project.readers[table] if isinstance(feed := project.components[ref], Feed)]


def _columns_read(project: Project, store: Store, reader: Component, feed: Feed, published: Schema) -> set[str]:
    if not isinstance(reader, Transform):
        return {column.name.lower() for column in published}
    names = [name for name, ref in reader.inputs.items() if ref == feed.ref]
    built = read_snapshot(store, reader.ref).manifest
    try:
        if built and built.content.source == source_digest(project, reader):
            reads = {name: seen.columns for name, seen in built.content.inputs.items()}
        else:
            reads = _compiled_reads(project, store, reader, dict.fromkeys(names, published))
    except FlowsError:
        # Its code does not run on the published columns, so it has moved on from them or was never in use.
        return set()
    return {column.name.lower() for name in names for column in reads[name]}


def _compiled_reads(project: Project, store: Store, reader: Transform, given: dict[str, Schema]) -> dict[str, Schema]:
    from nyc_flows.steps.transform.program import compile_program

    inputs = {
        name: given.get(name) or read_snapshot(store, project.table(ref).ref).require().content.columns
        for name, ref in reader.inputs.items()
    }
    return dict(compile_program(project, reader, inputs).reads)
