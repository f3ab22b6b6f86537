"""Finds the places where SQL lets DuckDB choose among several results, such as a sample or a LIMIT among ties.

One evaluation of a query makes each choice once. If every slice made its own, the table could hold a mixture that no
single evaluation gives. So a side of a join that every slice reads whole must be free of such choices.
"""

from collections.abc import Iterable, Set

from nyc_flows.sql import operators
from nyc_flows.sql.expressions import AggregateCall, Expression, WindowCall, plain_columns, referenced_by
from nyc_flows.sql.operators import Operator
from nyc_flows.sql.usage import used_columns, used_expressions

# DuckDB's catalog does not say which aggregates ignore the order of their rows. These do, up to rounding.
ORDER_FREE_AGGREGATES = frozenset(
    """
    approx_count_distinct avg bit_and bit_or bit_xor bitstring_agg bool_and bool_or corr count count_if count_star
    countif covar_pop covar_samp decimal_average entropy favg fsum histogram histogram_exact kahan_sum kurtosis
    kurtosis_pop mad max mean median min product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count
    regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy sem skewness stddev stddev_pop stddev_samp sum
    sum_no_overflow sumkahan var_pop var_samp variance
    """.split()  # noqa: SIM905
)
_RANDOM_AGGREGATES = frozenset({"reservoir_quantile"})
_PICK_BY_SECOND_ARGUMENT = ("arg_max", "arg_min", "argmax", "argmin", "max_by", "min_by")
_RANKS = frozenset({"rank", "rank_dense", "dense_rank", "percent_rank", "cume_dist"})
_BY_ROW_POSITION = frozenset({"row_number", "ntile", "lag", "lead", "fill"})
_KEEP_ROWS_APART = (operators.Projection, operators.RowFilter, operators.Sorting, operators.RowLimit)


class ArbitraryChoices:
    """The choices that one plan leaves open, as far as they can affect its result."""

    def __init__(self, root: Operator) -> None:
        self._used = used_columns(root)
        self._correlations: dict[Operator, set[int]] = {}
        self._choices: dict[Operator, dict[Operator, str]] = {}
        for operator in operators.bottom_up(root):
            is_outer = isinstance(operator, operators.OuterValues)
            children = () if is_outer else operator.children
            self._correlations[operator] = {number for child in children for number in self._correlations[child]}
            self._choices[operator] = {at: what for child in children for at, what in self._choices[child].items()}
            if isinstance(operator, operators.OuterValues):
                self._correlations[operator].add(operator.correlation)
            elif choice := self._made_by(operator):
                self._choices[operator][operator] = choice

    def within(self, operator: Operator, correlation: int | None = None) -> str | None:
        """A construct in or beneath `operator` whose result may differ between evaluations, in the user's terms.

        With `correlation`, `operator` is that correlated subquery. What it chooses for each outer row does not count,
        because SQL lets it choose anew for every row.
        """
        choices = self._choices[operator].items()
        return next((choice for at, choice in choices if correlation not in self._correlations[at]), None)

    def _made_by(self, operator: Operator) -> str | None:
        match operator:
            case operators.Sampling():
                return "SAMPLE"
            case operators.Joining(method="POSITIONAL"):
                return "a join of type POSITIONAL"
            case operators.Joining(method="ASOF") if not self._asof_is_settled(operator):
                return "an ASOF join to rows that may tie"
            case operators.RowLimit() if not self._limit_is_settled(operator):
                return "LIMIT or OFFSET without an ORDER BY that settles ties"
            case operators.Deduplication():
                (child,) = operator.children
                if not _settles(child, [*operator.keys, *operator.order], self._used_of_child(operator)):
                    return "DISTINCT ON without an ORDER BY that settles ties"
            case operators.Aggregation(of_one_row=False):
                for call in used_expressions(operator, self._used):
                    if isinstance(call, AggregateCall) and not _aggregate_is_settled(operator, call):
                        return f"the aggregate {call.name.upper()} without an ORDER BY that settles ties"
            case operators.Windowing():
                if window := self._unsettled_window(operator):
                    return f"the window function {window.name.upper()} without an ORDER BY that settles ties"
        return None

    def _used_of_child(self, operator: Operator) -> tuple[int, ...]:
        return referenced_by(operator.columns[position] for position in self._used[operator])

    def _asof_is_settled(self, join: operators.Joining) -> bool:
        left, right = join.children
        width = len(left.columns)
        compared = plain_columns(side for condition in join.row_expressions for side in condition.operands)
        known = {position - width for position in compared if position >= width}
        wanted = {position - width for position in self._used_of_child(join) if position >= width}
        return _columns_settle(right, known, wanted)

    def _limit_is_settled(self, limit: operators.RowLimit) -> bool:
        (source,) = limit.children
        if _settles(source, [], self._used_of_child(limit)):
            return True
        while isinstance(source, operators.Projection):
            (source,) = source.children
        if not isinstance(source, operators.Sorting):
            return False
        return _settles(source.children[0], source.row_expressions, self._used_of_child(source))

    def _unsettled_window(self, windowing: operators.Windowing) -> WindowCall | None:
        (child,) = windowing.children
        if isinstance(child, operators.Expansion) and not child.children:
            # WITH ORDINALITY, which numbers the rows of a table function as they are made.
            return None
        used = used_expressions(windowing, self._used)
        calls = [call for call in used if isinstance(call, WindowCall) and _tells_ties_apart(child, call)]
        # Rows that tie can swap their results unnoticed if nothing else that is used tells them apart. Another
        # window with another order can, so then only rows that never tie will do.
        has_one_order = len({(call.partition, call.order) for call in calls}) == 1
        visible = referenced_by(used) if has_one_order else None
        return next((call for call in calls if not _settles(child, [*call.partition, *call.order], visible)), None)


