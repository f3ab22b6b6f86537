"""What holds of a query's plan however its inputs are divided. It is worked out once, for all the proofs."""

from functools import cached_property

from nyc_flows.planner.repeatable import ArbitraryChoices
from nyc_flows.sql import operators
from nyc_flows.sql.expressions import ColumnRef, is_call, plain_columns
from nyc_flows.sql.fingerprint import PlanFingerprint, fingerprints
from nyc_flows.sql.operators import Operator


class PlanFacts:
    """A plan, with the answers that several parts of the planner need."""

    def __init__(self, root: Operator) -> None:
        self.root = root
        self.operators = operators.bottom_up(root)
        self.choices = ArbitraryChoices(root)
        self.inputs_beneath: dict[Operator, frozenset[str]] = {}
        """The inputs that each operator reads, not counting the outer rows of a correlated subquery."""
        for operator in self.operators:
            own = [operator.input] if isinstance(operator, operators.InputScan) else []
            beneath = (self.inputs_beneath[child] for child in operators.own_children(operator))
            self.inputs_beneath[operator] = frozenset(own).union(*beneath)

    @cached_property
    def fingerprints(self) -> dict[Operator, PlanFingerprint]:
        """The fingerprint of each operator."""
        return fingerprints(self.root)

    def sees_nulls(self, join: operators.Joining) -> bool:
        """Whether a null on one side of the join can affect rows that have other keys, as it does in NOT IN.

        The result of IN is null, and not false, if the subquery has a null. A filter on that result alone cannot tell.
        """
        if join.kind != "MARK" or join in self._filtering_marks:
            return False
        return not all(is_call(condition, "compare_not_distinct_from") for condition in join.row_expressions)

    @cached_property
    def _filtering_marks(self) -> set[Operator]:
        """The joins for IN and EXISTS whose result is by itself a condition of the WHERE clause above them."""
        found: set[Operator] = set()
        for row_filter in self.operators:
            if isinstance(row_filter, operators.RowFilter):
                for position in plain_columns(row_filter.row_expressions):
                    found.update(_mark_behind(row_filter.children[0], position))
        return found


def _mark_behind(operator: Operator, position: int) -> list[Operator]:
    """The join that makes the column at `position`, if only the joins of the same clause's other subqueries follow."""
    while isinstance(operator, operators.Joining) and operator.kind in ("MARK", "SINGLE", "INNER"):
        column = operator.columns[position]
        if not isinstance(column, ColumnRef):
            return [operator]
        operator, position = operator.locate(column.position)
    return []
