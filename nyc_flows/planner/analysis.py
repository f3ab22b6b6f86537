"""The planner's entry point: all that the rest of the product needs to know about a query."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from nyc_flows.model.digest import digest
from nyc_flows.model.schema import Schema
from nyc_flows.planner.clock_rules import ClockRules, clock_rules
from nyc_flows.planner.plan_facts import PlanFacts
from nyc_flows.planner.slicing import Slicing
from nyc_flows.planner.strategy import Sizing, StrategyChooser
from nyc_flows.sql import syntax
from nyc_flows.sql.binder import Binder, open_binder
from nyc_flows.sql.clock import clock_macros
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.fingerprint import fingerprints
from nyc_flows.sql.operators import Operator
from nyc_flows.sql.query import Query
from nyc_flows.sql.syntax import Node
from nyc_flows.sql.usage import columns_read
from nyc_flows.sql.volatility import ClockUse, clock_use, volatile_function

_TOO_DEEP = "a query that is nested too deeply for the planner"
_ANY_INSTANT = datetime(2001, 2, 3, 4, 5, 6, tzinfo=UTC)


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
    clock_rules: ClockRules
    """When the clock makes the query's result out of date, if it is computed whole."""
    volatile_function: str | None
    """A call such as `random()`, which makes the result differ between runs whatever the clock says."""


def analyse(query: Query, inputs: Mapping[str, Schema], sizing: Sizing | Slicing | None = None) -> Analysis:
    """Analyses a valid query over `inputs`. One that cannot be followed is `full`, and reads every column.

    `sizing` guides the choice of a strategy. A `Slicing` in its place is taken as it is, and none is looked for.
    """
    with open_binder(inputs) as binder:
        try:
            tree = binder.parse(query.sql)
        except (UnreadableQueryError, RecursionError):
            return _not_parsed(query, inputs)
        is_too_large = syntax.has_too_large_a_plan(tree)
        clock = clock_use(query, inputs, tree, binder, follow=not is_too_large)
        if clock:
            # The binder works out what it can of the clock. Plans can be compared only if it stands still.
            binder.define_macros(clock_macros(_ANY_INSTANT))
        known = Analysis(
            slicing=Slicing.full("aliases or lambdas that are nested too deeply for the planner"),
            reads=inputs,
            canonical=_by_text(syntax.exact_form(tree), inputs),
            ordered=syntax.has_order_by(tree),
            clock=clock,
            clock_rules=clock_rules(query, inputs, clock, binder),
            volatile_function=volatile_function(tree, binder),
        )
        try:
            analysis = known if is_too_large else _followed(known, query, tree, inputs, binder, sizing or Sizing())
        except UnreadableQueryError as error:
            analysis = replace(known, slicing=Slicing.full(str(error)))
        except RecursionError:
            analysis = replace(known, slicing=Slicing.full(_TOO_DEEP))
    if analysis.slicing.strategy == "full":
        return replace(analysis, slicing=replace(analysis.slicing, clock=analysis.clock_rules))
    return analysis


def _followed(
    known: Analysis, query: Query, tree: Node, inputs: Mapping[str, Schema], binder: Binder, sizing: Sizing | Slicing
) -> Analysis:
    """`known`, which follows from the syntax tree, improved with what the bound plan shows."""
    root, clock = binder.plan(query.sql), known.clock
    if isinstance(sizing, Slicing):
        slicing = sizing
    elif known.volatile_function:
        slicing = Slicing.full(f"{known.volatile_function}, which differs between runs")
    else:
        slicing = StrategyChooser(query, tree, PlanFacts(root), inputs, binder, sizing).choose(clock)
    timeless_plan = clock.marked_plan if clock else root
    canonical = _by_meaning(tree, timeless_plan) if timeless_plan else known.canonical
    return replace(known, slicing=slicing, reads=_reads(root, slicing, inputs), canonical=canonical)


def _reads(root: Operator, slicing: Slicing, inputs: Mapping[str, Schema]) -> dict[str, Schema]:
    """A column can decide which slice a row is in and not affect the result, as one of an unused window does."""
    reads, dividing = columns_read(root, inputs), slicing.dividing_columns()
    return {
        name: tuple(column for column in columns if column in reads[name] or (name, column.name) in dividing)
        for name, columns in inputs.items()
    }


def _not_parsed(query: Query, inputs: Mapping[str, Schema]) -> Analysis:
    clock = ClockUse("time", "the clock", decides_rows=True, columns=tuple(column.name for column in query.columns))
    rules = ClockRules("time")
    slicing = replace(Slicing.full(_TOO_DEEP), clock=rules)
    return Analysis(slicing, inputs, _by_text(query.sql, inputs), True, clock, rules, volatile_function=None)


def _by_meaning(tree: Node, root: Operator) -> str:
    """Two queries are the same code if they both parse alike, apart from names, and bind alike."""
    parsed = syntax.exact_form(tree) if syntax.turns_names_into_values(tree) else syntax.nameless_form(tree)
    bound = fingerprints(root)[root]
    return digest(parsed, bound.rows, bound.columns)


def _by_text(text: str, inputs: Mapping[str, Schema]) -> str:
    # The query may take columns by position, so their order is part of its meaning.
    return digest(text, sorted(inputs.items()))
