"""The receipt of a database table: a row in a table beside it, written in the same transaction as the data."""

from datetime import datetime

from nyc_flows.model.digest import digest
from nyc_flows.model.schema import Column
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.receipts import Receipt, parse_receipt
from nyc_flows.write.tables.databases.base import TargetDatabase

RECEIPTS = "_nyc_flows_receipts"
_COLUMNS = (Column("target", "VARCHAR"), Column("receipt", "VARCHAR"))


class TableReceipt(Receipt):
    """What was last delivered to a database table."""

    goal: str
    """A digest of the table and the settings that were delivered."""
    state: str
    """What `table_state` gave after the delivery."""
    created: bool
    """The table is one that nyc_flows made, and not one that `replace_existing` let it write to."""
    marked: bool = False
    """The table carried our mark, so a table without the mark is another one. Format 1 did not record this."""
    delivered_at: datetime


def table_state(database: TargetDatabase, table: TableName) -> str:
    """A digest that differs once anyone has changed the table's columns or rows."""
    return digest(database.columns(table), database.checksum(table))


def read_receipt(database: TargetDatabase, table: TableName) -> TableReceipt | None:
    """The table's receipt, or None if it has none that can be read."""
    receipts = _receipts_beside(table)
    if database.columns(receipts) is None:
        return None
    found = database.execute(f"SELECT receipt FROM {database.quote_table(receipts)} {_where(database, table)}")
    return parse_receipt(TableReceipt, found[0][0] or "", f"the receipt of {table}") if found else None


def lock_receipt(database: TargetDatabase, table: TableName) -> None:
    """Make other deliveries to the table wait until this one ends. Creates the receipt's row if it is missing."""
    receipts = _receipts_beside(table)
    database.lock(table)
    if database.columns(receipts) is None:
        # Deliveries to other tables may be about to create it too.
        database.lock(receipts)
        if database.columns(receipts) is None:
            database.create(receipts, _COLUMNS, "What nyc_flows last delivered to each table.", primary_key="target")
    # In a database for which we know no other lock, writing the row is the lock.
    name, where = database.quote_table(receipts), _where(database, table)
    database.execute(f"UPDATE {name} SET receipt = receipt {where}")
    if not database.execute(f"SELECT target FROM {name} {where}"):
        database.execute(f"INSERT INTO {name} (target) VALUES ({database.literal(table.name.lower())})")


def write_receipt(database: TargetDatabase, table: TableName, receipt: TableReceipt) -> None:
    """Replace the receipt, after `lock_receipt`."""
    name, text = database.quote_table(_receipts_beside(table)), database.literal(receipt.model_dump_json())
    database.execute(f"UPDATE {name} SET receipt = {text} {_where(database, table)}")


def _receipts_beside(table: TableName) -> TableName:
    return table._replace(name=RECEIPTS)


def _where(database: TargetDatabase, table: TableName) -> str:
    return f"WHERE target = {database.literal(table.name.lower())}"
