"""The arguments that several commands take."""

import click

from nyc_flows.spec.project import Project

selection = click.argument("select", nargs=-1, metavar="[SERVICE|FLOW|FLOW.NAME]...")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
row_format = click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table")


def current_project() -> Project:
    from nyc_flows.example.install import ensure_samples
    from nyc_flows.spec.load import find_project, load_project

    project = load_project(find_project(click.get_current_context().find_root().params["project"]))
    ensure_samples(project)
    return project
