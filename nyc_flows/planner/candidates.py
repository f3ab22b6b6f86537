"""Turns a query's proven divisions into candidate strategies, and ranks them by what a typical change would cost."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from nyc_flows.model.digest import digest
from nyc_flows.model.manifest import InputSize, Strategy
from nyc_flows.model.periods import Unit
from nyc_flows.model.schema import TIME_TYPES
from nyc_flows.planner.divisions import ProvenDivision
from nyc_flows.planner.plan_facts import PlanFacts
from nyc_flows.sql import operators
from nyc_flows.sql.expressions import AggregateCall
from nyc_flows.sql.operators import Operator

SecondStep = Literal["aggregation", "distinct", "top", "sort", "other"]
"""What is done to the parts' results: merging an aggregation, DISTINCT, a top-N, ORDER BY, or any other work."""

LARGE_FROM_ROWS = 200_000
"""Below this, an input is too small for the choice to matter, and is not measured."""

# Rough shares of an input's rows that a typical change in it puts through the query. Only their order matters.
_BY_SLICE = 0.05
_BY_PERIOD: dict[Unit, float] = {"month": _BY_SLICE, "week": 0.06, "quarter": 0.15, "year": 0.32}
_BY_KEY = 0.3
_BY_JOIN_KEY = 0.35
_UNREDUCED = 0.6
"""For a first step that hands most of its rows on to a second step, which is then most of the work."""
_STATIC = 0.02
"""How often an input of one slice changes, compared with one that has many."""

_REDUCING = (operators.Aggregation, operators.Deduplication, operators.Windowing)
_SELECT_LIST = (operators.Projection, operators.Deduplication, operators.SetOperation)


@dataclass(frozen=True)
class Candidate:
    """A sound strategy for a query, for which no SQL has been made yet."""

    strategy: Strategy
    divisions: tuple[ProvenDivision, ...]
    """One, or for `by_key` several that hold up to the same operator."""
    first_step: Operator
    """The operator whose rows are stored for each part."""
    second_step: SecondStep | None = None

    @property
    def division(self) -> ProvenDivision:
        """The first of the divisions. They all divide the same inputs."""
        return self.divisions[0]

    @property
    def name(self) -> str:
        """The same for this candidate whenever the query is planned."""
        keys = [(sorted(division.columns.items()), division.unit) for division in self.divisions]
        return digest(self.strategy, self.second_step, keys)


def candidates_from(divisions: Iterable[ProvenDivision], plan: PlanFacts) -> list[Candidate]:
    """Every strategy that the divisions allow. Keys that hold up to the same operator become one candidate."""
    found: dict[object, Candidate] = {}
    for division in divisions:
        for candidate in _of_division(division, plan):
            if candidate.strategy != "by_key":
                found.setdefault(candidate.name, candidate)
                continue
            place = (candidate.first_step, frozenset(division.columns))
            if known := found.get(place):
                candidate = replace(known, divisions=(*known.divisions, division))
            found[place] = candidate
    return list(found.values())


def _of_division(division: ProvenDivision, plan: PlanFacts) -> Iterator[Candidate]:
    above, top = division.above, division.top
    if not division.is_keyed and not division.has_other_readers:
        if isinstance(above, operators.Aggregation) and not above.of_one_row:
            yield Candidate("combine", (division,), above, "aggregation")
        elif isinstance(above, operators.Deduplication) and len(set(above.keys)) >= len(above.columns):
            yield Candidate("combine", (division,), above, "distinct")

    second_step = _second_step(division, plan)
    first_step = top if second_step != "other" else _select_beneath(top, division, plan)
    if first_step is None or not _is_worth_storing(first_step, second_step):
        return
    if not division.is_keyed:
        yield Candidate("map", (division,), first_step, second_step)
        return
    if division.unit:
        yield Candidate("by_month", (division,), first_step, second_step)
    shown = [first_step.columns[position].type for position in division.split.keys.plain if first_step is top]
    if any(not division.unit or type_ in TIME_TYPES for type_ in shown) or first_step is not top:
        yield Candidate("by_key", (division,), first_step, second_step)


