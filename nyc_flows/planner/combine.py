"""Divides an aggregation into partial results for each input slice, and a query that merges them.

Both are made of the user's own expressions, and neither is trusted until DuckDB has bound it and the fingerprints show
that together they compute what the whole query does.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from nyc_flows.model.schema import Column, quote
from nyc_flows.planner.merge_rules import compares_values, rule_for
from nyc_flows.planner.partials import CallToMerge, PartialColumns
from nyc_flows.planner.split import NotSplitError
from nyc_flows.sql.aggregate_calls import is_grouping_call
from nyc_flows.sql.aggregation import AggregationParts, grouped_selects, inputs_named
from nyc_flows.sql.binder import Binder, BoundColumn
from nyc_flows.sql.catalog import function_catalog, function_name
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.expressions import AggregateCall, ColumnRef, Expression, calls_in
from nyc_flows.sql.fingerprint import PlanFingerprint, fingerprints
from nyc_flows.sql.operators import Aggregation, InputScan, Operator, Projection, bottom_up, inputs_of
from nyc_flows.sql.query import Query, view_name
from nyc_flows.sql.syntax import Node, nodes_in, turns_names_into_values

PARTIALS = "__partials"
"""The input name under which the merging query reads the partial results."""

_CANNOT_TAKE_APART = "an aggregation that the planner cannot take apart"
_COLLATION = "an aggregation with a collation"
# A table drops nanoseconds and has 38 digits at most. A null without a type and a state cannot be cast back to.
_CHANGED_BY_STORAGE = re.compile(r'\b(TIMESTAMP_NS|UHUGEINT|AGGREGATE_STATE)\b|"NULL"')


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

    def inputs_read_only_through(self, aggregation: Aggregation) -> set[str]:
        """The inputs that nothing reads but `aggregation`, and any copies of it that the query spells out."""
        reached = {self._root}
        for operator in reversed(bottom_up(self._root)):
            if operator in reached and self._fingerprints[operator] != self._fingerprints[aggregation]:
                reached.update(operator.children)
        return set(inputs_of(aggregation)) - {scan.input for scan in reached if isinstance(scan, InputScan)}

    def combine(self, aggregation: Aggregation, divided: Collection[str]) -> Combination:
        """The query in two steps, or `NotSplitError`. The caller proves that the aggregation's child is split."""
        _check_mergeable(aggregation)
        if turns_names_into_values(self._tree):
            raise NotSplitError(_CANNOT_TAKE_APART)
        error = NotSplitError("an aggregate that is made by PIVOT or COLUMNS(…), or is of outer columns in a subquery")
        for select in self._selects:
            if select.groups.rows == self._fingerprints[aggregation].rows:
                try:
                    return self._take_apart(select, divided)
                except UnreadableQueryError:
                    error = NotSplitError(_CANNOT_TAKE_APART)
                except NotSplitError as cause:
                    error = cause
        raise error

    @cached_property
    def _selects(self) -> list[_BoundSelect]:
        selects = []
        for select in grouped_selects(self._tree, self._binder):
            # A SELECT that does not bind on its own, such as a correlated one, cannot be computed on its own.
            with suppress(UnreadableQueryError):
                parts = AggregationParts(select, self._binder)
                sql = self._binder.write(parts.as_grouped())
                plan = self._binder.plan(sql)
                # COLUMNS(…) makes several aggregates of one call.
                if len(plan.columns) == len(parts.keys) + len(parts.calls):
                    selects.append(_BoundSelect(parts, sql, plan, fingerprints(plan)[plan]))
        return selects

    def _take_apart(self, select: _BoundSelect, divided: Collection[str]) -> Combination:
        columns = PartialColumns(select.parts.keys)
        select_list = self._merged_columns(select, columns)
        partial_tree = select.parts.grouped_by(columns.keys, columns.aggregates)
        partial_sql = self._binder.write(partial_tree)
        partial_columns = self._binder.columns(partial_sql)
        partial = Query(partial_sql, tuple(map(_stored_column, partial_columns)))
        self._binder.define(PARTIALS, partial.columns)

        # The values get back the types that they had before they were stored, by which they compare and combine.
        restored = ", ".join(f"CAST({one.name} AS {one.type}) AS {one.name}" for one in partial_columns)
        source = f"(SELECT {restored} FROM {quote(view_name(PARTIALS))})"
        merged_groups = f"SELECT {select_list} FROM {source} {_group_by(select)}"
        merge = self._binder.write(select.parts.reading_groups_from(merged_groups, self._tree))

        merge_plan = self._binder.plan(merge)
        binds_alike = _with_groups_given(merge_plan, select.groups) == self._fingerprints[self._root]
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
    aggregation = select.plan
    while not isinstance(aggregation, Aggregation):
        aggregation = aggregation.children[0]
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


def _stored_column(column: BoundColumn) -> Column:
    """The column in which a table holds `column`, if a cast from there gives back each value as it was."""
    if column.stored_type is None or _CHANGED_BY_STORAGE.search(column.type):
        raise NotSplitError(f"an aggregation whose partial results have the type {column.type}, which cannot be stored")
    return Column(column.name, column.stored_type)


def _with_groups_given(merge_plan: Operator, groups: PlanFingerprint) -> PlanFingerprint:
    """The fingerprint of the merge, on the assumption that merging the partial results gives `groups`."""
    given = {operator: groups for operator in bottom_up(merge_plan) if _gives_merged_groups(operator)}
    return fingerprints(merge_plan, given)[merge_plan]


def _gives_merged_groups(operator: Operator) -> bool:
    if not (isinstance(operator, Projection) and isinstance(operator.children[0], Aggregation)):
        return False
    (source,) = operator.children[0].children
    while isinstance(source, Projection):
        (source,) = source.children
    return isinstance(source, InputScan) and source.input == PARTIALS
