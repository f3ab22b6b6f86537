"""Finds the ways to divide a query's inputs, and how far up its plan each of them holds. Sizes play no part in it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product

from nyc_flows.model.periods import Unit
from nyc_flows.model.schema import TIME_TYPES, Column, Schema
from nyc_flows.planner.key_sources import KeySource, same_period, same_period_of_any_year, same_value
from nyc_flows.planner.plan_facts import PlanFacts
from nyc_flows.planner.split import Division, NotSplitError, Split
from nyc_flows.sql import operators
from nyc_flows.sql.expressions import Expression, WindowCall
from nyc_flows.sql.lineage import InputColumn, origins_in_plan
from nyc_flows.sql.operators import Operator

_UNITS: tuple[Unit, ...] = ("month", "week", "quarter", "year")
# Past these limits the search stops, and the query gets the best strategy that was found.
_MOST_KEYS = 12
_MOST_TRIES_FOR_A_KEY = 24
_MOST_UNION_SIDES = 64

Columns = Mapping[str, Column | None]


@dataclass(frozen=True)
class ProvenDivision:
    """Some inputs, divided in one way, and the highest operator that can then be computed part by part."""

    columns: Columns
    """Each divided input with its key column, or with None if any parts will do."""
    unit: Unit | None
    """The period of the key columns that is the key, unless their value is."""
    top: Operator
    split: Split
    above: Operator | None
    """The operator that mixes the parts. None if `top` is the whole query."""
    has_other_readers: bool = False
    """Operators other than `above` read `top` too, so `above` itself cannot be computed in two steps."""

    @property
    def is_keyed(self) -> bool:
        """Whether the parts are the values or the periods of a column."""
        return any(self.columns.values())


class DivisionSearch:
    """Tries the divisions that a plan's joins, groupings and unions suggest."""

    def __init__(self, plan: PlanFacts, inputs: Mapping[str, Schema], final_sort: Operator | None) -> None:
        """`final_sort` is the query's own ORDER BY, which unlike a subquery's must be kept."""
        self._plan = plan
        self._columns = {InputColumn(name, column.name): column for name in inputs for column in inputs[name]}
        self._final_sort = final_sort
        self._origins: dict[tuple[Operator, int], list[InputColumn]] = {}

    def error_with(self, driver: str) -> NotSplitError | None:
        """What keeps the whole query from being computed for one slice of `driver` at a time."""
        outcome = Division({driver: None}, self._plan, same_value).outcomes[self._plan.root]
        return outcome if isinstance(outcome, NotSplitError) else None

    def any_parts(self, names: Sequence[str]) -> Iterator[ProvenDivision]:
        """A division for each driving input. A union also needs one for each other side, the first of `names` to do."""
        for name in names:
            columns: dict[str, Column | None] = {name: None}
            for _ in range(_MOST_UNION_SIDES):
                division = Division(dict.fromkeys(columns), self._plan, same_value)
                if found := self._frontier(division, columns, None):
                    yield found
                added = self._drivers_for_union(division, [other for other in names if other not in columns])
                if not added:
                    break
                columns = columns | dict.fromkeys(added)

    def by_period(self) -> Iterator[ProvenDivision]:
        """The divisions by the week, month, quarter or year of a time column."""
        for related in self._related_columns(times_only=True):
            for columns in _choices(related, self._columns):
                found = [proven for unit in _UNITS if (proven := self.prove(columns, unit))]
                yield from found
                if any(proven.above in (None, self._final_sort) for proven in found):
                    break

    def by_value(self) -> Iterator[ProvenDivision]:
        """The divisions by the value of a column."""
        for related in self._related_columns(times_only=False):
            for columns in _choices(related, self._columns):
                if found := self.prove(columns, None):
                    yield found
                    if found.above in (None, self._final_sort):
                        break

    def prove(self, columns: Columns, unit: Unit | None) -> ProvenDivision | None:
        """The division by these columns, if it holds up to one operator through which all their rows pass."""
        found = self._prove_with(columns, unit, same_period(unit) if unit else same_value)
        if unit in ("month", "quarter") and not (found and found.above in (None, self._final_sort)):
            # As in GROUP BY year(t), month(t). Two keys that each hold also hold together.
            year = self._prove_with(columns, unit, same_period("year"))
            number = self._prove_with(columns, unit, same_period_of_any_year(unit))
            if year and number and year.top is number.top and (not found or year.top is not found.top):
                return replace(year, split=replace(year.split, keys=year.split.keys.shared_with(number.split.keys)))
        return found

    def _prove_with(self, columns: Columns, unit: Unit | None, source: KeySource) -> ProvenDivision | None:
        names = {name: column and column.name for name, column in columns.items()}
        return self._frontier(Division(names, self._plan, source), columns, unit)

    def _frontier(self, division: Division, columns: Columns, unit: Unit | None) -> ProvenDivision | None:
        """The highest split operator, if there is just one. Copies of it, as of a CTE read twice, count once."""
        found: list[ProvenDivision] = []
        pending: list[tuple[Operator, Operator | None]] = [(self._plan.root, None)]
        seen: set[Operator] = set()
        while pending:
            operator, above = pending.pop()
            outcome = division.outcomes[operator]
            if isinstance(outcome, Split) and not self._has_final_sort(operator):
                found.append(ProvenDivision(columns, unit, operator, outcome, above))
            elif outcome is not None and operator not in seen:
                seen.add(operator)
                pending += ((child, operator) for child in operators.own_children(operator))
        if len(found) < 2:
            return found[0] if found else None
        if len({self._plan.fingerprints[one.top] for one in found}) > 1:
            return None
        readers = {self._plan.fingerprints[one.above] for one in found if one.above}
        return replace(found[0], has_other_readers=len(readers) > 1)

    def _has_final_sort(self, operator: Operator) -> bool:
        while operator is not self._final_sort and isinstance(operator, operators.Projection):
            (operator,) = operator.children
        return operator is self._final_sort

    def _drivers_for_union(self, division: Division, names: Sequence[str]) -> list[str]:
        """An input to divide in each side of the first union of which only some sides are split."""
        for union in self._plan.operators:
            outcomes = [division.outcomes[child] for child in union.children]
            is_union = isinstance(union, operators.SetOperation) and union.kind == "UNION"
            if is_union and None in outcomes and any(isinstance(outcome, Split) for outcome in outcomes):
                sides = (child for child, outcome in zip(union.children, outcomes, strict=True) if outcome is None)
                drivers = [next(self._drivers_of(side, names), None) for side in sides]
                return [] if None in drivers else list(filter(None, drivers))
        return []

    def _drivers_of(self, side: Operator, names: Sequence[str]) -> Iterator[str]:
        for name in names:
            if name in self._plan.inputs_beneath[side] and Division({name: None}, self._plan, same_value).is_split(
                side
            ):
                yield name

    def _related_columns(self, *, times_only: bool) -> list[list[InputColumn]]:
        """Groups of input columns that the query compares with each other, or by which it groups rows."""
        groups: list[list[InputColumn]] = []
        compared: set[InputColumn] = set()
        for operator in self._plan.operators:
            for expressions, is_compared in _keys_of(operator):
                linked = list(self._origins_of(operator, expressions))
                linked = [one for one in linked if not times_only or self._columns[one].type in TIME_TYPES]
                compared.update(linked if is_compared else ())
                touching = [group for group in groups if not set(group).isdisjoint(linked)]
                groups = [group for group in groups if group not in touching]
                groups.append(list(dict.fromkeys([*(one for group in touching for one in group), *linked])))
        wanted = [group for group in groups if not compared.isdisjoint(group)]
        # Whole numbers and text are the likeliest to tell entities apart.
        wanted.sort(key=lambda group: not self._columns[group[0]].type.endswith(("INT", "INTEGER", "VARCHAR")))
        return wanted[:_MOST_KEYS]

    def _origins_of(self, operator: Operator, expressions: Iterable[Expression]) -> Iterator[InputColumn]:
        for expression in expressions:
            for position in expression.references:
                column = operator.locate(position)
                if column not in self._origins:
                    self._origins[column] = origins_in_plan(*column)
                yield from self._origins[column]


