"""Digests of what a component is made from, cheap enough to take on every sensor tick."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from nyc_flows import __version__
from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import Content, Manifest
from nyc_flows.read import sync
from nyc_flows.spec.components import Component, Read, Table, Transform, Write
from nyc_flows.spec.project import Project
from nyc_flows.spec.targets import target_of
from nyc_flows.store.store import Store
from nyc_flows.store.tables import read_snapshot
from nyc_flows.transforms.source import code_digest

_NO_EFFECT_ON_ROWS = {"description", "priority", "paused", "checks", "chart", "engine", "access"}


def read_inputs(project: Project, store: Store, component: Component) -> dict[str, Manifest]:
    """The newest manifest of each input."""
    return {name: read_snapshot(store, project.table(ref).ref).require() for name, ref in component.inputs.items()}


def engine_version(table: Table) -> tuple[str, ...]:
    libraries = ["duckdb", "pandas"] if isinstance(table, Transform) and table.spec.pandas else ["duckdb"]
    if isinstance(table, Transform) and table.engine.type == "spark":
        libraries.append("pyspark")
    return (table.engine.type, *map(_installed, libraries))


@cache
def _installed(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return ""


def source_digest(project: Project, component: Component) -> str:
    """The component's own settings and code, as written."""
    if isinstance(component, Read):
        return sync.source_digest(project, component)
    settings = component.spec.model_dump(mode="json", exclude=_NO_EFFECT_ON_ROWS)
    if isinstance(component, Transform):
        compiler = (__version__, _installed("sqlglot"), component.dialect, engine_version(component))
        return digest(settings, component.inputs, code_digest(project, component), compiler)
    if isinstance(component, Write):
        return digest(settings, repr(target_of(component.spec, project.connection(component.spec.connection))))
    return digest(settings)


def checks_digest(table: Table) -> str:
    return digest([check.model_dump(mode="json") for check in table.spec.checks], table.dialect)


def settings_digest(project: Project, component: Component, inputs: Iterable[Manifest]) -> str:
    """All that decides a step's result, apart from the world outside the store."""
    checks = checks_digest(component) if isinstance(component, Read | Transform) else None
    return digest(source_digest(project, component), checks, [manifest.data_version for manifest in inputs])


def is_current(content: Content, source: str, inputs: Mapping[str, Manifest]) -> bool:
    """Whether a transform's table was made from exactly this code and these inputs."""
    versions = {name: manifest.data_version for name, manifest in inputs.items()}
    return (
        content.source == source
        and content.day in (None, datetime.now(UTC).date().isoformat())
        and {name: seen.data_version for name, seen in content.inputs.items()} == versions
    )
