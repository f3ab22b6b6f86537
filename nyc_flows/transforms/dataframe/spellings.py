"""The names of PySpark's and Snowpark's columns and windows that sqlframe lacks."""

from sqlframe.base.column import Column
from sqlframe.base.window import Window, WindowSpec
from sqlglot import exp

_WINDOW = {
    "partition_by": "partitionBy",
    "order_by": "orderBy",
    "rows_between": "rowsBetween",
    "range_between": "rangeBetween",
}
_SYNONYMS = {
    Column: {
        "astype": "cast",
        "as_": "alias",
        "in_": "isin",
        "is_null": "isNull",
        "is_not_null": "isNotNull",
        "equal_null": "eqNullSafe",
    },
    Window: {
        **_WINDOW,
        "UNBOUNDED_PRECEDING": "unboundedPreceding",
        "UNBOUNDED_FOLLOWING": "unboundedFollowing",
        "CURRENT_ROW": "currentRow",
    },
    WindowSpec: _WINDOW,
}


def add_spellings() -> None:
    for owner, synonyms in _SYNONYMS.items():
        for synonym, name in synonyms.items():
            setattr(owner, synonym, getattr(owner, name))
    Column.try_cast = _try_cast  # type: ignore[attr-defined]


def _try_cast(column: Column, dataType: str) -> Column:
    return Column(exp.TryCast(**{**column.cast(dataType).column_expression.args, "safe": True}))
