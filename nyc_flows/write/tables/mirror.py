"""Mirrors a table in a database, in one transaction.

A run locks the table's receipt and only then reads the newest manifest, so an old one never commits after a newer.
"""

from collections.abc import Callable
from datetime import UTC, datetime

import sqlalchemy as sa

from nyc_flows.connections.databases.alchemy import table_clause
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import memory_mb
from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Manifest
from nyc_flows.model.outcome import Delivery
from nyc_flows.model.plan import Plan, RunOptions
from nyc_flows.model.schema import Schema, find_column
from nyc_flows.spec.components import Write
from nyc_flows.spec.project import Project
from nyc_flows.spec.table_name import TableName, parse_table_name
from nyc_flows.store.store import Store, scan
from nyc_flows.write.tables.merge import check_keys, merge
from nyc_flows.write.tables.receipt import Receipt, hold_receipt, read_receipt, table_state, write_receipt
from nyc_flows.write.tables.session import Session, address, missing_file, open_session

# A comment goes when its table is dropped, so another table of the same name is never taken for ours.
MARK = "Written by nyc_flows."


def pending(project: Project, write: Write, manifest: Manifest) -> Plan:
    _, reason = _look(project, write, manifest)
    return Plan((reason,) if reason else (), int(bool(reason)), _goal(write, manifest))


def deliver(
    project: Project, write: Write, store: Store, latest: Callable[[], Manifest], options: RunOptions
) -> Delivery:
    spec, table, duck = project.connection(write.spec.connection), _table(write), _duck(project)
    target = f"{table} in {address(spec)}"
    # Looking takes no write lock, so those who read the database do not fail a run that has nothing to do.
    manifest = latest()
    receipt, reason = _look(project, write, manifest)
    if receipt and not reason and not options.full:
        return Delivery(target, manifest.content.rows, 1, 0, False, receipt.delivered_at)

    with open_session(spec, duck, write=True) as session:
        hold_receipt(session, table)
        manifest = latest()
        with store.local(manifest.content.files) as paths:
            created = _fill(session, write, duck, manifest.content.columns, scan(paths, manifest.content.columns))
        state, now = table_state(session, table) or "", datetime.now(UTC)
        write_receipt(
            session, table, Receipt(goal=_goal(write, manifest), state=state, created=created, delivered_at=now)
        )
        session.commit()
    return Delivery(target, manifest.content.rows, 1, 1, bool(reason), now)


def _look(project: Project, write: Write, manifest: Manifest) -> tuple[Receipt | None, str]:
    """The receipt, and why the table must be delivered, if it must."""
    spec, table = project.connection(write.spec.connection), _table(write)
    if missing_file(spec):
        return None, "not delivered yet"
    with open_session(spec, _duck(project), write=False) as session:
        receipt = read_receipt(session, table)
        if receipt is None:
            return None, "not delivered yet"
        if receipt.goal != _goal(write, manifest):
            return receipt, "the table or the settings changed"
        state = table_state(session, table)
    return receipt, "" if state == receipt.state else f"{table} {'altered' if state else 'dropped'} at the destination"


def _fill(session: Session, write: Write, duck: Duck, columns: Schema, rows: str) -> bool:
    """Makes the table hold `rows`. Tells whether it is a table that nyc_flows created."""
    table, where = _table(write), write.locate("keys")
    keys = list(dict.fromkeys(find_column(columns, key, where).name for key in write.spec.keys))
    if keys:
        check_keys(duck, rows, keys, where)
    existing = session.columns(table)
    created = existing is None or _is_ours(session, table)
    if not created and not write.spec.replace_existing:
        problem = f"The table {table} exists, and nyc_flows did not create it."
        raise FlowsError(f"{problem} Choose another, or set replace_existing: true.", write.locate("table"))

    if existing is None:
        session.create(table, columns, MARK)
    elif existing != session.spelled(columns):
        session.reshape(table, columns, MARK if created else "")
    elif keys:
        merge(session, table, columns, rows, keys)
        return created
    else:
        session.run(sa.delete(table_clause(table)))
    session.load(table, columns, rows)
    return created


def _is_ours(session: Session, table: TableName) -> bool:
    if (comment := session.comment(table)) is not None:
        return MARK in comment
    receipt = read_receipt(session, table)
    return receipt is not None and receipt.created


def _goal(write: Write, manifest: Manifest) -> str:
    return digest(manifest.data_version, write.spec.keys)


def _table(write: Write) -> TableName:
    return parse_table_name(write.spec.table or "")


def _duck(project: Project) -> Duck:
    return Duck(memory_mb(project.engine))
