"""Cuts a query in two at a subquery, or beneath an ORDER BY: a first step that divides, and a second over its rows.

As in `combine`, the SQL that this builds is only a proposal. It is used if DuckDB binds the second step, given the
first, exactly as it binds the whole query.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from nyc_flows.model.schema import Column, quote
from nyc_flows.planner.combine import PARTIALS, Combination
from nyc_flows.planner.plan_facts import PlanFacts
from nyc_flows.planner.split import NotSplitError
from nyc_flows.sql import operators
from nyc_flows.sql.binder import Binder, BoundColumn
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.expressions import ColumnRef
from nyc_flows.sql.fingerprint import PlanFingerprint, fingerprints
from nyc_flows.sql.operators import Operator
from nyc_flows.sql.query import Query, view_name
from nyc_flows.sql.subqueries import Subquery, inputs_named, subqueries
from nyc_flows.sql.syntax import Node, exact_form, rewritten, turns_names_into_values

_MOST_SUBQUERIES = 24
_MOST_TOP_ROWS = 100_000
_CANNOT_CUT = "work on all rows that the planner cannot separate from the rest"
_ADVICE = "Make the part before it a transform of its own."


@dataclass(frozen=True)
class _Ending:
    """The ORDER BY and LIMIT that a query ends in, and the operator beneath them."""

    body: Operator
    sorting: Operator | None
    limit: Operator | None


@dataclass(frozen=True)
class Cutter:
    """Cuts one query, at whichever of its operators the caller chooses."""

    tree: Node
    plan: PlanFacts
    binder: Binder

    def cut(self, first_step: Operator, divided: Collection[str], *, distinct: bool, top: bool) -> Combination:
        """The query in two steps, or `NotSplitError`.

        With `distinct`, the first step is a DISTINCT that the second repeats over all parts. With `top`, the first
        step keeps only those rows of each part that the LIMIT after it could take.
        """
        if isinstance(first_step, operators.Sorting):
            (first_step,) = first_step.children
        wanted = self.plan.fingerprints[first_step].rows
        found = () if turns_names_into_values(self.tree) else subqueries(self.tree)
        standalone = ((one, one.standalone(one.node, self.binder)) for one in found)
        possible = ((one, query) for one, query in standalone if inputs_named(query) >= set(divided))
        for subquery, query in islice(possible, _MOST_SUBQUERIES):
            try:
                sql = self.binder.write(query)
                plan = self.binder.plan(sql)
                ending = _ending(plan) if _modifiers(subquery.node, "ORDER") else _Ending(plan, None, None)
                if fingerprints(plan)[ending.body].rows == wanted:
                    combination = self._cut_at(subquery, self.binder.columns(sql), ending, divided, distinct, top)
                    if combination:
                        return combination
            except UnreadableQueryError:
                # A correlated subquery does not bind on its own.
                continue
        raise NotSplitError(_CANNOT_CUT, _ADVICE)

    def _cut_at(
        self,
        subquery: Subquery,
        outputs: list[BoundColumn],
        ending: _Ending,
        divided: Collection[str],
        distinct: bool,
        top: bool,
    ) -> Combination | None:
        binder = self.binder
        first_tree = subquery.standalone(_without_ending(subquery.node, ending, len(outputs)), binder)
        first_sql = binder.write(first_tree)
        first_plan, columns = binder.plan(first_sql), binder.columns(first_sql)
        # A sum of integers is a HUGEINT, which is stored as a decimal of 38 digits.
        if not all(column.stored_type and column.type in (column.stored_type, "HUGEINT") for column in columns):
            raise NotSplitError("a step with a column that a table cannot hold exactly, such as an INTERVAL", _ADVICE)
        stored = tuple(Column(f"p{at}", column.stored_type or "") for at, column in enumerate(columns))
        binder.define(PARTIALS, stored)

        order = _order_by(ending.sorting) if ending.sorting else ""
        casts = ", ".join(f"CAST(p{at} AS {column.type}) AS p{at}" for at, column in enumerate(columns))
        rows = f"SELECT {'DISTINCT' if distinct else ''} {casts} FROM {quote(view_name(PARTIALS))}"
        named = ", ".join(f"__rows.p{at} AS {quote(column.name)}" for at, column in enumerate(outputs))
        second = binder.parse(f"SELECT {named} FROM ({rows}) AS __rows {order}")
        if ending.sorting:
            second["modifiers"] += _modifiers(subquery.node, "LIMIT")
        form = exact_form(subquery.node)
        merge = binder.write(
            rewritten(self.tree, lambda node: second if "modifiers" in node and exact_form(node) == form else None)
        )
        if not self._binds_alike(
            binder.plan(merge), fingerprints(first_plan)[_without_sorting(first_plan, ending)], divided, distinct
        ):
            return None
        if top and (most := _rows_taken(ending.limit)) is not None:
            names = ", ".join(column.name for column in stored)
            first_sql = f"SELECT * FROM ({first_sql}) AS __rows({names}) {order} LIMIT {most}"
        return Combination(Query(first_sql, stored), inputs_named(first_tree), merge)

    def _binds_alike(self, merge: Operator, first: PlanFingerprint, divided: Collection[str], distinct: bool) -> bool:
        # Above the scan come the input's view, the casts, and the DISTINCT if there is one.
        height = 3 if distinct else 2
        given = {operator: first for operator in operators.bottom_up(merge) if _is_above_partials(operator, height)}
        is_same = fingerprints(merge, given)[merge] == self.plan.fingerprints[self.plan.root]
        return is_same and set(operators.inputs_of(merge)).isdisjoint(divided)


def _ending(root: Operator) -> _Ending:
    operator, limit = root, None
    while isinstance(operator, operators.Projection | operators.RowLimit):
        limit = operator if isinstance(operator, operators.RowLimit) else limit
        (operator,) = operator.children
    if not isinstance(operator, operators.Sorting):
        raise UnreadableQueryError("an ORDER BY that sorts nothing")
    return _Ending(operator.children[0], operator, limit)


def _modifiers(query: Node, kind: str) -> list[Node]:
    return [modifier for modifier in query["modifiers"] if modifier["type"].startswith(kind)]


def _without_ending(query: Node, ending: _Ending, width: int) -> Node:
    """`query` without its ORDER BY and LIMIT, and with the sort keys that it does not select as further columns."""
    if ending.sorting is None:
        return query
    (order,) = _modifiers(query, "ORDER")
    hidden = {
        key.position: {**written["expression"], "alias": f"__sort_key_{key.position}"}
        for key, written in zip(ending.sorting.row_expressions, order["orders"], strict=False)
        if isinstance(key, ColumnRef) and key.position >= width
    }
    kept = _modifiers(query, "DISTINCT")
    # DISTINCT ON picks its row by the ORDER BY.
    changed = {**query, "modifiers": [*kept, order] if any(one["distinct_on_targets"] for one in kept) else kept}
    if hidden and "select_list" in query:
        changed["select_list"] = [*query["select_list"], *(hidden[position] for position in sorted(hidden))]
    return changed


def _without_sorting(root: Operator, ending: _Ending) -> Operator:
    """The operator beneath a first step's own ORDER BY, which only a DISTINCT ON needs."""
    return root.children[0] if ending.sorting and isinstance(root, operators.Sorting) else root


def _order_by(sorting: Operator) -> str:
    keys = []
    for key, (direction, nulls) in zip(sorting.row_expressions, json.loads(sorting.details), strict=True):
        if not isinstance(key, ColumnRef):
            raise UnreadableQueryError("a sort key with a collation")
        keys.append(f"__rows.p{key.position} {'DESC' if direction == 'DESCENDING' else 'ASC'} {nulls}")
    return f"ORDER BY {', '.join(keys)}"


def _rows_taken(limit: Operator | None) -> int | None:
    """How many of the first rows a LIMIT and its OFFSET look at, if that is a small constant."""
    if limit is None:
        return None
    count, offset = json.loads(limit.details)
    if count["type"] != "CONSTANT_VALUE" or offset["type"] not in ("CONSTANT_VALUE", "UNSET"):
        return None
    rows = count["constant_integer"] + (offset["constant_integer"] if offset["type"] == "CONSTANT_VALUE" else 0)
    return rows if rows <= _MOST_TOP_ROWS else None


def _is_above_partials(operator: Operator, height: int) -> bool:
    for _ in range(height):
        if len(operator.children) != 1:
            return False
        (operator,) = operator.children
    return isinstance(operator, operators.InputScan) and operator.input == PARTIALS
