"""Times whole commands."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_RUNS = 5
_SECONDS_FOR_REPEATS = 65
_NO_TELEMETRY = {"DAGSTER_DISABLE_TELEMETRY": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1"}


class BenchmarkError(Exception):
    """A command failed or gave a wrong answer, so its figures would mean nothing."""


@dataclass(frozen=True)
class Cost:
    """What a command cost, or the median of several runs of it."""

    wall: float
    cpu: float
    """Seconds, with those of child processes."""
    memory: float
    """The peak resident size of the largest process, in GB."""
    runs: int = 1


def timed(command: Sequence[str | Path], folder: Path) -> tuple[Cost, str]:
    """Runs a command in a folder, and gives its cost and standard output."""
    # The caller's project and Dagster instance stay out of it, and Python caches bytecode as it does by default.
    left_out = ("NYC_FLOWS", "DAGSTER", "PYTHONDONT")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
    env = inherited | _NO_TELEMETRY | {"NYC_FLOWS_PROJECT": str(folder)}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        log.seek(0)
        if process.returncode:
            raise BenchmarkError(f"{' '.join(map(str, command))} failed:\n{output.read()[-3000:]}{log.read()[-3000:]}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(wall, usage.ru_utime + usage.ru_stime, peak / 1e9), output.read()


def median_of(attempt: Callable[[], Cost], runs: int | None = None) -> Cost:
    """Repeats an attempt `runs` times, or else up to five times, as far as they fit in 65 s."""
    start = time.perf_counter()
    costs = [attempt()]
    runs = runs or min(_MOST_RUNS, int(_SECONDS_FOR_REPEATS / (time.perf_counter() - start)))
    costs += [attempt() for _ in range(runs - 1)]
    return Cost(
        wall=statistics.median(cost.wall for cost in costs),
        cpu=statistics.median(cost.cpu for cost in costs),
        memory=statistics.median(cost.memory for cost in costs),
        runs=len(costs),
    )


def aside(function: Callable[..., T], *arguments: Any) -> T:
    """Calls a function in another process. This one must stay small: a command's peak starts at its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