def _second_step(division: ProvenDivision, plan: PlanFacts) -> SecondStep | None:
    above = division.above
    if above is None:
        return None
    if division.has_other_readers:
        return "other"
    if isinstance(above, operators.Sorting):
        is_limited = any(isinstance(one, operators.RowLimit) and above in one.children for one in plan.operators)
        return "top" if is_limited else "sort"
    is_sorted = isinstance(above, operators.RowLimit) and isinstance(division.top, operators.Sorting)
    return "top" if is_sorted else "other"


def _select_beneath(top: Operator, division: ProvenDivision, plan: PlanFacts) -> Operator | None:
    """The highest operator at or beneath `top` that can be the result of a subquery, and reads all divided inputs."""
    while not isinstance(top, _SELECT_LIST):
        below = [one for one in operators.own_children(top) if plan.inputs_beneath[one] & division.columns.keys()]
        if len(below) != 1:
            return None
        (top,) = below
    return top


def _is_worth_storing(first_step: Operator, second_step: SecondStep | None) -> bool:
    """A first step that only passes its input's rows on would store a copy of them, and save nothing."""
    if second_step in (None, "top"):
        return True
    useful = (*_REDUCING, operators.Joining, operators.RowFilter)
    return _has(first_step, useful)


def _has(operator: Operator, kinds: tuple[type[Operator], ...]) -> bool:
    return any(isinstance(one, kinds) for one in operators.bottom_up(operator))


def typical_cost(
    candidate: Candidate, followed: Collection[str], sizes: Mapping[str, InputSize], plan: PlanFacts
) -> float:
    """The share of the query's work that a typical change repeats. Inputs count by their rows and how they grow."""
    names = plan.inputs_beneath[plan.root]
    growing = {name for name in names if sizes[name].slices > 1}
    weights = {name: (sizes[name].rows + 1) * (1 if name in growing or not growing else _STATIC) for name in names}
    divided = candidate.division.columns.keys()
    share = _share_of_divided(candidate, sizes, plan)
    if not candidate.division.is_keyed and growing and growing.isdisjoint(divided):
        # One slice, which every change of the inputs that do grow reopens.
        share = 1

    def share_of(name: str) -> float:
        if name in divided:
            return share
        return max(share, _BY_JOIN_KEY) if name in followed else 1

    return round(sum(weight * share_of(name) for name, weight in weights.items()) / sum(weights.values()), 9)


def _share_of_divided(candidate: Candidate, sizes: Mapping[str, InputSize], plan: PlanFacts) -> float:
    division = candidate.division
    if candidate.strategy == "combine":
        is_small = sum(sizes[name].rows for name in division.columns) < LARGE_FROM_ROWS
        # On a large input, the partial results are measured to see whether there are few groups or many.
        return _BY_JOIN_KEY if is_small and _is_usually_by_entity(candidate, plan) else _BY_SLICE
    if candidate.second_step in ("sort", "other") and not _has(candidate.first_step, _REDUCING):
        return _UNREDUCED
    if candidate.strategy == "by_key":
        share = _BY_KEY if not all(one.unit for one in candidate.divisions) else _BY_JOIN_KEY + 0.01
    else:
        share = _BY_PERIOD[division.unit] if division.unit else _BY_SLICE
    return share + 0.02 if candidate.second_step == "other" else share


def _is_usually_by_entity(candidate: Candidate, plan: PlanFacts) -> bool:
    """Whether the query is of a kind that is mostly written with many groups, for which `by_key` is better."""
    if candidate.second_step == "distinct":
        return True
    calls = [call for call in candidate.first_step.columns if isinstance(call, AggregateCall)]
    is_joined_back = plan.inputs_beneath[plan.root] != plan.inputs_beneath[candidate.first_step]
    return is_joined_back or any(call.distinct or call.name.startswith(("arg", "max_by", "min_by")) for call in calls)


def preference(candidate: Candidate) -> tuple[int, ...]:
    """Among candidates that cost the same, lower is better: one step before two, and slices before periods."""
    is_other_second_step = candidate.second_step is not None and candidate.strategy != "combine"
    order = ("map", "by_month", "combine", "by_key").index(candidate.strategy)
    return int(is_other_second_step), order, -len(candidate.division.columns)
