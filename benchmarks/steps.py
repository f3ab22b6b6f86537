"""Times each step of one run. Start-up is left out, which a timed command cannot do."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import BenchmarkError, aside
from nyc_flows.model.outcome import Outcome
from nyc_flows.model.plan import RunOptions
from nyc_flows.model.ref import Ref

_WARM_UP_FILES = {
    "project.yaml": "connections:\n  source: {type: folder, path: source}\n",
    "bench/warm_up/flow.yaml": "read:\n  rows: {connection: source, glob: '*.csv'}\n",
    "bench/warm_up/totals.sql": "SELECT id, count(*) AS n FROM {{rows}} GROUP BY id",
    "bench/warm_up/joined.sql": "FROM {{rows}} JOIN {{totals}} USING (id)",
    "source/2020-01.csv": "id,day\n1,2020-01-01\n",
    "source/2020-02.csv": "id,day\n2,2020-02-01\n",
}


@dataclass(frozen=True)
class StepCost:
    """What one component cost in a run, and what the run says that it did."""

    cpu: float
    """Seconds, in all threads."""
    strategy: str | None
    computed: int
    slices: int
    rows: int | None
    share: float
    """The part of its largest input's rows that went through the query."""


@dataclass(frozen=True)
class RunCost:
    """What one run cost."""

    cpu: float
    """Seconds for the whole run: its steps, and the planning and recording around them."""
    steps: dict[str, StepCost]
    """By each component's name, without its flow."""


def measure_run(root: Path, select: Sequence[str] = ()) -> RunCost:
    """Runs the project at `root` in a new process, after a tiny project that loads whatever is imported lazily."""
    return aside(_warm_up_and_run, root, select)


def run_here(root: Path, select: Sequence[str] = ()) -> RunCost:
    """Does what `nyc-flows run` does, in this process. Raises an error if a component fails."""
    from nyc_flows.orchestration import launch
    from nyc_flows.spec.load import load_project

    started: dict[Ref, float] = {}
    seconds: dict[Ref, float] = {}

    def report(ref: Ref, outcome: Outcome | None) -> None:
        if outcome is None:
            started[ref] = time.process_time()
        elif ref in started:
            seconds[ref] = time.process_time() - started[ref]

    start = time.process_time()
    project = load_project(root)
    if errors := [str(flow.error) for flow in project.broken.values()]:
        raise BenchmarkError("\n".join(errors))
    outcomes = launch.run(project, project.select(select), RunOptions(), report)
    total = time.process_time() - start
    if errors := [f"{ref} failed: {outcome.error}" for ref, outcome in outcomes.items() if outcome.error]:
        raise BenchmarkError("\n".join(errors))
    return RunCost(total, {ref.name: _step_cost(outcome, seconds.get(ref, 0.0)) for ref, outcome in outcomes.items()})


def _step_cost(outcome: Outcome, cpu: float) -> StepCost:
    return StepCost(cpu, outcome.strategy, outcome.computed, outcome.slices, outcome.rows, outcome.share)


def _warm_up_and_run(root: Path, select: Sequence[str]) -> RunCost:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in _WARM_UP_FILES.items():
            file = Path(folder, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        run_here(Path(folder))
    return run_here(root, select)