def _keys_of(operator: Operator) -> Iterator[tuple[Sequence[Expression], bool]]:
    """The sets of expressions that would have to be one key, each with whether rows are compared by it."""
    keys: Iterable[Expression] = ()
    match operator:
        case operators.Joining():
            yield from (((equality.left, equality.right), True) for equality in operator.equalities())
        case operators.SetOperation():
            width = len(operator.columns)
            for position in range(width):
                compared = operator.row_expressions[position::width]
                yield compared or [operator.columns[position]], bool(compared)
        case operators.Aggregation():
            keys = operator.always_grouped().values()
        case operators.Deduplication():
            keys = operator.keys
        case operators.Windowing():
            keys = (key for call in operator.columns if isinstance(call, WindowCall) for key in call.partition)
    yield from (([key], True) for key in keys)


def _choices(related: Sequence[InputColumn], columns: Mapping[InputColumn, Column]) -> Iterator[dict[str, Column]]:
    """Ways to take one of the related columns from each of some inputs, with the most inputs first."""
    by_input: dict[str, list[Column]] = {}
    for one in related:
        by_input.setdefault(one.input, []).append(columns[one])

    def of_size(size: int) -> Iterator[dict[str, Column]]:
        for names in combinations(by_input, size):
            for chosen in product(*(by_input[name] for name in names)):
                yield dict(zip(names, chosen, strict=True))

    larger = (choice for size in range(len(by_input), 1, -1) for choice in of_size(size))
    yield from islice(larger, _MOST_TRIES_FOR_A_KEY)
    yield from islice(of_size(1), _MOST_TRIES_FOR_A_KEY)
