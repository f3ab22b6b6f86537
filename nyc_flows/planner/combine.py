"""Divides an aggregation into partial results for each input slice, and a query that merges them.

Both are made of the user's own expressions, and neither is trusted until DuckDB has bound it and the fingerprints show
that together they compute what the whole query does.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from nyc_flows.model.schema import quote
from nyc_flows.planner.merge_rules import compares_values, rule_for
from nyc_flows.planner.partials import CallToMerge, PartialColumns
from nyc_flows.planner.split import NotSplitError
from nyc_flows.sql.aggregate_calls import is_grouping_call
from nyc_flows.sql.aggregation import AggregationParts, GroupedSelect, grouped_selects
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.catalog import function_catalog, function_name
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.expressions import AggregateCall, ColumnRef, Expression, calls_in
from nyc_flows.sql.fingerprint import PlanFingerprint, fingerprints
from nyc_flows.sql.operators import Aggregation, InputScan, Operator, Projection, bottom_up, inputs_of
from nyc_flows.sql.query import Query, view_name
from nyc_flows.sql.subqueries import inputs_named
from nyc_flows.sql.syntax import Node, nodes_in, turns_names_into_values

PARTIALS = "__partials"
"""The input name under which the merging query reads the partial results."""

_CANNOT_TAKE_APART = "an aggregation that the planner cannot take apart"
_COLLATION = "an aggregation with a collation"


@dataclass(frozen=True)
class Combination:
    """A query in two steps."""

    partial: Query
    """Runs on each slice of the divided inputs."""
    partial_inputs: frozenset[str]
    """The inputs that `partial` reads."""
    merge: str
    """Gives the query's result from all the partial results, as the input `PARTIALS`, and the undivided inputs."""


@dataclass(frozen=True)
class _BoundSelect:
    """A SELECT that aggregates, and what its keys and calls bind to in a query of their own."""

    parts: AggregationParts
    sql: str
    plan: Operator
    groups: PlanFingerprint


class Combiner:
    """Takes one query apart, at whichever of its aggregations the caller chooses."""

    def __init__(self, tree: Node, root: Operator, binder: Binder) -> None:
        """`tree` is the query's syntax tree and `root` its plan."""
        self._tree = tree
        self._root = root
        self._binder = binder
        self._fingerprints = fingerprints(root)
        self._bound_selects: dict[int, _BoundSelect | None] = {}

    def combine(self, aggregation: Aggregation, divided: Collection[str]) -> Combination:
        """The query in two steps, or `NotSplitError`. The caller proves that the aggregation's child is split."""
        _check_mergeable(aggregation)
        if turns_names_into_values(self._tree):
            raise NotSplitError(_CANNOT_TAKE_APART)
        error = NotSplitError(
            "an aggregate that is made by PIVOT or COLUMNS(…), or is in a subquery with outer columns"
        )
        for select in self._selects_like(aggregation):
            try:
                return self._take_apart(select, divided)
            except UnreadableQueryError:
                error = NotSplitError(_CANNOT_TAKE_APART)
            except NotSplitError as cause:
                error = cause
        raise error

    def _selects_like(self, aggregation: Aggregation) -> Iterator[_BoundSelect]:
        """The SELECTs that group the same rows in the same way as `aggregation`. Each is bound only when reached."""
        for index, written in enumerate(self._written_selects):
            if max(len(written.node["group_sets"]), 1) != len(aggregation.grouping_sets):
                continue
            if index not in self._bound_selects:
                self._bound_selects[index] = _bound_select(written, self._binder)
            select = self._bound_selects[index]
            if select and select.groups.rows == self._fingerprints[aggregation].rows:
                yield select

    @cached_property
    def _written_selects(self) -> list[GroupedSelect]:
        return list(grouped_selects(self._tree, self._binder))

    def _take_apart(self, select: _BoundSelect, divided: Collection[str]) -> Combination:
        columns = PartialColumns(select.parts.keys)
        select_list = self._merged_columns(select, columns)
        partial_tree = select.parts.grouped_by(columns.keys, columns.aggregates)
        partial_sql = self._binder.write(partial_tree)
        partial_columns = self._binder.columns(partial_sql)
        partial = Query(partial_sql, tuple(map(columns.stored, partial_columns)))
        self._binder.define(PARTIALS, partial.columns)

        # The values get back the types that they had before they were stored, by which they compare and combine.
        restored = ", ".join(f"CAST({one.name} AS {one.type}) AS {one.name}" for one in partial_columns)
        source = f"(SELECT {restored} FROM {quote(view_name(PARTIALS))})"
        merged_groups = f"SELECT {select_list} FROM {source} {_group_by(select)}"
        merge = self._binder.write(select.parts.reading_groups_from(merged_groups, self._tree))

        merge_plan = self._binder.plan(merge)
        binds_alike = self._fingerprints[self._root] in _with_groups_given(merge_plan, select.groups)
        if not binds_alike or set(inputs_of(merge_plan)) & set(divided):
            raise NotSplitError(_CANNOT_TAKE_APART)
        return Combination(partial, inputs_named(partial_tree), merge)

    def _merged_columns(self, select: _BoundSelect, partial: PartialColumns) -> str:
        """The select list that gives the keys and calls from the partial results. Adds what it needs to `partial`."""
        merged = list(partial.keys)
        types = [column.type for column in self._binder.columns(select.sql)]
        for position, call in enumerate(select.parts.calls, len(merged)):
            if is_grouping_call(call):
                keys = _expression_behind(select.plan, position).operands
                merged.append(f"GROUPING({', '.join(_key_name(select, key) for key in keys)})")
            else:
                bound = _aggregate_behind(select, position, call)
                merged.append(self._merged_call(CallToMerge(call, bound, types[position], partial, self._binder)))
        # Each merged value gets the type that it has in the whole query, so that what follows binds as it did there.
        return ", ".join(f"CAST({sql} AS {type_})" for sql, type_ in zip(merged, types, strict=True))

    def _merged_call(self, call: CallToMerge) -> str:
        rule = rule_for(call.bound)
        if self._uses_collations and compares_values(rule) and _involves_text(call.bound):
            raise NotSplitError(_COLLATION)
        return rule(call)

    @cached_property
    def _uses_collations(self) -> bool:
        return any(node.get("class") == "COLLATE" or node.get("collation") for node in nodes_in(self._tree))


