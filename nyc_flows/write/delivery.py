"""Brings a write connector's destination up to date with its table."""

from collections.abc import Callable
from types import ModuleType

from nyc_flows.runner.job import Delivery, Options, Pending
from nyc_flows.spec.components import Write
from nyc_flows.spec.project import Project
from nyc_flows.store.manifest import Manifest
from nyc_flows.store.store import Store
from nyc_flows.write.files import export


def deliver(project: Project, write: Write, store: Store, latest: Callable[[], Manifest], options: Options) -> Delivery:
    """`latest` reads the table's newest manifest. It is called after the receipt is read, so it is never older."""
    return _kind(write).deliver(project, write, store, latest, options)


def pending(project: Project, write: Write, manifest: Manifest) -> Pending:
    """Looks at the destination, and writes nothing."""
    return _kind(write).pending(project, write, manifest)


def _kind(write: Write) -> ModuleType:
    return export
