"""Proves that a query, run on each part of its inputs in turn, gives the same rows as on the whole.

Some inputs are divided: by the month of a column, or into any parts at all. An operator is `Split` if its rows are the
union of its rows for each part, and whole (None) if it reads no divided input. Every rule here is an allow-list.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

from nyc_flows.planner.keys import KeyColumns, KeySource
from nyc_flows.planner.months import Both, Either, Presence, month_source
from nyc_flows.planner.repeatable import ArbitraryChoices
from nyc_flows.sql import operators
from nyc_flows.sql.expressions import Expression, WindowCall, is_call
from nyc_flows.sql.operators import Operator

_SUBQUERY = "a subquery that reads the whole input"
_KEEPS_LEFT_ROWS_APART = ("INNER", "LEFT", "SEMI", "ANTI", "MARK", "SINGLE")
_KEEPS_RIGHT_ROWS_APART = ("INNER", "RIGHT")
_MIXES_ALL_ROWS: Mapping[type[Operator], str] = {
    operators.RowLimit: "LIMIT or OFFSET",
    operators.Sampling: "SAMPLE",
    operators.Recursion: "a recursive CTE",
}


class NotSplitError(Exception):
    """Names the construct that mixes rows of different parts."""


class NotRepeatableError(NotSplitError):
    """Names a construct that every part would evaluate anew, and perhaps with another result."""


@dataclass(frozen=True)
class Split:
    """What is known of an operator whose rows can be computed one part at a time."""

    keys: KeyColumns
    presence: Presence
    """The inputs that must have rows in a part for this operator to have any."""


class Division:
    """One way to divide a query's inputs, and the proof of what that does to each operator."""

    def __init__(
        self, inputs: Mapping[str, str | None], choices: ArbitraryChoices, source: KeySource = month_source
    ) -> None:
        """`inputs` has each divided input with its key column, or with None if it is divided into any parts."""
        self._inputs = inputs
        self._choices = choices
        self._source = source
        self._outcomes: dict[Operator, Split | NotSplitError | None] = {}

    def prove(self, root: Operator) -> Split | None:
        """How `root` is split, or None if it is whole. Raises `NotSplitError` if it is neither."""
        for operator in operators.bottom_up(root):
            if operator not in self._outcomes:
                try:
                    self._outcomes[operator] = self._apply_rule(operator)
                except NotSplitError as error:
                    self._outcomes[operator] = error.with_traceback(None)
        return self._proved(root)

    def _proved(self, operator: Operator) -> Split | None:
        outcome = self._outcomes[operator]
        if isinstance(outcome, NotSplitError):
            raise outcome
        return outcome

    def _apply_rule(self, operator: Operator) -> Split | None:
        if isinstance(operator, operators.InputScan):
            return self._scan(operator)
        if isinstance(operator, operators.OuterValues):
            # Each outer row finds its own values here, and the others make no difference to it.
            return None
        if isinstance(operator, operators.Joining):
            return self._join(operator)
        splits = [self._proved(child) for child in operator.children]
        split = next(filter(None, splits), None)
        if split is None:
            return None
        match operator:
            case operators.Projection() | operators.RowFilter() | operators.Expansion() | operators.Sorting():
                return self._carried(operator, split)
            case operators.Windowing():
                return self._windowing(operator, split)
            case operators.Deduplication():
                return self._deduplication(operator, split)
            case operators.Aggregation():
                return self._aggregation(operator, split)
            case operators.SetOperation():
                return _set_operation(operator, splits)
        raise NotSplitError(_MIXES_ALL_ROWS[type(operator)])

    def _scan(self, scan: operators.InputScan) -> Split | None:
        if scan.input not in self._inputs:
            return None
        key = self._inputs[scan.input]
        return Split(KeyColumns.of(at for at, column in enumerate(scan.schema) if column.name == key), scan.input)

    def _carried(self, operator: Operator, split: Split) -> Split:
        """`split` is of the children's columns, and the result is of the operator's own."""
        if not split.keys.nullable:
            return split
        return Split(split.keys.through(dict(enumerate(operator.columns)), self._source), split.presence)

    def _has_key(self, expressions: Iterable[Expression], keys: KeyColumns) -> bool:
        return keys.are_told_by(expressions, self._source)

    def _windowing(self, windowing: operators.Windowing, split: Split) -> Split:
        for call in windowing.columns:
            if isinstance(call, WindowCall) and not self._has_key(call.partition, split.keys):
                raise NotSplitError("a window without a time key")
        return self._carried(windowing, split)

    def _deduplication(self, deduplication: operators.Deduplication, split: Split) -> Split:
        if self._has_key(deduplication.keys, split.keys):
            return self._carried(deduplication, split)
        (child,) = deduplication.children
        if isinstance(child, operators.SetOperation):
            raise NotSplitError(f"{child.kind} without a time key")
        is_on_some = len(deduplication.keys) < len(deduplication.columns)
        raise NotSplitError(f"{'DISTINCT ON' if is_on_some else 'DISTINCT'} without a time key")

    def _aggregation(self, aggregation: operators.Aggregation, split: Split) -> Split:
        groups = _always_grouped(aggregation)
        if not self._has_key(groups.values(), split.keys):
            raise NotSplitError("an aggregation without a time key in every grouping set")
        return Split(split.keys.through(groups, self._source), split.presence)

    def _join(self, join: operators.Joining) -> Split | None:
        left = self._proved(join.children[0])
        try:
            right = self._proved(join.children[1])
        except NotSplitError as error:
            read_twice = set(operators.inputs_of(join.children[0])) & set(operators.inputs_of(join.children[1]))
            if isinstance(error, NotRepeatableError) or read_twice.isdisjoint(self._inputs) or _SUBQUERY in str(error):
                raise
            raise NotSplitError(f"{_SUBQUERY}, for {error}") from None
        if left is None and right is None:
            return None
        if join.method == "POSITIONAL" or (join.method and right):
            raise NotSplitError(f"a join of type {join.method}")
        if right:
            right = Split(right.keys.shifted(len(join.children[0].columns)), right.presence)
        if left and right:
            return self._carried(join, self._join_of_parts(join, left, right))

        if join.kind not in (_KEEPS_LEFT_ROWS_APART if left else _KEEPS_RIGHT_ROWS_APART):
            raise _join_error(join, "an outer join without a time key")
        # Every part is joined to the other side anew, and they must all see the same rows there.
        if choice := self._choices.within(join.children[1 if left else 0], join.correlation if left else None):
            raise NotRepeatableError(f"{choice}, which could differ from slice to slice")
        split = left or right
        assert split
        return self._carried(join, split)

    def _join_of_parts(self, join: operators.Joining, left: Split, right: Split) -> Split:
        is_on_key = any(
            self._has_key([equality.left], left.keys) and self._has_key([equality.right], right.keys)
            for equality in join.equalities()
        )
        # The result of IN is null if the subquery has a null, in whichever part that is.
        sees_nulls = join.kind == "MARK" and not all(
            is_call(condition, "compare_not_distinct_from") for condition in join.row_expressions
        )
        if not is_on_key or sees_nulls:
            raise _join_error(join, "a join of an input with itself without a time key")
        presence: Presence
        if join.kind == "INNER":
            presence = Both(left.presence, right.presence)
        elif join.kind == "FULL":
            presence = Either(left.presence, right.presence)
        else:
            presence = right.presence if join.kind == "RIGHT" else left.presence
        return Split(left.keys.joined(right.keys, join.kind), presence)


def _join_error(join: operators.Joining, reason: str) -> NotSplitError:
    is_subquery = join.kind in ("MARK", "SINGLE") or join.correlation is not None
    return NotSplitError(_SUBQUERY if is_subquery else reason)


def _always_grouped(aggregation: operators.Aggregation) -> dict[int, Expression]:
    """The groups that are in every grouping set, by position."""
    return {position: aggregation.groups[position] for position in frozenset.intersection(*aggregation.grouping_sets)}


def _set_operation(operation: operators.SetOperation, splits: list[Split | None]) -> Split:
    sides = [split for split in splits if split]
    if len(sides) < len(splits):
        raise NotSplitError(f"a {operation.kind} with a side that cannot be divided")
    keys = set.intersection(*(side.keys.plain for side in sides))
    # UNION ALL is the only one that compares no rows.
    if operation.row_expressions and not keys:
        raise NotSplitError(f"{operation.kind} without a time key")
    presences = [side.presence for side in sides]
    return Split(KeyColumns.of(keys), reduce(Either, presences))
