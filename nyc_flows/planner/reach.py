"""Proves which parts of a divided query a change in one of its other inputs can affect.

The proof follows the changed rows up the plan. At each operator it knows facts about every row that may differ, such
as "its customer_id is that of a changed row". An equality in a join passes a fact on to the other side, and a fact
about one column of an input gives facts about the others, by looking up the rows that have it. The proof succeeds when
a fact arrives at a divided input. Like the proof in `split`, each rule is an allow-list.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from nyc_flows.model.schema import INTEGER_TYPES, TIME_TYPES
from nyc_flows.planner.plan_facts import PlanFacts
from nyc_flows.planner.row_sets import ChangedRows, MatchingRows, Membership, Reach, ValueSet
from nyc_flows.sql import operators
from nyc_flows.sql.expressions import ColumnRef, Expression, WindowCall, is_call, plain_columns
from nyc_flows.sql.operators import Operator

Facts = Mapping[int, Membership]
"""What is known of some of the columns of a row, by their positions."""

# CTEs that are read several times can multiply the paths through a plan. Past these limits the proof gives up.
_MOST_PATHS = 16
_MOST_STEPS = 3000
_MOST_LOOKUPS = 4
_CAST_TYPES = INTEGER_TYPES | TIME_TYPES | {"FLOAT", "DOUBLE", "VARCHAR", "UUID"}
_ROW_WISE = (operators.Projection, operators.RowFilter, operators.Sorting, operators.Expansion)
_GROUPING = (operators.Aggregation, operators.Windowing, operators.Deduplication)
_LEFT, _RIGHT = 0, 1


@dataclass(frozen=True)
class _Rows:
    """What is known of some rows of an operator."""

    facts: Facts = field(default_factory=dict)
    located: tuple[MatchingRows, ...] | None = None
    """Rows of the divided inputs. Each of these rows is in a part that holds one of those."""
    unless_null: tuple[ValueSet, ...] = ()
    is_aggregated: bool = False


class _GiveUpError(Exception):
    """The change may affect any row."""


def reach_of(changed: str, top: Operator, divided: Collection[str], plan: PlanFacts) -> Reach | None:
    """How a change in the input `changed` affects `top`, which is split. None if it may affect any part."""
    try:
        paths = _Proof(changed, divided, plan).changed_rows(top)
    except (_GiveUpError, RecursionError):
        return None
    if any(path.located is None for path in paths):
        return None
    return Reach(
        rows=tuple(dict.fromkeys(rows for path in paths for rows in path.located or ())),
        unless_null=tuple(dict.fromkeys(values for path in paths for values in path.unless_null)),
        is_aggregated=any(path.is_aggregated for path in paths),
    )


class _Proof:
    def __init__(self, changed: str, divided: Collection[str], plan: PlanFacts) -> None:
        self._changed = changed
        self._divided = divided
        self._plan = plan
        self._known: dict[Operator, list[_Rows]] = {}
        self._steps = 0

    def changed_rows(self, operator: Operator) -> list[_Rows]:
        """Every row that the change adds to `operator`, or takes from it, is described by one of these."""
        if self._changed not in self._plan.inputs_beneath[operator]:
            return []
        if operator not in self._known:
            self._known[operator] = list(self._follow_up(operator))
            if len(self._known[operator]) > _MOST_PATHS:
                raise _GiveUpError
        return self._known[operator]

    def _follow_up(self, operator: Operator) -> Iterator[_Rows]:
        if isinstance(operator, operators.InputScan):
            rows = ChangedRows(operator.input)
            yield _Rows({at: Membership(ValueSet(rows, column.name)) for at, column in enumerate(operator.schema)})
        for side, child in enumerate(operator.children):
            for path in self.changed_rows(child):
                if path.located is not None:
                    # The operators above are split, so the effect stays within these parts.
                    yield path
                elif isinstance(operator, operators.Joining):
                    yield from self._through_join(operator, side, path)
                elif isinstance(operator, operators.SetOperation):
                    yield path
                else:
                    facts = _facts_above(_columns_that_confine(operator), path.facts)
                    yield replace(
                        path, facts=facts, is_aggregated=path.is_aggregated or isinstance(operator, _GROUPING)
                    )

    def _through_join(self, join: operators.Joining, side: int, path: _Rows) -> Iterator[_Rows]:
        if join.method == "POSITIONAL" or (join.method and join.kind in ("RIGHT", "FULL")):
            raise _GiveUpError
        other = 1 - side
        own_facts = _shifted(path.facts, _offset(join, side))
        # A changed row can decide whether a row of the other side is in the result alone, or what it is matched with.
        decides_for_others = _keeps_unmatched(join, other) or (side == _RIGHT and (join.kind == "SEMI" or join.method))
        if _keeps_unmatched(join, side) or not decides_for_others:
            found = self._implied_in_join(join, own_facts)
            yield replace(path, facts=found.facts, located=found.located)
        if not decides_for_others:
            return
        matched = _across(join, side, own_facts)
        if self._plan.sees_nulls(join):
            matched, path = _with_null_rules(join, own_facts, path)
        found = self.implied(join.children[other], _shifted(matched, -_offset(join, other)))
        facts = _facts_above(dict(enumerate(join.columns)), _shifted(found.facts, _offset(join, other)))
        yield replace(path, facts=facts, located=found.located)

    def implied(self, operator: Operator, facts: Facts) -> _Rows:
        """All that follows for rows of `operator`, before or after the change, of which `facts` are known."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _GiveUpError
        found = self._follow_down(operator, facts) if facts else _Rows()
        return replace(found, facts=_best_of(facts, found.facts))

    def _follow_down(self, operator: Operator, facts: Facts) -> _Rows:
        if isinstance(operator, operators.InputScan):
            return self._look_up(operator, facts)
        if isinstance(operator, operators.Joining):
            return self._implied_in_join(operator, _facts_below(dict(enumerate(operator.columns)), facts))
        if isinstance(operator, operators.SetOperation):
            sides = [self.implied(child, facts).located for child in operator.children]
            is_located = None not in sides
            return _Rows(located=tuple(rows for side in sides for rows in side or ()) if is_located else None)
        if isinstance(operator, operators.Aggregation):
            columns = operator.always_grouped()
        elif isinstance(operator, (*_ROW_WISE, *_GROUPING, operators.RowLimit)) and len(operator.children) == 1:
            columns = dict(enumerate(operator.columns))
        else:
            return _Rows()
        found = self.implied(operator.children[0], _facts_below(columns, facts))
        return _Rows(_facts_above(columns, found.facts), found.located)

    def _look_up(self, scan: operators.InputScan, facts: Facts) -> _Rows:
        fewest = min(fact.values.rows.lookups for fact in facts.values())
        if fewest >= _MOST_LOOKUPS:
            return _Rows()
        nearest = [(scan.schema[at].name, fact) for at, fact in facts.items() if fact.values.rows.lookups == fewest]
        rows = MatchingRows(scan.input, tuple(nearest))
        if scan.input in self._divided:
            return _Rows(located=(rows,))
        rows = replace(rows, place=self._steps)
        return _Rows({at: Membership(ValueSet(rows, column.name)) for at, column in enumerate(scan.schema)})

    def _implied_in_join(self, join: operators.Joining, facts: Facts) -> _Rows:
        """`facts` count positions in the children's columns, and the result's in the join's own."""
        known = dict(facts)
        searched: list[Facts | None] = [None, None]
        # Twice round, since what one side implies may be about a column that the other side is joined on.
        for side in (_LEFT, _RIGHT, _LEFT, _RIGHT):
            offset, child = _offset(join, side), join.children[side]
            own = {at: fact for at, fact in known.items() if offset <= at < offset + len(child.columns)}
            may_be_absent = _keeps_unmatched(join, 1 - side)
            if may_be_absent:
                # Null may stand for no row at all.
                own = {at: fact for at, fact in own.items() if fact.values.null == "never"}
            if not own or own == searched[side]:
                continue
            found = self.implied(child, _shifted(own, -offset))
            if found.located is not None:
                return _Rows(located=found.located)
            searched[side] = of_side = _shifted(found.facts, offset)
            known = _best_of(known, of_side)
            if not _keeps_unmatched(join, side) and join.method != "POSITIONAL":
                known = _best_of(known, _across(join, side, of_side))
        return _Rows(_facts_above(dict(enumerate(join.columns)), known))


