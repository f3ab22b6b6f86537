"""The expressions of a bound plan, in which DuckDB has settled every name, overload and cast."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Expression:
    """A value that an operator computes from the columns of its children.

    Expressions compare by identity. Those that were read from one plan are the same object if they are equal, so an
    expression that a query repeats many times is examined only once.
    """

    type: str
    """DuckDB's name for the type, such as DATE. A type with parameters has them after the name, as JSON."""
    operands: tuple["Expression", ...] = ()
    """Everything that the value is computed from, including an aggregate's FILTER and a window's partition."""
    details: str = ""
    """Whatever else DuckDB says of the expression. It only serves to tell expressions apart."""
    references: tuple[int, ...] = field(init=False)
    """The positions of the columns that this expression reads, in the order in which it names them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "references", referenced_by(self.operands))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ColumnRef(Expression):
    """A column of the operator's children, which are numbered from the first child's first column onwards."""

    position: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "references", (self.position,))


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Constant(Expression):
    """A literal value."""

    text: str | None = None
    """The value, if it is a string."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class BoundCall(Expression):
    """A function or an operator. Macros have been expanded, so they do not appear."""

    name: str
    """A function's name, or DuckDB's name for the kind of operator, such as `compare_equal` or `operator_cast`."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AggregateCall(BoundCall):
    """An aggregate over the rows of a group."""

    arguments: tuple[Expression, ...]
    order: tuple[Expression, ...]
    """The keys of the call's own ORDER BY."""
    distinct: bool


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class WindowCall(BoundCall):
    """A window function, or an aggregate that is used as one."""

    arguments: tuple[Expression, ...]
    partition: tuple[Expression, ...]
    order: tuple[Expression, ...]
    counts_rows: bool
    """Whether the frame is measured in rows, so that it can end between two rows that tie."""


def referenced_by(expressions: Iterable[Expression]) -> tuple[int, ...]:
    """The positions of the columns that any of `expressions` reads, each once."""
    return tuple(dict.fromkeys(position for expression in expressions for position in expression.references))


def plain_columns(expressions: Iterable[Expression]) -> set[int]:
    """The positions of those of `expressions` that are nothing but a column."""
    return {expression.position for expression in expressions if isinstance(expression, ColumnRef)}


def calls_in(expressions: Iterable[Expression]) -> Iterator[BoundCall]:
    """Every distinct call within `expressions`, at any depth."""
    pending = list(expressions)
    seen: set[Expression] = set()
    while pending:
        expression = pending.pop()
        if expression not in seen:
            seen.add(expression)
            pending += expression.operands
            if isinstance(expression, BoundCall):
                yield expression


def is_call(expression: Expression, *names: str) -> bool:
    """Whether `expression` is a call with one of these names."""
    return isinstance(expression, BoundCall) and expression.name in names


def conjuncts(conditions: Iterable[Expression]) -> Iterator[Expression]:
    """`conditions`, with each AND replaced by its parts."""
    for condition in conditions:
        if is_call(condition, "conjunction_and"):
            yield from conjuncts(condition.operands)
        else:
            yield condition


def is_equality(condition: Expression) -> bool:
    """Whether `condition` is `=` or IS NOT DISTINCT FROM."""
    return is_call(condition, "compare_equal", "compare_not_distinct_from")
