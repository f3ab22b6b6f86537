"""What the passing of time does to the slices of a query that reads the clock."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from nyc_flows.model.schema import Column, Schema, literal, no_rows, quote
from nyc_flows.sql import operators
from nyc_flows.sql.binder import Binder
from nyc_flows.sql.catalog import function_name, nodes_with_macros
from nyc_flows.sql.clock import reading_sql
from nyc_flows.sql.errors import UnreadableQueryError
from nyc_flows.sql.expressions import ColumnRef, Constant, calls_in, is_call
from nyc_flows.sql.operators import Operator
from nyc_flows.sql.query import Query
from nyc_flows.sql.syntax import Node, column_names, nodes_in, rewritten
from nyc_flows.sql.volatility import ClockResolution, ClockUse, clock_function, clock_use

INSTANT = "__instant"
"""The name by which a `ClockFilter` refers to the clock."""

_MARK = "clock filter "
_ORDER_COMPARISONS = (
    *("COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO"),
    *("COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO"),
)
_PASS_ROWS_ON = (
    *(operators.Projection, operators.RowFilter, operators.Sorting),
    *(operators.Expansion, operators.Windowing, operators.Deduplication),
)


@dataclass(frozen=True)
class ClockFilter:
    """A condition of a WHERE clause that compares columns of one input row with the clock."""

    input: str
    columns: Schema
    condition: str
    """SQL over INSTANT, and over `__value0`, `__value1` and so on for the columns."""
    threshold: str | None = None
    """If the condition only compares a column with a value that needs no column: that value, as SQL over INSTANT."""


@dataclass(frozen=True)
class ClockRules:
    """When the clock makes slices out of date."""

    rebuilds: ClockResolution | None = None
    """Every slice is out of date when the date, or the time, is another."""
    filters: tuple[ClockFilter, ...] = ()
    """A row for which one of these has another result than it had counts as a changed row."""


def clock_rules(query: Query, inputs: Mapping[str, Schema], use: ClockUse | None, binder: Binder) -> ClockRules:
    """The rules for a query that uses the clock as `use` says."""
    if use is None:
        return ClockRules()
    filters: tuple[ClockFilter, ...] = ()
    if use.decides_rows and use.marked_plan:
        try:
            filters, use = _take_out_filters(query, inputs, use, binder)
        except (UnreadableQueryError, RecursionError):
            filters = ()
    if use is None:
        return ClockRules(None, filters)
    if use.decides_rows:
        return ClockRules(use.resolution)
    # A column that only stamps a row with the time never calls for computing it again. An age does, once a day.
    only_stamps = use.resolution == "time" and use.columns == use.stamps
    return ClockRules(None if only_stamps else "date", filters)


def _take_out_filters(
    query: Query, inputs: Mapping[str, Schema], use: ClockUse, binder: Binder
) -> tuple[tuple[ClockFilter, ...], ClockUse | None]:
    """The filters, and how the query uses the clock apart from them.

    Each condition is replaced by a mark that takes its columns, so that DuckDB's binder says which columns they are.
    """
    tree = binder.parse(query.sql)
    has_misleading_name = any(
        clock_function({"class": "COLUMN_REF", "column_names": [column.name]})
        for columns in inputs.values()
        for column in columns
    )
    wheres = (node["where_clause"] for node in nodes_in(tree) if node.get("where_clause"))
    conditions = [part for where in wheres for part in _conjuncts(where) if _is_clock_condition(part)]
    if has_misleading_name or not conditions:
        return (), use

    marks = {id(condition): _mark(index, condition, binder) for index, condition in enumerate(conditions)}
    marked = rewritten(tree, lambda node: marks.get(id(node)))
    marked_query = replace(query, sql=binder.write(marked))
    filters = []
    for index, sources in _marked_columns(binder.plan(marked_query.sql)):
        condition, threshold = _parameterised(conditions[index], binder), _threshold(conditions[index], binder)
        for name, columns in sources:
            values = [Column(f"__value{at}", column.type) for at, column in enumerate(columns)]
            # The condition must bind with nothing but these columns, and read the clock in no other way.
            binder.columns(f"FROM ({no_rows([*values, Column(INSTANT, 'TIMESTAMPTZ')])}) WHERE {condition}")
            filters.append(ClockFilter(name, columns, condition, threshold))
    return tuple(dict.fromkeys(filters)), clock_use(marked_query, inputs, marked, binder, follow=True)


def _conjuncts(condition: Node) -> Iterator[Node]:
    if condition["type"] == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from _conjuncts(child)
    else:
        yield condition


def _is_clock_condition(condition: Node) -> bool:
    nodes = list(nodes_in(condition))
    reads_clock = any(clock_function(node) or function_name(node) == "ago" for node in nodes)
    is_plain = not any(node.get("class") == "SUBQUERY" or node.get("syntax_type") == "LAMBDA_KEYWORD" for node in nodes)
    return reads_clock and is_plain and bool(_columns_in(condition))


def _columns_in(condition: Node) -> list[tuple[str, ...]]:
    columns = (node for node in nodes_in(condition) if column_names(node) and not clock_function(node))
    return list(dict.fromkeys(tuple(column_names(node)) for node in columns))


def _mark(index: int, condition: Node, binder: Binder) -> Node:
    columns = ", ".join(".".join(map(quote, names)) for names in _columns_in(condition))
    return _expression(f"CAST(error(concat({literal(f'{_MARK}{index}')}, hash({columns}))) AS BOOLEAN)", binder)


def _marked_columns(root: Operator) -> Iterator[tuple[int, list[tuple[str, Schema]]]]:
    """For each mark in the plan: its number, and the inputs and columns that it is applied to."""
    for operator in operators.bottom_up(root):
        for call in calls_in(operator.row_expressions):
            first = call.operands[0] if is_call(call, "concat") else None
            if isinstance(first, Constant) and first.text and first.text.startswith(_MARK):
                (hashed,) = (inner for inner in calls_in(call.operands) if inner.name == "hash")
                positions = [column.position for column in hashed.operands if isinstance(column, ColumnRef)]
                if not isinstance(operator, operators.RowFilter) or len(positions) < len(hashed.operands):
                    raise UnreadableQueryError("a filter on the clock and on a computed value")
                yield int(first.text.removeprefix(_MARK)), list(_sources(operator.children[0], positions))


def _sources(operator: Operator, positions: Sequence[int]) -> Iterator[tuple[str, Schema]]:
    """The input columns that these columns are, all of them from one row."""
    if isinstance(operator, operators.InputScan):
        yield operator.input, tuple(operator.schema[position] for position in positions)
        return
    if isinstance(operator, operators.SetOperation):
        for child in operator.children:
            yield from _sources(child, positions)
        return
    is_grouped = isinstance(operator, operators.Aggregation) and set(positions) <= operator.always_grouped().keys()
    columns = [operator.columns[position] for position in positions]
    below = [operator.locate(column.position) for column in columns if isinstance(column, ColumnRef)]
    sides = {
        column.position >= len(operator.children[0].columns) for column in columns if isinstance(column, ColumnRef)
    }
    if isinstance(operator, operators.Joining):
        # A null that an outer join makes comes from no input row.
        is_followed = operator.kind == "INNER" or (sides == {operator.kind == "RIGHT"} and operator.kind != "FULL")
    else:
        is_followed = is_grouped or isinstance(operator, _PASS_ROWS_ON)
    if not is_followed or len(below) < len(columns) or len(sides) > 1:
        raise UnreadableQueryError("a filter on the clock and on a computed value")
    yield from _sources(below[0][0], [position for _, position in below])


def _parameterised(condition: Node, binder: Binder) -> str:
    """The condition's SQL, with parameters in place of its columns and of the clock."""
    values = {names: f"__value{index}" for index, names in enumerate(_columns_in(condition))}

    def replacement(node: Node) -> Node | None:
        if (function := clock_function(node)) and (reading := reading_sql(function, INSTANT)):
            return _expression(reading, binder)
        if function_name(node) == "ago" and len(node["arguments"]) == 1:
            interval = _sql_of(rewritten(node["arguments"][0]["expression"], replacement), binder)
            return _expression(f"{INSTANT} - CAST({interval} AS INTERVAL)", binder)
        name = values.get(tuple(column_names(node)))
        return _expression(name, binder) if name else None

    changed = rewritten(condition, replacement)
    if any(map(clock_function, nodes_with_macros(changed, binder))):
        raise UnreadableQueryError("a filter that reads the clock through a macro")
    return _sql_of(changed, binder)


def _threshold(condition: Node, binder: Binder) -> str | None:
    if condition["type"] not in _ORDER_COMPARISONS:
        return None
    sides = (condition["left"], condition["right"])
    for column, value in (sides, sides[::-1]):
        if column_names(column) and not clock_function(column) and not _columns_in(value):
            return _parameterised(value, binder)
    return None


def _expression(sql: str, binder: Binder) -> Node:
    return binder.parse(f"SELECT {sql}")["select_list"][0]


def _sql_of(expression: Node, binder: Binder) -> str:
    select = {**binder.parse("SELECT 1"), "select_list": [{**expression, "alias": ""}]}
    return binder.write(select).removeprefix("SELECT ")
