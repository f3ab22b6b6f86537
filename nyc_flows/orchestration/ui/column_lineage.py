"""The input columns that each of an asset's columns comes from, as Dagster's metadata."""

from collections.abc import Mapping

import dagster as dg

from nyc_flows.model.errors import FlowsError
from nyc_flows.model.manifest import Manifest
from nyc_flows.model.schema import Schema
from nyc_flows.orchestration.history import CODE_VERSION_TAG, histories
from nyc_flows.orchestration.names import asset_key
from nyc_flows.orchestration.versions import code_version
from nyc_flows.spec.components import Component, Transform
from nyc_flows.spec.project import Project

_LABEL = "dagster/column_lineage"


def transform_lineage(
    instance: dg.DagsterInstance,
    project: Project,
    transform: Transform,
    inputs: Mapping[str, Manifest],
    columns: Schema,
) -> dict[str, object]:
    """The metadata for a transform, which is empty if its code cannot be followed, as a pandas function cannot.

    Finding it takes a compilation, so the last materialization's is used again while the code and columns stand.
    """
    if transform.spec.language == "pandas" or not inputs:
        return {}
    last = histories(instance, [transform.ref])[transform.ref]
    shown = last.materialization.metadata if last.materialization else {}
    schema = shown.get("dagster/column_schema")
    if (
        isinstance(schema, dg.TableSchemaMetadataValue)
        and [column.name for column in schema.schema.columns] == [column.name for column in columns]
        and last.tags.get(CODE_VERSION_TAG) == code_version(project, transform)
    ):
        return {_LABEL: shown[_LABEL]} if _LABEL in shown else {}
    return _traced(transform, {name: manifest.content.columns for name, manifest in inputs.items()})


def unchanged_lineage(component: Component, columns: Schema) -> dict[str, object]:
    """The metadata for a feed or a write connector, which passes its input's columns on as they are."""
    (source,) = map(asset_key, component.inputs.values())
    return {_LABEL: dg.TableColumnLineage({c.name: [dg.TableColumnDep(source, c.name)] for c in columns})}


def _traced(transform: Transform, inputs: Mapping[str, Schema]) -> dict[str, object]:
    import duckdb

    from nyc_flows.sql.lineage import all_column_origins
    from nyc_flows.transforms.compile import compile_transform

    try:
        query = compile_transform(transform, inputs)
        origins = all_column_origins(query, inputs)
    except (FlowsError, duckdb.Error):
        # As for code that only Spark can run. The table is committed by now, and needs no lineage.
        return {}
    if origins is None:
        return {}
    by_column = {
        column.name: [dg.TableColumnDep(asset_key(transform.inputs[name]), source) for name, source in sources]
        for column, sources in zip(query.columns, origins, strict=True)
    }
    return {_LABEL: dg.TableColumnLineage(by_column)}
