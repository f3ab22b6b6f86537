"""Proves that a query, run on each part of its inputs in turn, gives the same rows as on the whole.

Some inputs are divided: by the month of a column, or into any parts at all. A relation is `Split` if its rows are the
union of its rows for each part, and whole (None) if it reads no divided input. Every rule here is an allow-list.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from nyc_flows.planner.clauses import aggregates, conjuncts, expression_subqueries, group_keys, own_nodes
from nyc_flows.planner.months import Both, Either, Presence, keeps_month
from nyc_flows.sql import catalog
from nyc_flows.sql.analysis import output_names
from nyc_flows.sql.query import input_name

_SELECT_CLAUSES = {
    "expressions",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "qualify",
    "windows",
    "distinct",
    "order",
}
_LIMITS = {"limit", "offset", "sample"}


class NotSplitError(Exception):
    """Names the construct that mixes rows of different parts."""


@dataclass(frozen=True)
class Split:
    keys: frozenset[exp.Expr]
    """Expressions whose month, on every row, is the month of the row's part."""
    presence: Presence
    """The inputs that must have rows in a month for this relation to have any."""


@dataclass(frozen=True)
class Division:
    inputs: Mapping[str, str | None]
    """Each divided input with its time column, or with None if it is divided into any parts."""
    merged: exp.Select | None = None
    """An aggregation whose partial results are merged, which makes it whole."""

    def relation(self, node: exp.Expr) -> Split | None:
        """How `node` is split. Its keys are its own output columns, unqualified."""
        if not self._reads_divided(node):
            return None
        if isinstance(node, exp.Select) and node == self.merged:
            self._rows(node)
            return None
        split = self._before_limits(node)
        if split and (limits := sorted(clause for clause in _LIMITS if node.args.get(clause))):
            raise NotSplitError(limits[0].upper())
        return split

    def _before_limits(self, node: exp.Expr) -> Split | None:
        if isinstance(node, exp.Table) and not node.args.get("joins") and (name := input_name(node.name)):
            column = self.inputs[name]
            return Split(_columns([column.lower()] if column else []), name)
        if isinstance(node, exp.Subquery) and not node.args.get("joins"):
            return _renamed(self.relation(node.this), output_names(node.this), node.alias_column_names)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node)
        if isinstance(node, exp.Select):
            return self._select(node)
        raise NotSplitError("a lateral or nested join")

    def divides(self, select: exp.Select) -> bool:
        """Whether the rows that `select` starts from are split."""
        try:
            return self._rows(select) is not None
        except NotSplitError:
            return False

    def is_whole(self, node: exp.Expr) -> bool:
        try:
            return self.relation(node) is None
        except NotSplitError:
            return False

    def _reads_divided(self, node: exp.Expr) -> bool:
        return any(input_name(table.name) in self.inputs for table in node.find_all(exp.Table))

    def _select(self, select: exp.Select) -> Split | None:
        split = self._rows(select)
        if split is None:
            return None
        if unknown := [
            clause for clause, value in select.args.items() if value and clause not in _SELECT_CLAUSES | _LIMITS
        ]:
            raise NotSplitError(unknown[0].upper())
        keys = _grouped(select, split.keys)
        _check_windows(select, keys)
        carried = [column.alias_or_name for column in select.selects if keeps_month(column.unalias(), keys)]
        _check_distinct(select, keys, carried)
        return Split(_columns(name for name in carried if select.named_selects.count(name) == 1), split.presence)

    def _rows(self, select: exp.Select) -> Split | None:
        """The rows of FROM and its joins, before any grouping."""
        if not all(map(self.is_whole, expression_subqueries(select))):
            raise NotSplitError("a subquery that reads the whole input")
        if not select.args.get("from_"):
            return None
        left = self._source(select.args["from_"].this)
        joins = select.args.get("joins") or []
        for join in joins:
            # An inner join's condition may as well stand in WHERE, unless a later join can bring back rows without it.
            where = None if any(other.side in ("RIGHT", "FULL") for other in joins) else select.args.get("where")
            left = _join(left, self._source(join.this), join, where)
        if left and any(join.side in ("RIGHT", "FULL") for join in joins) and not all(j.args.get("on") for j in joins):
            raise NotSplitError("an outer join beside a cross join")
        return left

    def _source(self, source: exp.Expr) -> Split | None:
        split = self.relation(source)
        return split and replace(split, keys=_columns((key.name for key in split.keys), source.alias_or_name))

    def _set_operation(self, node: exp.SetOperation) -> Split | None:
        name = node.key.upper()
        left, right = self.relation(node.left), self.relation(node.right)
        if left is None and right is None:
            return None
        if left is None or right is None:
            raise NotSplitError(f"a {name} with a side that cannot be divided")
        if not node.args.get("by_name"):
            right = _renamed(right, output_names(node.right), output_names(node.left)) or right
        keys = left.keys & right.keys
        if not keys and (node.args.get("distinct") or not isinstance(node, exp.Union)):
            raise NotSplitError(f"{name} without a time key")
        return Split(keys, Either(left.presence, right.presence))


