"""The tables that set default settings against `strategy: full`."""

import csv
from collections.abc import Iterator
from pathlib import Path

from benchmarks.markdown import ratio, table
from benchmarks.results import ChangeCost, QueryCost, Results

_COSTS = ("CPU s", "With `full`", "Ratio")


def incremental_tables(results: Results) -> list[str]:
    """Whole flows, single shapes, the dearest query of each change, and planning."""
    changes = results.changes
    planning = [(cost.query, *_costs(cost.planning, cost.running)) for cost in results.planning]
    return [
        table(("Flow", "Change", *_COSTS, "Transforms alone", "`share` of a third or less"), _flows(changes)),
        table(("Change", "Shape", "Strategy", "`share`", *_COSTS), _shapes(changes)),
        table(("Flow", "Change", "Highest ratio", *_COSTS, "Most extra CPU s"), _dearest(changes)),
        table(("Query", "Planning, CPU s", "Running in DuckDB", "Ratio"), planning),
    ]


def write_queries(results: Results, file: Path) -> None:
    """Writes a CSV file with a line for each query after each change."""
    with file.open("w", newline="") as output:
        writer = csv.writer(output)
        writer.writerow(["flow", "change", "query", "strategy", "computed", "slices", "share", "cpu", "full_cpu"])
        for cost in results.changes:
            for query in cost.queries:
                step = query.default
                work = [step.strategy, step.computed, step.slices, step.share]
                seconds = [f"{step.cpu:.3f}", f"{query.full.cpu:.3f}"]
                writer.writerow([cost.case, cost.change, query.name, *work, *seconds])


def _flows(changes: list[ChangeCost]) -> Iterator[tuple[str, ...]]:
    for cost in changes:
        if cost.flow:
            default = sum(query.default.cpu for query in cost.queries)
            full = sum(query.full.cpu for query in cost.queries)
            whole = _costs(cost.flow.default, cost.flow.full)
            yield cost.case, cost.change, *whole, ratio(default, full), _small_shares(cost.queries)


def _small_shares(queries: list[QueryCost]) -> str:
    return f"{sum(query.default.share <= 1 / 3 for query in queries)} of {len(queries)}"


def _shapes(changes: list[ChangeCost]) -> Iterator[tuple[object, ...]]:
    for cost in changes:
        if cost.lists_queries:
            for query in cost.queries:
                step = query.default
                yield cost.change, query.name, step.strategy, f"{step.share:.2g}", *_costs(step.cpu, query.full.cpu)


def _dearest(changes: list[ChangeCost]) -> Iterator[tuple[str, ...]]:
    """A ratio overstates a query that costs next to nothing, so the largest difference is given too."""
    for cost in changes:
        ran = [query for query in cost.queries if query.full.cpu]
        by_ratio = max(ran, key=lambda query: query.default.cpu / query.full.cpu)
        by_difference = max(ran, key=_extra_seconds)
        extra = f"{_extra_seconds(by_difference):.2f} ({by_difference.name})"
        yield cost.case, cost.change, by_ratio.name, *_costs(by_ratio.default.cpu, by_ratio.full.cpu), extra


def _extra_seconds(query: QueryCost) -> float:
    return query.default.cpu - query.full.cpu


def _costs(ours: float, theirs: float) -> tuple[str, str, str]:
    return f"{ours:.2f}", f"{theirs:.2f}", ratio(ours, theirs)