def _bound_select(select: GroupedSelect, binder: Binder) -> _BoundSelect | None:
    """None for a SELECT that cannot be computed on its own, such as a correlated one."""
    try:
        parts = AggregationParts(select, binder)
        sql = binder.write(parts.as_grouped())
        plan = binder.plan(sql)
    except UnreadableQueryError:
        return None
    # COLUMNS(…) makes several aggregates of one call.
    if len(plan.columns) != len(parts.keys) + len(parts.calls):
        return None
    return _BoundSelect(parts, sql, plan, fingerprints(plan)[plan])


def _check_mergeable(aggregation: Aggregation) -> None:
    if any(_has_collation(column) for column in aggregation.columns):
        raise NotSplitError(_COLLATION)
    # DuckDB can roll up one of two equal keys and keep the other, and a fingerprint does not tell them apart.
    if len(aggregation.grouping_sets) > 1 and len(set(aggregation.groups)) < len(aggregation.groups):
        raise NotSplitError("grouping sets that have one key under two names")
    for call in aggregation.columns[len(aggregation.groups) :]:
        if isinstance(call, AggregateCall):
            rule_for(call)


def _has_collation(expression: Expression) -> bool:
    return '"collation": "' in expression.type.replace('"collation": ""', "")


def _involves_text(call: AggregateCall) -> bool:
    return any("VARCHAR" in operand.type for part in calls_in([call]) for operand in part.operands)


def _group_by(select: _BoundSelect) -> str:
    """The merge's GROUP BY clause: the user's grouping sets, over the partial results' key columns."""
    aggregation = _beneath_projections(select.plan)
    if not isinstance(aggregation, Aggregation):
        raise NotSplitError(_CANNOT_TAKE_APART)
    if len(aggregation.grouping_sets) == 1:
        return f"GROUP BY ({', '.join(f'p{position}' for position in range(len(select.parts.keys)))})"
    sets = ([_key_name(select, aggregation.groups[at]) for at in sorted(one)] for one in aggregation.grouping_sets)
    return f"GROUP BY GROUPING SETS ({', '.join('(' + ', '.join(names) + ')' for names in sets)})"


def _key_name(select: _BoundSelect, group: Expression) -> str:
    """The column of the partial results that holds one of the aggregation's groups."""
    for position in range(len(select.parts.keys)):
        if _expression_behind(select.plan, position) is group:
            return f"p{position}"
    raise NotSplitError(_CANNOT_TAKE_APART)


def _aggregate_behind(select: _BoundSelect, position: int, call: Node) -> AggregateCall:
    """What `call`, which is the SELECT's column at `position`, binds to."""
    if function_name(call) not in function_catalog().aggregates:
        # A macro, whose aggregates are not in the user's text.
        raise NotSplitError(f"the aggregate {call['function_name'].upper()}")
    if any(argument["name"] for argument in call["arguments"]):
        raise NotSplitError(f"the aggregate {call['function_name'].upper()} with named arguments")
    bound = _expression_behind(select.plan, position)
    if not isinstance(bound, AggregateCall):
        raise NotSplitError(_CANNOT_TAKE_APART)
    return bound


def _expression_behind(operator: Operator, position: int) -> Expression:
    """The key or call of an aggregation that a query's column at `position` gives unchanged."""
    column = operator.columns[position]
    while isinstance(operator, Projection) and isinstance(column, ColumnRef):
        operator, position = operator.locate(column.position)
        column = operator.columns[position]
    if not isinstance(operator, Aggregation):
        raise NotSplitError(_CANNOT_TAKE_APART)
    return column


def _with_groups_given(merge_plan: Operator, groups: PlanFingerprint) -> Iterator[PlanFingerprint]:
    """Fingerprints of the merge, on the assumption that merging the partial results gives `groups`."""
    operators = bottom_up(merge_plan)
    given = {operator: groups for operator in operators if _gives_merged_groups(operator)}
    found = fingerprints(merge_plan, given)
    yield found[merge_plan]

    # DuckDB checks that a scalar subquery has one row, unless it sees a grand total there. In the merge it does not
    # see one, and adds a check that cannot fail.
    for operator in operators:
        check = operator.children[0] if isinstance(operator, Projection) else None
        if isinstance(check, Aggregation) and check.of_one_row and _is_merged_grand_total(check.children[0]):
            given[operator] = found[check.children[0]]
    yield fingerprints(merge_plan, given)[merge_plan]


def _is_merged_grand_total(operator: Operator) -> bool:
    source = _beneath_projections(operator)
    return isinstance(source, Aggregation) and source.grouping_sets == (frozenset(),) and _reads_partials(source)


def _gives_merged_groups(operator: Operator) -> bool:
    source = operator.children[0] if isinstance(operator, Projection) else None
    return isinstance(source, Aggregation) and _reads_partials(source)


def _reads_partials(aggregation: Aggregation) -> bool:
    source = _beneath_projections(aggregation.children[0])
    return isinstance(source, InputScan) and source.input == PARTIALS


def _beneath_projections(operator: Operator) -> Operator:
    while isinstance(operator, Projection):
        (operator,) = operator.children
    return operator
