"""The planner's entry point: all that the rest of the product needs to know about a query."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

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
from nyc_flows.sql.volatility import ClockUse, clock_use, volatile_function

# A plan takes about 300 bytes for each expression, and each alias or lambda can double their number.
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
            return _not_parsed(query, inputs)
        is_too_large = syntax.copies_in_plan(tree) > _MAX_COPIED_EXPRESSIONS
        clock = clock_use(query, inputs, tree, binder, follow=not is_too_large)
        not_followed = Analysis(
            slicing=Slicing.full("aliases or lambdas that are nested too deeply for the planner"),
            reads=inputs,
            canonical=_by_text(syntax.exact_form(tree), inputs),
            ordered=syntax.has_order_by(tree),
            clock=clock,
            volatile_function=volatile_function(tree, binder),
        )
        if is_too_large:
            return not_followed
        try:
            return _followed(not_followed, tree, binder.plan(query.sql), inputs, binder)
        except UnreadableQueryError as error:
            return replace(not_followed, slicing=Slicing.full(str(error)))
        except RecursionError:
            return replace(not_followed, slicing=Slicing.full(_TOO_DEEP))


def _followed(known: Analysis, tree: Node, root: Operator, inputs: Mapping[str, Schema], binder: Binder) -> Analysis:
    """`known`, which follows from the syntax tree, improved with what the plan `root` shows."""
    clock = known.clock
    varying = known.volatile_function or (clock.function if clock and clock.resolution == "time" else None)
    if varying:
        slicing = Slicing.full(f"{varying}, which differs between runs")
    else:
        slicing = choose_slicing(tree, root, inputs, binder)
    timeless_plan = clock.marked_plan if clock else root
    canonical = _by_meaning(tree, timeless_plan) if timeless_plan else known.canonical
    return replace(known, slicing=slicing, reads=columns_read(root, inputs), canonical=canonical)


def _not_parsed(query: Query, inputs: Mapping[str, Schema]) -> Analysis:
    clock = ClockUse("time", "the clock", decides_rows=True, columns=tuple(column.name for column in query.columns))
    canonical = _by_text(query.sql, inputs)
    return Analysis(Slicing.full(_TOO_DEEP), inputs, canonical, ordered=True, clock=clock, volatile_function=None)


def _by_meaning(tree: Node, root: Operator) -> str:
    """Two queries are the same code if they both parse alike, apart from names, and bind alike."""
    parsed = syntax.exact_form(tree) if syntax.turns_names_into_values(tree) else syntax.nameless_form(tree)
    bound = fingerprints(root)[root]
    return digest(parsed, bound.rows, bound.columns)


def _by_text(text: str, inputs: Mapping[str, Schema]) -> str:
    # The query may take columns by position, so their order is part of its meaning.
    return digest(text, sorted(inputs.items()))