def _keeps_unmatched(join: operators.Joining, side: int) -> bool:
    """Whether a row of this side can be in the join's result without a match on the other."""
    return join.kind in (("LEFT", "FULL", "SINGLE", "ANTI", "MARK") if side == _LEFT else ("RIGHT", "FULL"))


def _offset(join: operators.Joining, side: int) -> int:
    return len(join.children[0].columns) if side == _RIGHT else 0


def _columns_that_confine(operator: Operator) -> dict[int, Expression]:
    """The output columns through which a fact about a changed row holds for every row that it affects."""
    columns = dict(enumerate(operator.columns))
    if isinstance(operator, _ROW_WISE):
        return columns
    if isinstance(operator, operators.Aggregation):
        return operator.always_grouped()
    if isinstance(operator, operators.Deduplication):
        shared = plain_columns(operator.keys)
    elif isinstance(operator, operators.Windowing):
        partitions = (plain_columns(call.partition) for call in operator.columns if isinstance(call, WindowCall))
        shared = set.intersection(*partitions)
    else:
        raise _GiveUpError
    return {at: column for at, column in columns.items() if isinstance(column, ColumnRef) and column.position in shared}


def _across(join: operators.Joining, side: int, facts: Facts) -> dict[int, Membership]:
    """What the join's equalities say of the rows that match a row of `side` with these facts."""
    found: dict[int, Membership] = {}
    for equality in join.equalities():
        own, other = (equality.left, equality.right) if side == _LEFT else (equality.right, equality.left)
        if fact := _fact_of(own, facts):
            if is_call(equality.condition, "compare_equal"):
                fact = replace(fact, values=replace(fact.values, null="never"))
            found = _best_of(found, _facts_below({0: other}, {0: fact}))
    return found