def _join(left: Split | None, right: Split | None, join: exp.Join, where: exp.Where | None) -> Split | None:
    filtering = join.kind in ("SEMI", "ANTI")
    if (left or right) and join.method not in ("", "NATURAL") and (join.method != "ASOF" or right):
        raise NotSplitError(f"a join of type {join.method}")
    if not (left and right):
        kept = join.side in ("", "LEFT") if left else join.side in ("", "RIGHT") and not filtering
        if (left or right) and not kept:
            raise NotSplitError("an outer join without a time key")
        return left or right
    conditions = [join.args.get("on"), where.this if where and not join.side and not filtering else None]
    pairs = [
        (a, b)
        for condition in conjuncts(conditions)
        if isinstance(condition, exp.EQ | exp.NullSafeEQ)
        for a, b in ((condition.left, condition.right), (condition.right, condition.left))
        if keeps_month(a, left.keys) and keeps_month(b, right.keys)
    ]
    if not pairs or (filtering and join.side == "RIGHT"):
        raise NotSplitError("a join of an input with itself without a time key")
    if filtering or join.side == "LEFT":
        return replace(left, keys=left.keys | _coalesced(pairs))
    if join.side == "RIGHT":
        return replace(right, keys=right.keys | _coalesced(pairs))
    if join.side == "FULL":
        return Split(_coalesced(pairs), Either(left.presence, right.presence))
    return Split(left.keys | right.keys, Both(left.presence, right.presence))


def _coalesced(pairs: list[tuple[exp.Expr, exp.Expr]]) -> frozenset[exp.Expr]:
    both_ways = [*pairs, *((b, a) for a, b in pairs)]
    return frozenset(exp.Coalesce(this=a.copy(), expressions=[b.copy()]) for a, b in both_ways)


def _grouped(select: exp.Select, keys: frozenset[exp.Expr]) -> frozenset[exp.Expr]:
    """The keys that are left after grouping."""
    for subquery in expression_subqueries(select):
        inner = {source.alias_or_name for source in subquery.find_all(exp.Table, exp.Subquery, exp.Unnest, exp.Values)}
        for call in filter(catalog.is_aggregate, subquery.walk()):
            if (tables := {column.table for column in call.find_all(exp.Column)} - {""}) and not tables & inner:
                raise NotSplitError("an aggregate of outer columns in a subquery")
    if not (select.args.get("group") or select.args.get("having") or aggregates(select)):
        return keys
    kept = frozenset(key for item in group_keys(select) for key in _always_grouped(item) if keeps_month(key, keys))
    if not kept:
        raise NotSplitError("an aggregation without a time key in every grouping set")
    return kept


def _always_grouped(item: exp.Expr) -> set[exp.Expr]:
    if isinstance(item, exp.GroupingSets):
        return set.intersection(*map(_always_grouped, item.expressions))
    if isinstance(item, exp.Tuple):
        return {key.unnest() for key in item.expressions}
    return set() if isinstance(item, exp.Rollup | exp.Cube) else {item.unnest()}


def _check_windows(select: exp.Select, keys: frozenset[exp.Expr]) -> None:
    named = {window.name: window for window in select.args.get("windows") or []}
    for window in own_nodes(select):
        if isinstance(window, exp.Window) and window.arg_key != "windows":
            partition = window.args.get("partition_by") or named.get(window.alias, window).args.get("partition_by")
            if not any(keeps_month(key, keys) for key in partition or []):
                raise NotSplitError("a window without a time key")


def _check_distinct(select: exp.Select, keys: frozenset[exp.Expr], carried: list[str]) -> None:
    distinct = select.args.get("distinct")
    if distinct and (on := distinct.args.get("on")):
        if not any(keeps_month(key, keys) or key in _columns(carried) for key in on.expressions):
            raise NotSplitError("DISTINCT ON without a time key")
    elif distinct and not carried:
        raise NotSplitError("DISTINCT without a time key")


def _renamed(split: Split | None, names: list[str], new_names: list[str]) -> Split | None:
    if split is None or not new_names:
        return split
    renamed = [*new_names, *names[len(new_names) :]]
    carried = {key.name for key in split.keys}
    pairs = zip(names, renamed, strict=False)
    return replace(split, keys=_columns(new for old, new in pairs if old in carried and renamed.count(new) == 1))


def _columns(names: Iterable[str], table: str | None = None) -> frozenset[exp.Expr]:
    return frozenset(exp.column(name, table, quoted=True) for name in names)
