"""The operators of a bound plan: a query as DuckDB's binder understands it, before any optimisation.

A plan is a graph and not a tree, because all the uses of a CTE share one operator. Go through it with `bottom_up`,
which visits each operator once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from nyc_flows.model.schema import Schema
from nyc_flows.sql.expressions import Expression, is_equality


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Operator:
    """One step of a plan, which makes rows from the rows of its children. Operators compare by identity."""

    children: tuple["Operator", ...] = ()
    columns: tuple[Expression, ...]
    """The output. Each column is an expression over the children's columns, laid side by side."""
    row_expressions: tuple[Expression, ...] = ()
    """The expressions that decide which rows there are, or their order. Each kind of operator says what they are."""
    details: str = ""
    """Whatever else DuckDB says of the operator. It only serves to tell operators apart."""

    def locate(self, position: int) -> tuple["Operator", int]:
        """The child that the column at `position` comes from, and the column's position in that child."""
        for child in self.children:
            if position < len(child.columns):
                return child, position
            position -= len(child.columns)
        raise IndexError(position)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class InputScan(Operator):
    """All the rows and columns of one of the query's inputs."""

    input: str
    schema: Schema


class Projection(Operator):
    """One row for each of its child's rows."""


class RowFilter(Operator):
    """WHERE, HAVING or QUALIFY. Its row expressions are the conditions."""


class Expansion(Operator):
    """Any number of rows for each of its child's rows: UNNEST, VALUES or a table function. It may have no child."""


class Windowing(Operator):
    """Its child's columns, followed by a `WindowCall` for each window function."""


class Sorting(Operator):
    """ORDER BY. Its row expressions are the sort keys."""


class RowLimit(Operator):
    """LIMIT or OFFSET."""


class Sampling(Operator):
    """USING SAMPLE or TABLESAMPLE."""


class Recursion(Operator):
    """A recursive CTE. Its children are the first rows and the step that is repeated."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Deduplication(Operator):
    """DISTINCT or DISTINCT ON, and the removal of duplicates after a set operation."""

    keys: tuple[Expression, ...]
    order: tuple[Expression, ...]
    """The sort keys by which DISTINCT ON picks a row."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Aggregation(Operator):
    """GROUP BY, or a grand total. Its columns are the groups, then the aggregates, then any GROUPING() calls."""

    groups: tuple[Expression, ...]
    grouping_sets: tuple[frozenset[int], ...]
    """Positions in `groups`. A plain GROUP BY has one set with them all, and a grand total has one empty set."""
    of_one_row: bool = False
    """Whether DuckDB added it to fetch the value of a scalar subquery, which fails if there are several."""

    def always_grouped(self) -> dict[int, Expression]:
        """The groups that are in every grouping set, by position."""
        return {position: self.groups[position] for position in sorted(frozenset.intersection(*self.grouping_sets))}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SetOperation(Operator):
    """Two or more children, matched by position. If duplicates are removed, a `Deduplication` follows."""

    kind: str
    """UNION, EXCEPT or INTERSECT."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class OuterValues(Operator):
    """Inside a correlated subquery, the distinct values of the outer columns that it uses.

    DuckDB runs the subquery once for all of these values, and joins the result back to the outer rows, which are this
    operator's child. The subquery's rows for one value never depend on which other values there are.
    """

    correlation: int
    """The same number as on the join that brings the subquery's rows back."""


@dataclass(frozen=True)
class JoinEquality:
    """A join condition that equates a value of the left row with a value of the right row."""

    left: Expression
    right: Expression
    """Like `left`, it counts positions from the left child's first column."""
    condition: Expression


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Joining(Operator):
    """A join of two children, or a subquery in an expression. Its row expressions are the conditions."""

    kind: str
    """INNER, LEFT, RIGHT, FULL, SEMI or ANTI. A cross join is INNER.

    Subqueries add two kinds. SINGLE is a left join with one match at most. MARK gives each left row a last column,
    which is the result of EXISTS, IN or ANY.
    """
    method: str | None = None
    """ASOF or POSITIONAL, for the joins in which the conditions alone do not say whether two rows match."""
    correlation: int | None = None
    """Set if the right child is a correlated subquery. See `OuterValues`."""

    def equalities(self) -> Iterator[JoinEquality]:
        """The conditions that equate one side with the other."""
        width = len(self.children[0].columns)
        for condition in filter(is_equality, self.row_expressions):
            for left, right in (condition.operands, reversed(condition.operands)):
                if max(left.references, default=width) < width <= min(right.references, default=-1):
                    yield JoinEquality(left, right, condition)


def bottom_up(root: Operator) -> list[Operator]:
    """Every operator of the plan once, with children before their parents and left before right."""
    ordered: dict[Operator, None] = {}
    pending = [root]
    while pending:
        if waiting := [child for child in pending[-1].children if child not in ordered]:
            pending += reversed(waiting)
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def own_children(operator: Operator) -> tuple[Operator, ...]:
    """The operator's children, without the outer rows that a correlated subquery refers back to."""
    return () if isinstance(operator, OuterValues) else operator.children


def inputs_of(root: Operator) -> list[str]:
    """The inputs that the plan scans, in the order in which it comes to them."""
    return list(dict.fromkeys(operator.input for operator in bottom_up(root) if isinstance(operator, InputScan)))
