"""The project as Dagster loads it.

`-m nyc_flows.definitions` finds `defs`, which holds every service. The attribute `service_NAME` is one service's code
location, and `other_services` holds those that the bundled example's workspace.yaml cannot know of.
"""

import dagster as dg

from nyc_flows.example.install import ensure_samples
from nyc_flows.model.errors import ProjectError, suggest
from nyc_flows.orchestration.locations import SERVICE_PREFIX, merged_definitions, service_definitions
from nyc_flows.orchestration.watch import current_project
from nyc_flows.spec.load import EXAMPLE, find_project
from nyc_flows.spec.project import Project


@dg.definitions
def defs() -> dg.Definitions:
    return merged_definitions(_project())


def __getattr__(name: str) -> object:
    if name == "other_services":
        return dg.definitions(_other_services)
    if name.startswith(SERVICE_PREFIX):
        return dg.definitions(lambda: _service(name.removeprefix(SERVICE_PREFIX)))
    raise AttributeError(name)


def _service(name: str) -> dg.Definitions:
    project = _project()
    if name not in (*project.services, *_example_services()):
        raise ProjectError(f"{project.root} has no service '{name}'.{suggest(name, project.services)}")
    return service_definitions(project, [name])


def _other_services() -> dg.Definitions:
    project = _project()
    return service_definitions(project, set(project.services) - _example_services())


def _example_services() -> set[str]:
    return {file.parent.parent.name for file in EXAMPLE.glob("*/*/flow.yaml")}


def _project() -> Project:
    project = current_project(find_project())
    ensure_samples(project)
    return project
