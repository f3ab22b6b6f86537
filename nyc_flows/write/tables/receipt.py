"""The record of a delivery: a row beside the table, written in the same transaction as the data."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from nyc_flows.connections.databases.alchemy import table_clause
from nyc_flows.model.digest import digest
from nyc_flows.model.schema import Column
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.receipts import Versioned, parse_receipt
from nyc_flows.write.tables.session import Session

RECEIPTS = "_nyc_flows_receipts"
_COLUMNS = (Column("target", "VARCHAR"), Column("receipt", "VARCHAR"))


class Receipt(Versioned):
    goal: str
    """A digest of the table and the settings that were delivered."""
    state: str
    """What `table_state` gave after the delivery."""
    created: bool
    """The table is one that nyc_flows made, and not one that it took over."""
    delivered_at: datetime


def table_state(session: Session, table: TableName) -> str | None:
    columns = session.columns(table)
    return None if columns is None else digest(columns, session.checksum(table))


def read_receipt(session: Session, table: TableName) -> Receipt | None:
    if session.columns(_receipts_of(table)) is None:
        return None
    receipts, ours = _row_of(table)
    found = session.run(sa.select(receipts.c.receipt).where(ours))
    return parse_receipt(Receipt, found[0][0] or "", f"the receipt of {table}") if found else None


def hold_receipt(session: Session, table: TableName) -> None:
    """Makes other runs for the table wait until this transaction ends."""
    session.lock(table)
    if session.columns(_receipts_of(table)) is None:
        # Runs for other tables may be about to create it too.
        session.lock(_receipts_of(table))
    if session.columns(_receipts_of(table)) is None:
        session.create(_receipts_of(table), _COLUMNS, "What nyc_flows last delivered to each table.", key="target")
    receipts, ours = _row_of(table)
    if session.run(sa.select(receipts.c.target).where(ours)):
        session.run(sa.update(receipts).where(ours).values(receipt=receipts.c.receipt))
    else:
        session.run(sa.insert(receipts).values(target=table.name.lower()))


def write_receipt(session: Session, table: TableName, receipt: Receipt) -> None:
    receipts, ours = _row_of(table)
    session.run(sa.update(receipts).where(ours).values(receipt=receipt.model_dump_json()))


def _receipts_of(table: TableName) -> TableName:
    return table._replace(name=RECEIPTS)


def _row_of(table: TableName) -> tuple[sa.TableClause, Any]:
    receipts = table_clause(_receipts_of(table), *(column.name for column in _COLUMNS))
    return receipts, receipts.c.target == table.name.lower()
