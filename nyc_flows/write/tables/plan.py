"""Decides what must be done to a database table, from our table and what was observed there. It does no I/O."""

from dataclasses import dataclass

from nyc_flows.engines.json_values import may_hold_nan
from nyc_flows.model.digest import digest
from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.manifest import Manifest
from nyc_flows.model.plan import Plan, RunOptions
from nyc_flows.model.schema import find_column
from nyc_flows.spec.components import Write
from nyc_flows.spec.table_name import TableName
from nyc_flows.write.ownership import Claim, check_claim, must_record_owner
from nyc_flows.write.tables.columns import ColumnChange
from nyc_flows.write.tables.databases.base import ForeignKey
from nyc_flows.write.tables.receipt import TableReceipt


class ForeignTableError(FlowsError):
    """The target is a table that somebody else created."""

    quotes_data = False

    def __init__(self, table: TableName, where: Location) -> None:
        problem = f"The table {table} exists, and nyc_flows did not create it."
        super().__init__(f"{problem} Choose another, or set replace_existing: true.", where)
        self.table = table


@dataclass(frozen=True)
class ExistingTable:
    """A table that is in the database under the target's name."""

    is_marked: bool
    is_as_delivered: bool
    """Its columns and rows are as the receipt recorded. This is not looked into when it could not affect the plan."""
    column_change: ColumnChange | None
    foreign_keys: tuple[ForeignKey, ...]
    """Those that refer to the table, if it must lose columns."""


@dataclass(frozen=True)
class TableObservation:
    """A target in a database, as a run found it."""

    table: TableName
    receipt: TableReceipt | None
    existing: ExistingTable | None
    claim: Claim


@dataclass(frozen=True)
class TableWork:
    """What executing the plan of a database table takes."""

    keys: tuple[str, ...]
    """The keys of a merge, as our table spells them."""
    is_out_of_date: bool
    """False if the rows are delivered only because the run is a full one."""


def goal_of(write: Write, manifest: Manifest) -> str:
    """A digest of all that decides what the database table should hold."""
    nested_types = [column.type for column in manifest.content.columns if column.type.endswith(("]", ")"))]
    if any(map(may_hold_nan, nested_types)):
        # Such columns may be delivered as JSON, so how it spells NaN is part of the goal.
        return digest(manifest.data_version, write.spec.keys, {"not_finite": "null"})
    return digest(manifest.data_version, write.spec.keys)


def plan_table(write: Write, manifest: Manifest, found: TableObservation, options: RunOptions) -> Plan[TableWork]:
    """What a run must do to make the database table equal to ours. Raises an error if it may not."""
    check_claim(found.claim, take_over=options.take_over)
    goal = goal_of(write, manifest)
    reasons = _reasons(goal, found)
    if not reasons and not options.full:
        return Plan(goal=goal, record_only=must_record_owner(found.claim))

    if found.existing:
        if not is_created_by_us(found) and not write.spec.replace_existing:
            raise ForeignTableError(found.table, write.locate("table"))
        _check_dropped_columns(found.table, found.existing)
    keys = [find_column(manifest.content.columns, key, write.locate("keys")).name for key in write.spec.keys]
    work = TableWork(tuple(dict.fromkeys(keys)), is_out_of_date=bool(reasons))
    return Plan(reasons or ("every row is compared again",), 1, goal, work=work)


def is_created_by_us(found: TableObservation) -> bool:
    """Whether the table is one that nyc_flows created, or will create."""
    existing, receipt = found.existing, found.receipt
    if existing is None or existing.is_marked:
        return True
    # A table that never carried the mark can be recognised only by its content.
    return receipt is not None and receipt.created and not receipt.marked and existing.is_as_delivered


def _reasons(goal: str, found: TableObservation) -> tuple[str, ...]:
    if found.receipt is None:
        return ("not delivered yet",)
    if found.receipt.goal != goal:
        return ("the table or the settings changed",)
    if found.existing is None:
        return (f"{found.table} dropped at the destination",)
    if not found.existing.is_as_delivered:
        return (f"{found.table} altered at the destination",)
    return ()


def _check_dropped_columns(table: TableName, existing: ExistingTable) -> None:
    dropped = {name.lower() for name in existing.column_change.dropped} if existing.column_change else set()
    for key in existing.foreign_keys:
        for name in key.referred_columns:
            if name.lower() in dropped:
                referrer = key.table or "another table"
                problem = f"{table} would lose its column '{name}', which a foreign key of {referrer} refers to."
                raise FlowsError(f"{problem} Keep the column, or drop the foreign key.")
