"""The figures and the targets, as markdown."""

import os
import platform
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import psutil

from benchmarks import peers
from benchmarks.measure import Cost

FIRST_BUILD = "first build of a month"
TENFOLD = "first build at ten times the rows"
REBUILD = "rebuild of 25 months"
NEW_MONTH = "a new month on 24"
SECOND_MONTH = "a new month on 1"
CORRECTED_DAY = "a corrected day of weather"
IDLE = "nothing changed"
PLAN = "`plan`"
STATUS = "`status`"
TRIVIAL = "a trivial `dagster asset materialize`"
MANY_OBJECTS = "first build of 10,000 objects"
FEW_OBJECTS = "the same rows in 10 objects"
ONE_MORE_OBJECT = "one more object on 10,000"
MANY_IDLE = "nothing changed in 10,000 objects"
LARGE_PROJECT = "loading 300 components"
SMALL_PROJECT = "loading 10 components"

_MOST_GB = 2.5


@dataclass(frozen=True)
class Ratio:
    subject: str
    against: str
    at_most: float | None = None
    """The target for wall time."""


RATIOS = (
    Ratio(FIRST_BUILD, peers.DBT, 0.85),
    Ratio(FIRST_BUILD, peers.BY_HAND, 1.15),
    Ratio(FIRST_BUILD, peers.PANDAS),
    Ratio(FIRST_BUILD, peers.FUSED),
    Ratio(TENFOLD, FIRST_BUILD, 11),
    Ratio(NEW_MONTH, REBUILD, 1 / 8),
    Ratio(NEW_MONTH, SECOND_MONTH, 1.3),
    Ratio(CORRECTED_DAY, REBUILD, 1 / 20),
    Ratio(IDLE, TRIVIAL, 2),
    Ratio(PLAN, TRIVIAL, 1),
    Ratio(STATUS, TRIVIAL, 1),
    Ratio(MANY_OBJECTS, FEW_OBJECTS, 3),
    Ratio(ONE_MORE_OBJECT, MANY_IDLE, 2),
    Ratio(LARGE_PROJECT, SMALL_PROJECT, 3),
)


def render(costs: Mapping[str, Cost], scale: float) -> str:
    machine = f"{os.cpu_count()} {platform.machine()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB of memory"
    size = "full size" if scale == 1 else f"{scale:g} of full size in rows and objects; the targets are for full size"
    figures = ((name, f"{c.wall:.2f}", f"{c.cpu:.2f}", f"{c.memory:.2f}", c.runs) for name, c in costs.items())
    sections = (
        f"{machine}, Python {platform.python_version()}. Generated data at {size}.",
        _table(("Command", "Wall s", "CPU s", "Peak GB", "Runs"), figures),
        _table(("Case", "Against", "Wall", "CPU", "Peak memory", "Target", "Result"), _comparisons(costs)),
    )
    return "\n\n".join(sections)


def _comparisons(costs: Mapping[str, Cost]) -> Iterator[tuple[str, ...]]:
    for ratio in RATIOS:
        if (ours := costs.get(ratio.subject)) and (theirs := costs.get(ratio.against)):
            shares = (ours.wall / theirs.wall, ours.cpu / theirs.cpu, ours.memory / theirs.memory)
            target = (f"wall {ratio.at_most:g}x", _verdict(shares[0], ratio.at_most)) if ratio.at_most else ("", "")
            yield ratio.subject, ratio.against, *(f"{share:.3g}x" for share in shares), *target
    for subject in (FIRST_BUILD, TENFOLD):
        if cost := costs.get(subject):
            yield subject, "", "", "", f"{cost.memory:.2f} GB", f"{_MOST_GB} GB", _verdict(cost.memory, _MOST_GB)


def _verdict(found: float, at_most: float) -> str:
    return "met" if found <= at_most else "missed"


def _table(header: tuple[str, ...], rows: Iterable[Iterable[object]]) -> str:
    lines = (header, ("---",) * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
