"""Divides an aggregation into partial results for each input slice, and a query that merges them.

Both are made of the user's own expressions, and neither is trusted until DuckDB has bound it and the fingerprints show
that together they compute what the whole query does.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from nyc_flows.model.schema import Column, quote
from nyc_flows.planner.split import NotSplitError
from nyc_flows.sql.aggregation import AggregationParts, grouped_selects, inputs_named, renamed_call
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.catalog import function_catalog, function_name
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.expressions import AggregateCall, ColumnRef, Expression
from nyc_flows.sql.fingerprint import PlanFingerprint, fingerprints
from nyc_flows.sql.operators import Aggregation, InputScan, Operator, Projection, bottom_up, inputs_of
from nyc_flows.sql.query import Query, view_name
from nyc_flows.sql.syntax import Node, exact_form, turns_names_into_values

PARTIALS = "__partials"
"""The input name under which the merging query reads the partial results."""

_CANNOT_TAKE_APART = "an aggregation that the planner cannot take apart"
_CANNOT_STORE = "an aggregation whose partial results cannot be stored"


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
class _MergeRule:
    partials: tuple[str, ...]
    """The aggregates to compute for each slice, on the arguments of the user's call."""
    merge: str
    """The SQL that merges them, with {0}, {1} for their columns."""
    accepts: Callable[[AggregateCall], bool] = lambda call: True


def _is_of_numbers(call: AggregateCall) -> bool:
    return call.type == "DOUBLE"


def _gives_one_of_its_values(call: AggregateCall) -> bool:
    return call.type == call.arguments[0].type


_COUNT_MERGE = "coalesce(sum({0}), 0)"
_AVERAGE = _MergeRule(("sum", "count"), "CAST(sum({0}) AS DOUBLE) / nullif(sum({1}), 0)", _is_of_numbers)
_MERGE_RULES = {
    "sum": _MergeRule(("sum",), "sum({0})"),
    "count": _MergeRule(("count",), _COUNT_MERGE),
    "count_star": _MergeRule(("count_star",), _COUNT_MERGE),
    "min": _MergeRule(("min",), "min({0})", _gives_one_of_its_values),
    "max": _MergeRule(("max",), "max({0})", _gives_one_of_its_values),
    "avg": _AVERAGE,
    "mean": _AVERAGE,
}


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
                sql = self._binder.write(parts.grouped(parts.calls))
                plan = self._binder.plan(sql)
                # COLUMNS(…) makes several aggregates of one call.
                if len(plan.columns) == len(parts.keys) + len(parts.calls):
                    selects.append(_BoundSelect(parts, sql, plan, fingerprints(plan)[plan]))
        return selects

    def _take_apart(self, select: _BoundSelect, divided: Collection[str]) -> Combination:
        partial_calls, merged = _partials_and_merges(select)
        partial_tree = select.parts.grouped(partial_calls)
        partial = _storable(self._binder.write(partial_tree), self._binder)
        self._binder.define(PARTIALS, partial.columns)

        # Each merged value gets the type that it has in the whole query, so that what follows binds as it did there.
        keys = [f"p{position}" for position in range(len(select.parts.keys))]
        columns = zip([*keys, *merged], self._binder.columns(select.sql), strict=True)
        casts = ", ".join(f"CAST({sql} AS {column.type})" for sql, column in columns)
        group_by = f" GROUP BY {', '.join(keys)}" if keys else ""
        merged_groups = f"SELECT {casts} FROM {quote(view_name(PARTIALS))}{group_by}"
        merge = self._binder.write(select.parts.reading_groups_from(merged_groups, self._tree))

        merge_plan = self._binder.plan(merge)
        binds_alike = _with_groups_given(merge_plan, select.groups) == self._fingerprints[self._root]
        if not binds_alike or set(inputs_of(merge_plan)) & set(divided):
            raise NotSplitError(_CANNOT_TAKE_APART)
        return Combination(partial, inputs_named(partial_tree), merge)


def _check_mergeable(aggregation: Aggregation) -> None:
    if len(aggregation.grouping_sets) > 1:
        raise NotSplitError("grouping sets without a time key in each")
    if any(_has_collation(column) for column in aggregation.columns):
        raise NotSplitError("an aggregation with a collation")
    for call in aggregation.columns[len(aggregation.groups) :]:
        _rule_for(call)


def _has_collation(expression: Expression) -> bool:
    return '"collation": "' in expression.type.replace('"collation": ""', "")


def _rule_for(call: Expression) -> _MergeRule:
    if not isinstance(call, AggregateCall):
        raise NotSplitError("GROUPING without a time key")
    rule = _MERGE_RULES.get(call.name)
    if rule is None:
        raise NotSplitError(f"the aggregate {call.name.upper()} without a time key")
    if call.distinct or call.order:
        raise NotSplitError(f"{call.name.upper()} with DISTINCT or ORDER BY, without a time key")
    # With a second argument, min and max give a list of the first few values.
    if len(call.arguments) > 1 or not rule.accepts(call):
        raise NotSplitError(f"{call.name.upper()} of these arguments, without a time key")
    return rule


def _partials_and_merges(select: _BoundSelect) -> tuple[list[Node], list[str]]:
    """The calls to compute for each slice, and for each of the user's calls the SQL that merges their results."""
    key_count = len(select.parts.keys)
    partial_calls: list[Node] = []
    columns: dict[str, str] = {}

    def column_for(call: Node) -> str:
        form = exact_form(call)
        if form not in columns:
            columns[form] = f"p{key_count + len(partial_calls)}"
            partial_calls.append(call)
        return columns[form]

    merges = []
    for position, call in enumerate(select.parts.calls, key_count):
        if function_name(call) not in function_catalog().aggregates:
            # A macro, whose aggregates are not in the user's text.
            raise NotSplitError(f"the aggregate {call['function_name'].upper()} without a time key")
        bound = _aggregate_behind(select.plan, position)
        rule = _rule_for(bound)
        needed = [call if name == bound.name else renamed_call(call, name) for name in rule.partials]
        merges.append(rule.merge.format(*map(column_for, needed)))
    return partial_calls, merges


def _aggregate_behind(operator: Operator, position: int) -> AggregateCall:
    """The call that a query's column at `position` gives unchanged."""
    column = operator.columns[position]
    while isinstance(operator, Projection) and isinstance(column, ColumnRef):
        operator, position = operator.locate(column.position)
        column = operator.columns[position]
    if not isinstance(column, AggregateCall):
        raise NotSplitError(_CANNOT_TAKE_APART)
    return column


def _storable(sql: str, binder: Binder) -> Query:
    """`sql` as a query, if a table gives back each of its values as it was."""
    columns = []
    for column in binder.columns(sql):
        # A sum of integers is a HUGEINT, which is stored as a decimal of 38 digits.
        if column.stored_type is None or column.type not in (column.stored_type, "HUGEINT"):
            raise NotSplitError(_CANNOT_STORE)
        columns.append(Column(column.name, column.stored_type))
    return Query(sql, tuple(columns))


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
