"""Checks a project's names and types without building it."""

from collections.abc import Iterable

from nyc_flows.inspection.rehearsal import Rehearsal, rehearse
from nyc_flows.model.errors import FlowsError
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import find_column
from nyc_flows.runner.checks import failing_rows
from nyc_flows.runner.contract import refuse_broken_columns, refuse_removed_feeds
from nyc_flows.spec.components import Component, Feed, Write
from nyc_flows.spec.project import Project
from nyc_flows.store.store import Store


def validate(project: Project, refs: Iterable[Ref]) -> list[str]:
    """Every mistake found. What depends on a mistaken table is not looked at."""
    mistakes: dict[Ref, str] = {}
    with rehearse(project) as rehearsal:
        for ref in refs:
            if mistakes and not mistakes.keys().isdisjoint(project.upstream([ref])):
                continue
            try:
                _check(rehearsal, project.components[ref])
            except FlowsError as error:
                mistakes[ref] = project.secrets.redact(str(error))
    return list(dict.fromkeys(mistakes.values()))


def _check(rehearsal: Rehearsal, component: Component) -> None:
    project, store = rehearsal.project, Store(rehearsal.project.store)
    refuse_removed_feeds(project, store, component.ref.flow)
    columns = rehearsal.columns(component.ref)
    if isinstance(component, Feed):
        refuse_broken_columns(project, store, component, columns)
    elif isinstance(component, Write):
        from nyc_flows.write.delivery import check_columns

        check_columns(component, columns)
    else:
        for index in range(len(component.spec.checks)):
            failing_rows(component, index, columns)
        if chart := component.spec.chart:
            for key in chart.given("x", "y", "series"):
                find_column(columns, getattr(chart, key), component.locate("chart", key))
