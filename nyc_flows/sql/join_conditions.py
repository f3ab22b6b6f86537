"""Shows the equalities of a WHERE clause on the inner joins that they belong to.

`FROM a, b WHERE a.x = b.x` binds to a filter over a cross join. With the equality copied to the join, a proof needs
only one rule for both ways of writing it. The filter stays, so the plan means what it did.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from nyc_flows.sql.expressions import ColumnRef, Expression, is_equality
from nyc_flows.sql.operators import Joining, Operator, RowFilter


def with_join_conditions(operator: Operator, conditions: Iterable[Expression]) -> Operator:
    """`operator`, for use beneath a filter with these conditions."""
    for condition in conditions:
        if is_equality(condition) and all(side.references for side in condition.operands):
            operator = _with_condition(operator, condition)
    return operator


def _with_condition(operator: Operator, condition: Expression) -> Operator:
    if isinstance(operator, RowFilter):
        return _in_child(operator, 0, condition)
    if not isinstance(operator, Joining) or operator.method == "POSITIONAL":
        return operator
    columns = {position: operator.columns[position] for position in condition.references}
    positions = {old: column.position for old, column in columns.items() if isinstance(column, ColumnRef)}
    if len(positions) < len(columns):
        return operator

    width = len(operator.children[0].columns)
    is_inner = operator.kind == "INNER" and operator.method is None
    # Filtering a side early is wrong if the join then brings the other side's rows back with nulls.
    if max(positions.values()) < width and operator.kind not in ("RIGHT", "FULL"):
        return _in_child(operator, 0, _renumbered(condition, positions, {}))
    if min(positions.values()) >= width and is_inner:
        in_right = {old: new - width for old, new in positions.items()}
        return _in_child(operator, 1, _renumbered(condition, in_right, {}))
    if is_inner:
        return replace(operator, row_expressions=(*operator.row_expressions, _renumbered(condition, positions, {})))
    return operator


def _in_child(operator: Operator, index: int, condition: Expression) -> Operator:
    children = list(operator.children)
    children[index] = _with_condition(children[index], condition)
    return operator if children[index] is operator.children[index] else replace(operator, children=tuple(children))


def _renumbered(expression: Expression, positions: Mapping[int, int], done: dict[Expression, Expression]) -> Expression:
    if isinstance(expression, ColumnRef):
        return replace(expression, position=positions[expression.position])
    if expression not in done:
        operands = tuple(_renumbered(operand, positions, done) for operand in expression.operands)
        done[expression] = replace(expression, operands=operands)
    return done[expression]
