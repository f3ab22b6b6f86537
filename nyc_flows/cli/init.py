"""`nyc-flows init`."""

import shlex
from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--tlc",
    metavar="MONTHS",
    help="Have the flow `trips` read these real months from TLC: 2023-01..2023-03, or 2023-01.. to the present.",
)
def init(folder: Path, tlc: str | None) -> None:
    """Copy the example project into DIR, ready to run."""
    from nyc_flows.example.install import copy_example
    from nyc_flows.example.tlc import parse_months

    copy_example(folder, None if tlc is None else parse_months(tlc))
    click.echo(f"Made a project in {folder}, with generated samples in {folder / 'samples'}.")
    if tlc:
        click.echo(f"The flow `trips` downloads {tlc} from TLC. Its weather is null until you save NOAA's")
        click.echo(f"daily summaries for Central Park as {folder / 'samples/files/noaa/ghcnd_central_park.csv'}.")
    click.echo(f"\n  cd {shlex.quote(str(folder))}")
    click.echo("  nyc-flows run    # build every table")
    click.echo("  nyc-flows dev    # see them in Dagster, and keep them up to date")
