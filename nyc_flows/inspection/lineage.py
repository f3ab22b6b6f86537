"""Follows a column back through transforms and feeds to the read connectors."""

from dataclasses import dataclass

from nyc_flows.inspection.preview import Preview
from nyc_flows.model.errors import FlowsError, ProjectError
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import Column, find_column
from nyc_flows.spec.components import Read, Transform
from nyc_flows.sql.lineage import column_origins


@dataclass(frozen=True)
class Lineage:
    """A column, and the columns that it is computed from."""

    column: str
    type: str
    kind: str
    exact: bool
    """False where the code cannot be followed, and every input column is listed."""
    sources: tuple["Lineage", ...]


def trace(preview: Preview, ref: Ref, name: str) -> Lineage:
    """The lineage of the column `name` of a component, back to the read connectors."""
    component, columns = preview.project.components[ref], preview.columns(ref)
    try:
        column = find_column(columns, name)
    except FlowsError as error:
        raise ProjectError(f"{ref}: {error}") from None
    exact, origins = True, [(source, column.name) for source in component.inputs]
    if isinstance(component, Transform):
        exact, origins = _origins(preview, component, column)
    sources = () if isinstance(component, Read) else (trace(preview, component.inputs[i], c) for i, c in origins)
    return Lineage(f"{ref}.{column.name}", column.type, component.kind, exact, tuple(sources))


def _origins(preview: Preview, transform: Transform, column: Column) -> tuple[bool, list[tuple[str, str]]]:
    inputs, query = preview.input_columns(transform), preview.query_of(transform.ref)
    origins = column_origins(query, inputs, [c.name for c in query.columns].index(column.name)) if query else None
    if origins is not None:
        return True, list(origins)
    return False, [(name, c.name) for name, columns in inputs.items() for c in columns]