def _tells_ties_apart(child: Operator, call: WindowCall) -> bool:
    """Whether the call's results can depend on the order of rows that tie in its ORDER BY."""
    if call.name in _BY_ROW_POSITION or call.counts_rows:
        return True
    if call.name in _RANKS or call.name in ORDER_FREE_AGGREGATES:
        return False
    return not _settles_values(child, [*call.partition, *call.order], call.arguments)


def _aggregate_is_settled(aggregation: operators.Aggregation, call: AggregateCall) -> bool:
    if call.name in ORDER_FREE_AGGREGATES or call.name in _RANDOM_AGGREGATES:
        return call.name in ORDER_FREE_AGGREGATES
    keys = list(aggregation.always_grouped().values())
    keys += call.order
    if call.name.startswith(_PICK_BY_SECOND_ARGUMENT):
        keys.append(call.arguments[1])
    return _settles_values(aggregation.children[0], keys, call.arguments)


def _settles_values(operator: Operator, keys: list[Expression], values: Iterable[Expression]) -> bool:
    return _settles(operator, keys, referenced_by(value for value in values if value not in keys))


def _settles(operator: Operator, keys: Iterable[Expression], positions: Iterable[int] | None) -> bool:
    """Whether rows of `operator` that agree on `keys` also agree on these columns. None asks that no two rows agree."""
    return _columns_settle(operator, plain_columns(keys), None if positions is None else set(positions))


def _columns_settle(operator: Operator, known: set[int], wanted: set[int] | None) -> bool:
    """Follows the columns down through row-wise work, to find that `wanted` is made of `known` or that rows differ."""
    while wanted is None or not wanted <= known:
        if _is_unique(operator, known):
            return True
        if not isinstance(operator, _KEEP_ROWS_APART):
            return False
        if wanted is not None:
            wanted = set(referenced_by(operator.columns[position] for position in wanted - known))
        known = plain_columns(operator.columns[position] for position in known)
        (operator,) = operator.children
    return True


def _is_unique(operator: Operator, positions: Set[int]) -> bool:
    if isinstance(operator, operators.Aggregation):
        return len(operator.grouping_sets) == 1 and operator.grouping_sets[0] <= positions
    if isinstance(operator, operators.Deduplication):
        return set(referenced_by(operator.keys)) <= positions
    return False
