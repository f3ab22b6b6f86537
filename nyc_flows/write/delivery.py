"""Brings a write connector's destination up to date with its table."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from nyc_flows.model.manifest import Manifest
from nyc_flows.model.outcome import Delivery
from nyc_flows.model.plan import Plan, RunOptions
from nyc_flows.model.schema import Schema, find_column
from nyc_flows.spec.components import Write
from nyc_flows.spec.project import Project
from nyc_flows.store.store import Store
from nyc_flows.write.files.layout import layout_of


def deliver(
    project: Project, write: Write, store: Store, latest: Callable[[], Manifest], options: RunOptions
) -> Delivery:
    """`latest` reads the table's newest manifest. It is called after the receipt is read, so it is never older."""
    return _kind(write).deliver(project, write, store, latest, options)


def pending(project: Project, write: Write, manifest: Manifest) -> Plan:
    """Looks at the destination, and writes nothing."""
    return _kind(write).pending(project, write, manifest)


def check_columns(write: Write, columns: Schema) -> None:
    """Raises if the connector's settings do not fit a table of these columns."""
    layout_of(write, columns, ordered=False)
    for key in write.spec.keys:
        find_column(columns, key, write.locate("keys"))


def _kind(write: Write) -> ModuleType:
    # Only a database needs SQLAlchemy, which is slow to import.
    return import_module("nyc_flows.write.tables.mirror" if write.spec.table else "nyc_flows.write.files.export")