def _with_null_rules(join: operators.Joining, facts: Facts, path: _Rows) -> tuple[dict[int, Membership], _Rows]:
    """For NOT IN: a null that comes or goes affects every row, and any change can affect the rows that are null."""
    for equality in join.equalities():
        if fact := _fact_of(equality.right, facts):
            with_null = replace(fact, values=replace(fact.values, null="always"))
            guarded = replace(path, unless_null=(*path.unless_null, fact.values))
            return _facts_below({0: equality.left}, {0: with_null}), guarded
    return {}, path


def _column_behind(expression: Expression) -> tuple[int, tuple[str, ...]] | None:
    """For a column under some casts: its position, and the types that it is cast to in turn."""
    casts: tuple[str, ...] = ()
    while not isinstance(expression, ColumnRef):
        # A type with parameters cannot be written out again from its name in the plan.
        if not is_call(expression, "operator_cast") or expression.type not in _CAST_TYPES:
            return None
        (operand,) = expression.operands
        # Integers of all widths compare, print and convert alike.
        if not {operand.type, expression.type} <= INTEGER_TYPES:
            casts = (expression.type, *casts)
        expression = operand
    return expression.position, casts


def _fact_of(expression: Expression, facts: Facts) -> Membership | None:
    """What is known of `expression`, given facts about the columns that it is over."""
    position, casts = _column_behind(expression) or (-1, ())
    fact = facts.get(position)
    if fact is None or not casts:
        return fact
    if fact.casts:
        return Membership(fact.values) if fact.casts == casts else None
    return Membership(replace(fact.values, casts=fact.values.casts + casts))


def _facts_above(columns: Mapping[int, Expression], facts: Facts) -> dict[int, Membership]:
    """Facts about an operator's output `columns`, from facts about its children's."""
    return {at: fact for at, column in columns.items() if (fact := _fact_of(column, facts))}


def _facts_below(columns: Mapping[int, Expression], facts: Facts) -> dict[int, Membership]:
    """Facts about the columns of an operator's children, from facts about its output `columns`."""
    found: dict[int, Membership] = {}
    for at, fact in facts.items():
        if at in columns and (behind := _column_behind(columns[at])):
            position, casts = behind
            found = _best_of(found, {position: replace(fact, casts=casts + fact.casts)})
    return found


def _best_of(known: Facts, more: Facts) -> dict[int, Membership]:
    """For each column, the fact that is cheapest to test. Both hold, so dropping one is sound."""

    def cost(fact: Membership) -> tuple[int, bool]:
        return fact.values.rows.lookups, fact.values.null != "never"

    return {**known, **{at: fact for at, fact in more.items() if at not in known or cost(fact) < cost(known[at])}}


def _shifted(facts: Facts, offset: int) -> dict[int, Membership]:
    return {at + offset: fact for at, fact in facts.items()}
