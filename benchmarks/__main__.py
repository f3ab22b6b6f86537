"""The command line. Progress goes to standard error and the report to standard output."""

import tempfile
from pathlib import Path

import click

from benchmarks.cases import CASES, Bench
from benchmarks.data import Data
from benchmarks.measure import BenchmarkError
from benchmarks.peers import Peers
from benchmarks.report import render

_HOME = Path(__file__).resolve().parents[1] / ".nyc_flows/bench"


@click.command()
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="A share of the full size.")
@click.option("--cases", default=",".join(CASES), show_default=True, help="Which to run, with commas between.")
@click.option("--runs", type=click.IntRange(1), help="Runs of each command. By default up to 5, as fit in 65 s.")
def main(scale: float, cases: str, runs: int | None) -> None:
    """Measure nyc-flows and its peers. The data is kept in .nyc_flows/bench/data: 26 GB at full size."""
    names = cases.split(",")
    if unknown := [name for name in names if name not in CASES]:
        raise click.BadParameter(f"There is no case '{unknown[0]}'. The cases are {', '.join(CASES)}.")
    bench = Bench(Data(_HOME / "data", scale), Peers.install(_HOME / "peers"), runs)
    failures = [name for name in names if not _run_case(bench, name)]
    click.echo(render(bench.costs, scale))
    if failures:
        raise click.ClickException(f"These cases failed, and their figures are left out: {', '.join(failures)}.")


def _run_case(bench: Bench, name: str) -> bool:
    click.echo(name, err=True)
    before = set(bench.costs)
    with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=_HOME) as folder:
        try:
            CASES[name](bench, Path(folder))
        except BenchmarkError as error:
            click.echo(error, err=True)
            for figure in set(bench.costs) - before:
                del bench.costs[figure]
            return False
    return True


if __name__ == "__main__":
    main()
