"""Chooses how a query is divided into slices, from the query alone."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice, product

from sqlglot import exp

from nyc_flows.model.schema import TIME_TYPES, Schema
from nyc_flows.planner.clauses import aggregates
from nyc_flows.planner.combine import Describe, combine
from nyc_flows.planner.slicing import Slicing
from nyc_flows.planner.split import Division, NotSplitError
from nyc_flows.sql import catalog
from nyc_flows.sql.analysis import Analysis
from nyc_flows.sql.query import input_name

# Past this many ways to divide the inputs the search stops, and the query gets the best found, or `full`.
_MAX_DIVISIONS = 400


def choose_slicing(analysis: Analysis, inputs: Mapping[str, Schema], describe: Describe) -> Slicing:
    tree = analysis.tree
    if tree is None:
        return Slicing.full(analysis.obstacle or "")
    if volatile := next(filter(catalog.is_volatile, tree.walk()), None):
        return Slicing.full(f"{volatile.sql('duckdb').lower()}, which differs between runs")
    names = _inputs_by_preference(tree, inputs)
    if not names:
        return Slicing.full("a query with no input")

    refusals: list[str] = []
    if analysis.ordered:
        refusals.append("a final ORDER BY")
    else:
        by_month, by_slice = _by_month(tree, names, analysis.reads, refusals), _map(tree, names, refusals)
        # A month needs a probe and a slice does not, so months must divide more inputs to be worth it.
        if by_month and (by_slice is None or len(by_month.divided) > len(by_slice.divided)):
            return by_month
        if by_slice:
            return by_slice
    return _combine(tree, names, describe, refusals) or Slicing.full(refusals[0])


def _inputs_by_preference(tree: exp.Query, inputs: Mapping[str, Schema]) -> list[str]:
    """In the query's order, but those with a time column first: they are the ones that grow."""
    names = dict.fromkeys(filter(None, (input_name(table.name) for table in tree.find_all(exp.Table, bfs=False))))
    return sorted(names, key=lambda name: not any(column.type in TIME_TYPES for column in inputs[name]))


def _subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    """The largest first. Single inputs are always reached, however many there are."""
    larger = (subset for size in range(len(names), 1, -1) for subset in combinations(names, size))
    yield from islice(larger, _MAX_DIVISIONS)
    yield from combinations(names, 1)


def _by_month(tree: exp.Query, names: list[str], reads: Mapping[str, Schema], refusals: list[str]) -> Slicing | None:
    times = {name: [c for c in reads[name] if c.type in TIME_TYPES] for name in names}
    keyings = (
        dict(zip(subset, columns, strict=True))
        for subset in _subsets([name for name in names if times[name]])
        for columns in product(*(times[name] for name in subset))
    )
    for keys in islice(keyings, _MAX_DIVISIONS):
        try:
            if split := Division({name: column.name for name, column in keys.items()}).relation(tree):
                return Slicing("by_month", keys, split.presence)
        except NotSplitError as refusal:
            refusals.append(str(refusal))
    return None


def _map(tree: exp.Query, names: list[str], refusals: list[str]) -> Slicing | None:
    for subset in _subsets(names):
        try:
            Division(dict.fromkeys(subset)).relation(tree)
            return Slicing("map", dict.fromkeys(subset))
        except NotSplitError as refusal:
            refusals.append(str(refusal))
    return None


def _combine(tree: exp.Query, names: list[str], describe: Describe, refusals: list[str]) -> Slicing | None:
    candidates = [select for select in tree.find_all(exp.Select) if select.args.get("group") or aggregates(select)]
    for subset in _subsets(names):
        for aggregation in candidates:
            # Every divided input must reach the result only through this aggregation, and by row-wise work.
            division = Division(dict.fromkeys(subset), aggregation)
            if division.divides(aggregation) and division.is_whole(tree):
                try:
                    return Slicing("combine", dict.fromkeys(subset), combination=combine(tree, aggregation, describe))
                except NotSplitError as refusal:
                    refusals.insert(0, str(refusal))
    return None
