"""Digests of what a plan computes, by which two queries can be compared.

A fingerprint leaves out aliases, the positions of columns and the columns that nothing uses. So it stays the same when
an input gains a column that the query does not read, and when a part of the query moves into a subquery.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from nyc_flows.sql.expressions import BoundCall, ColumnRef, Expression
from nyc_flows.sql.operators import Aggregation, InputScan, Operator, Projection, bottom_up

ColumnTest = Callable[[Operator, int], bool]
"""Says something of an operator's column, given by its position."""


@dataclass(frozen=True)
class PlanFingerprint:
    """Operators with equal fingerprints give the same result."""

    rows: str
    """Stands for the rows, whatever columns are taken from them."""
    columns: tuple[str, ...]


def fingerprints(
    root: Operator, given: Mapping[Operator, PlanFingerprint] | None = None, ignoring: ColumnTest | None = None
) -> dict[Operator, PlanFingerprint]:
    """The fingerprint of each operator of a plan. Those in `given` are taken on trust.

    A column that passes the test `ignoring` does not count where rows are grouped or compared by it.
    """
    found = dict(given or {})
    for operator in bottom_up(root):
        if operator not in found:
            found[operator] = _of_operator(operator, [found[child] for child in operator.children], ignoring)
    return found


def _of_operator(operator: Operator, children: list[PlanFingerprint], ignoring: ColumnTest | None) -> PlanFingerprint:
    if isinstance(operator, InputScan):
        return PlanFingerprint(
            _hash(operator.input), tuple(_hash(operator.input, *column) for column in operator.schema)
        )
    if len(children) == 1:
        below = list(children[0].columns)
    else:
        # In a join of an input with itself, only the side tells a column from its twin.
        below = [_hash(str(side), column) for side, child in enumerate(children) for column in child.columns]
    done: dict[Expression, str] = {}

    def of(expression: Expression) -> str:
        if isinstance(expression, ColumnRef):
            return below[expression.position]
        if expression not in done:
            name = expression.name if isinstance(expression, BoundCall) else ""
            done[expression] = _hash(name, expression.type, expression.details, *map(of, expression.operands))
        return done[expression]

    def counts(expression: Expression) -> bool:
        return not (ignoring and isinstance(expression, ColumnRef) and ignoring(*operator.locate(expression.position)))

    if isinstance(operator, Projection):
        return PlanFingerprint(children[0].rows, tuple(map(of, operator.columns)))
    if isinstance(operator, Aggregation):
        # The order of the groups, and a group that is listed twice, make no difference.
        sets = ([operator.groups[at] for at in one] for one in operator.grouping_sets)
        deciding = [_hash(*sorted(set(map(of, filter(counts, groups))))) for groups in sets]
    else:
        deciding = [of(expression) for expression in operator.row_expressions if counts(expression)]
    rows = _hash(type(operator).__name__, operator.details, *(child.rows for child in children), *deciding)
    # The value of an aggregate or a window function also depends on the rows that it was computed over.
    columns = (of(column) if isinstance(column, ColumnRef) else _hash(rows, of(column)) for column in operator.columns)
    return PlanFingerprint(rows, tuple(columns))


def _hash(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
