"""Proves that a query, run on each part of its inputs in turn, gives the same rows as on the whole.

Some inputs are divided: by the value or the period of a column, or into any parts at all. An operator is `Split` if its
rows are the union of its rows for each part, and whole (None) if it reads no divided input. Every rule here is an
allow-list.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

from nyc_flows.planner.key_sources import KeySource
from nyc_flows.planner.keys import KeyColumns
from nyc_flows.planner.plan_facts import PlanFacts
from nyc_flows.planner.presence import Both, Either, Presence
from nyc_flows.sql import operators
from nyc_flows.sql.expressions import Expression, WindowCall
from nyc_flows.sql.operators import Operator

_SUBQUERY = "a subquery that reads the whole input"
_OWN_TRANSFORM = "Make the subquery a transform of its own, so that only a change in its result reaches every row."
_SIDE_AS_TRANSFORM = "Make that side a transform of its own."
_PLAIN_COLUMN = "A key is a column of an input, or its period. Compute any other key in an earlier transform."
_KEEPS_LEFT_ROWS_APART = ("INNER", "LEFT", "SEMI", "ANTI", "MARK", "SINGLE")
_KEEPS_RIGHT_ROWS_APART = ("INNER", "RIGHT")
_MIXES_ALL_ROWS: Mapping[type[Operator], str] = {
    operators.RowLimit: "LIMIT or OFFSET",
    operators.Sampling: "SAMPLE",
    operators.Recursion: "a recursive CTE",
}


class NotSplitError(Exception):
    """Names the construct that mixes rows of different parts."""

    def __init__(self, construct: str, advice: str = "") -> None:
        super().__init__(construct)
        self.advice = advice
        """What the user could change, as a sentence."""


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

    def __init__(self, inputs: Mapping[str, str | None], facts: PlanFacts, source: KeySource) -> None:
        """`inputs` has each divided input with its key column, or with None if it is divided into any parts."""
        self._inputs = inputs
        self._facts = facts
        self._source = source
        self.outcomes: dict[Operator, Split | NotSplitError | None] = {}
        """For each operator: how it is split, None if it is whole, or why it is neither."""
        for operator in facts.operators:
            try:
                is_whole = facts.inputs_beneath[operator].isdisjoint(inputs)
                self.outcomes[operator] = None if is_whole else self._apply_rule(operator)
            except NotSplitError as error:
                self.outcomes[operator] = error.with_traceback(None)

    def is_split(self, operator: Operator) -> bool:
        """Whether the operator's rows can be computed one part at a time."""
        return isinstance(self.outcomes[operator], Split)

    def _proved(self, operator: Operator) -> Split | None:
        outcome = self.outcomes[operator]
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
                raise NotSplitError("a window without a key", "Put a column of the input in every PARTITION BY.")
        return self._carried(windowing, split)

    def _deduplication(self, deduplication: operators.Deduplication, split: Split) -> Split:
        if self._has_key(deduplication.keys, split.keys):
            return self._carried(deduplication, split)
        (child,) = deduplication.children
        if isinstance(child, operators.SetOperation):
            raise NotSplitError(f"{child.kind} without a key", _PLAIN_COLUMN)
        is_on_some = len(deduplication.keys) < len(deduplication.columns)
        raise NotSplitError(f"{'DISTINCT ON' if is_on_some else 'DISTINCT'} without a key", _PLAIN_COLUMN)

    def _aggregation(self, aggregation: operators.Aggregation, split: Split) -> Split:
        groups = aggregation.always_grouped()
        if not self._has_key(groups.values(), split.keys):
            place = " in every grouping set" if len(aggregation.grouping_sets) > 1 else ""
            raise NotSplitError(f"an aggregation without a key{place}", _PLAIN_COLUMN)
        return Split(split.keys.through(groups, self._source), split.presence)

    def _join(self, join: operators.Joining) -> Split | None:
        left = self._proved(join.children[0])
        try:
            right = self._proved(join.children[1])
        except NotSplitError as error:
            read_twice = frozenset.intersection(*(self._facts.inputs_beneath[child] for child in join.children))
            if isinstance(error, NotRepeatableError) or read_twice.isdisjoint(self._inputs) or _SUBQUERY in str(error):
                raise
            raise NotSplitError(f"{_SUBQUERY}, because it has {error}", _OWN_TRANSFORM) from None
        if left is None and right is None:
            return None
        if join.method == "POSITIONAL" or (join.method and right):
            raise NotSplitError(f"a join of type {join.method}")
        if right:
            right = Split(right.keys.shifted(len(join.children[0].columns)), right.presence)
        if left and right:
            return self._carried(join, self._join_of_parts(join, left, right))

        if join.kind not in (_KEEPS_LEFT_ROWS_APART if left else _KEEPS_RIGHT_ROWS_APART):
            raise _join_error(join, "an outer join without a key")
        # Every part is joined to the other side anew, and they must all see the same rows there.
        if choice := self._facts.choices.within(join.children[1 if left else 0], join.correlation if left else None):
            raise NotRepeatableError(f"{choice}, which could differ from slice to slice", _SIDE_AS_TRANSFORM)
        split = left or right
        assert split
        return self._carried(join, split)

    def _join_of_parts(self, join: operators.Joining, left: Split, right: Split) -> Split:
        is_on_key = any(
            self._has_key([equality.left], left.keys) and self._has_key([equality.right], right.keys)
            for equality in join.equalities()
        )
        if not is_on_key or self._facts.sees_nulls(join):
            raise _join_error(join, "a join of an input with itself without a key")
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
    if is_subquery:
        return NotSplitError(_SUBQUERY, _OWN_TRANSFORM)
    return NotSplitError(reason, "Join on equal columns, and select one of them.")


def _set_operation(operation: operators.SetOperation, splits: list[Split | None]) -> Split:
    sides = [split for split in splits if split]
    if len(sides) < len(splits):
        raise NotSplitError(f"a {operation.kind} with a side that cannot be divided", _SIDE_AS_TRANSFORM)
    keys = set.intersection(*(side.keys.plain for side in sides))
    # UNION ALL is the only one that compares no rows.
    if operation.row_expressions and not keys:
        raise NotSplitError(f"{operation.kind} without a key", _PLAIN_COLUMN)
    presences = [side.presence for side in sides]
    return Split(KeyColumns.of(keys), reduce(Either, presences))
