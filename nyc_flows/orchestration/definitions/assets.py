"""One Dagster asset for each component."""

import re
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import dagster as dg

from nyc_flows.model.ref import Ref
from nyc_flows.orchestration.definitions.asset_functions import (
    Events,
    build_table,
    check_table,
    pass_to_io_manager,
    publish_feed,
)
from nyc_flows.orchestration.definitions.io_managers import STORE, StoredTable, delivery_key
from nyc_flows.orchestration.definitions.partitions import Months
from nyc_flows.orchestration.definitions.run_resource import RUN
from nyc_flows.orchestration.names import asset_key, group_name, step_name
from nyc_flows.runner.check_queries import check_names
from nyc_flows.spec.components import BrokenFlow, Component, Feed, Read, Table, Transform, Write
from nyc_flows.spec.project import Project


def component_assets(
    project: Project, refs: Sequence[Ref], months: Callable[[str], Months]
) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    """An asset for each of `refs`, and a bare key for each table from elsewhere that one of them delivers."""
    components = [project.components[ref] for ref in refs]
    loaded = {source for c in components if c.kind == "write" for source in c.inputs.values()}
    return [
        *(_component_asset(project, c, months(c.ref.flow)) for c in components),
        *(dg.AssetSpec(asset_key(ref)).with_io_manager_key(STORE) for ref in sorted(loaded - set(refs))),
    ]


def _component_asset(project: Project, component: Component, partitions: Months) -> dg.AssetsDefinition:
    match component:
        case Read():
            return _table_asset(project, component, partitions)
        case Transform():
            return _table_asset(project, component, None)
        case Write():
            return _write_asset(project, component)
        case Feed():
            return _feed_asset(project, component)


def broken_flow_ref(flow: str) -> Ref:
    """The name of the asset that stands in for a broken flow. No component's name starts with an underscore."""
    return Ref(flow, "_mistake")


def broken_flow_asset(flow: BrokenFlow, partitions: Months) -> dg.AssetsDefinition:
    """Stands in for a flow that does not load, so that its neighbours do and a run of everything still fails."""
    ref = broken_flow_ref(flow.name)
    out = dg.AssetOut(key=asset_key(ref), description=_code(str(flow.error)), group_name=group_name(flow.name))

    @dg.multi_asset(
        name=step_name(ref),
        outs={"result": out},
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def fail() -> None:
        raise dg.Failure(str(flow.error), allow_retries=False)

    return fail


def _table_asset(project: Project, table: Table, partitions: Months | None) -> dg.AssetsDefinition:
    key = asset_key(table.ref)
    checks = [
        dg.AssetCheckSpec(name, asset=key, description=_code(text), blocking=bool(check and check.severity == "error"))
        for (name, text), check in zip_longest(check_names(table), table.spec.checks)
    ]

    # Only an asset that can be subset may leave its checks out, as a paused one does.
    @dg.multi_asset(
        **_asset_arguments(project, table, STORE),
        deps=_deps(table),
        check_specs=checks,
        can_subset=bool(checks),
        partitions_def=partitions,
    )
    def step(context: dg.AssetExecutionContext) -> Events:
        if context.selected_asset_keys:
            yield from build_table(context, table.ref, partitions)
        else:
            yield from check_table(context, table.ref)

    return step


def _write_asset(project: Project, write: Write) -> dg.AssetsDefinition:
    ins = {"table": dg.AssetIn(_deps(write)[0])}

    @dg.multi_asset(**_asset_arguments(project, write, delivery_key(write)), ins=ins)
    def step(context: dg.AssetExecutionContext, table: StoredTable) -> Events:
        yield from pass_to_io_manager(context, write.ref, table)

    return step


def _feed_asset(project: Project, feed: Feed) -> dg.AssetsDefinition:
    @dg.multi_asset(**_asset_arguments(project, feed, STORE), deps=_deps(feed))
    def step(context: dg.AssetExecutionContext) -> Events:
        yield from publish_feed(context, feed.ref)

    return step


def _asset_arguments(project: Project, component: Component, io_manager: str) -> dict[str, Any]:
    """The arguments for a multi_asset with one output. A plain asset cannot name its step apart from its key."""
    ref = component.ref
    out = dg.AssetOut(
        key=asset_key(ref),
        io_manager_key=io_manager,
        is_required=False,
        group_name=ref.flow,
        description=_description(project, component),
        kinds=_kinds(project, component),
        tags={"nyc_flows/kind": component.kind},
        metadata={"service": component.service, "owner": project.flows[ref.flow].owner},
    )
    # Among equals a feed goes first: its subscribers start as soon as its table is committed.
    priority = 2 * project.priorities[ref] + (1 if ref in project.feeds else 0)
    return {
        "name": step_name(ref),
        "outs": {"result": out},
        "op_tags": {"dagster/priority": str(priority)},
        "required_resource_keys": {RUN},
        "backfill_policy": dg.BackfillPolicy.single_run(),
    }


def _deps(component: Component) -> list[dg.AssetKey]:
    return [asset_key(source) for source in dict.fromkeys(component.inputs.values())]


def _description(project: Project, component: Component) -> str:
    parts = [component.spec.description or _summary(component)]
    if paused := project.held.get(component.ref):
        parts.insert(0, "**Paused.**" if paused == component.ref else f"**Held** while `{paused}` is paused.")
    if isinstance(component, Transform) and component.sql:
        parts.append(_code(component.sql, "sql"))
    return "\n\n".join(parts)


def _summary(component: Component) -> str:
    inputs = ", ".join(f"`{name}`" for name in component.inputs)
    match component:
        case Read():
            return f"Reads the connection `{component.spec.connection}`"
        case Transform():
            return f"Computed from {inputs}" if inputs else "Computed from no other table"
        case Write():
            return f"Delivers {inputs} to the connection `{component.spec.connection}`"
        case Feed():
            return f"Publishes {inputs}"


def _kinds(project: Project, component: Component) -> set[str]:
    kinds = {"paused"} if component.ref in project.held else set()
    if isinstance(component, Transform):
        language = component.spec.language
        return kinds | {component.engine.type, "yaml" if language == "nodes" else language}
    return kinds | {component.kind}


def _code(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"
