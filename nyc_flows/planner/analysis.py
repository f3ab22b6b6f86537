"""The planner's entry point: all that the rest of the product needs to know about a query."""

from collections.abc import Mapping
from dataclasses import dataclass

from nyc_flows.model.digest import digest
from nyc_flows.model.schema import Schema
from nyc_flows.planner.slicing import Slicing
from nyc_flows.planner.strategy import choose_slicing
from nyc_flows.sql import syntax
from nyc_flows.sql.binder import Binder, open_binder
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.fingerprint import fingerprints
from nyc_flows.sql.operators import Operator
from nyc_flows.sql.query import Query
from nyc_flows.sql.syntax import Node
from nyc_flows.sql.usage import columns_read
from nyc_flows.sql.volatility import ClockUse, Volatility, find_volatility

# A plan takes about 300 bytes for each expression, and a chain of aliases can double their number at every link.
_MAX_COPIED_EXPRESSIONS = 200_000
_TOO_DEEP = "a query that is nested too deeply for the planner"


@dataclass(frozen=True)
class Analysis:
    """What DuckDB's parser and binder say of a query, and the strategy that follows from it."""

    slicing: Slicing
    reads: Mapping[str, Schema]
    """By input, the columns that can affect the result."""
    canonical: str
    """A digest of the query's meaning. Layout, comments, table aliases and unread input columns do not change it."""
    ordered: bool
    """Whether the query ends in ORDER BY, so that the order of its rows is part of its result."""
    clock: ClockUse | None
    """How the query uses the clock, if it does."""
    volatile_function: str | None
    """A call such as `random()`, which makes the result differ between runs whatever the clock says."""


def analyse(query: Query, inputs: Mapping[str, Schema]) -> Analysis:
    """Analyses a valid query over `inputs`. One that cannot be followed is `full`, and reads every column."""
    with open_binder(inputs) as binder:
        try:
            tree = binder.parse(query.sql)
        except (UnreadableQueryError, RecursionError):
            every_column = tuple(column.name for column in query.columns)
            clock = ClockUse("instant", "the clock", decides_rows=True, columns=every_column)
            return _not_followed(_TOO_DEEP, query.sql, inputs, Volatility(clock, None), ordered=True)
        try:
            return _followed(query, inputs, tree, binder)
        except (UnreadableQueryError, RecursionError) as error:
            reason = _TOO_DEEP if isinstance(error, RecursionError) else str(error)
            volatility = find_volatility(query, inputs, tree, None, binder)
            return _not_followed(reason, syntax.exact_form(tree), inputs, volatility, ordered=syntax.has_order_by(tree))


def _followed(query: Query, inputs: Mapping[str, Schema], tree: Node, binder: Binder) -> Analysis:
    if syntax.size_with_aliases_expanded(tree) > _MAX_COPIED_EXPRESSIONS:
        raise UnreadableQueryError("aliases that refer to each other too often")
    root = binder.plan(query.sql)
    volatility = find_volatility(query, inputs, tree, root, binder)
    clock = volatility.clock
    varying = volatility.volatile_function or (clock.function if clock and clock.resolution == "instant" else None)
    if varying:
        slicing = Slicing.full(f"{varying}, which differs between runs")
    else:
        slicing = choose_slicing(tree, root, inputs, binder)
    reads = columns_read(root, inputs)
    return Analysis(
        slicing, reads, _canonical(tree, root), syntax.has_order_by(tree), clock, volatility.volatile_function
    )


def _canonical(tree: Node, root: Operator) -> str:
    """Two queries are the same code if they both parse alike, apart from names, and bind alike."""
    parsed = syntax.exact_form(tree) if syntax.turns_names_into_values(tree) else syntax.nameless_form(tree)
    bound = fingerprints(root)[root]
    return digest(parsed, bound.rows, bound.columns)


def _not_followed(
    reason: str, text: str, inputs: Mapping[str, Schema], volatility: Volatility, *, ordered: bool
) -> Analysis:
    # Such a query may take columns by position, so their order is part of its meaning.
    canonical = digest(text, sorted(inputs.items()))
    return Analysis(Slicing.full(reason), inputs, canonical, ordered, volatility.clock, volatility.volatile_function)
