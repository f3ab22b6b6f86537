"""The only module that changes the sqlframe library. test_sqlframe_patches.py fails when a patch is no longer right.

sqlframe's functions make their results by naming its own Column class, so a subclass of ours would never reach the
user's code. Other users of sqlframe in this process see two more methods, and no change in behaviour.
"""

import sys

# sqlframe asks for these two while it holds a lock of sqlglot's, and would deadlock with a thread that is loading them.
import sqlglot.dialects.duckdb
import sqlglot.optimizer.optimizer  # noqa: F401
from sqlframe.base.column import Column
from sqlframe.standalone import StandaloneSession
from sqlglot import exp

from nyc_flows.transforms.dataframe.errors import column_has_no_truth
from nyc_flows.transforms.user_code import is_user_code


def prepare_sqlframe() -> None:
    """Makes sqlframe's columns fit for a user's PySpark code. Calling it again changes nothing."""
    # sqlframe's functions ask one session, which the whole process shares, for their dialect.
    StandaloneSession()
    for name, method in {"__bool__": _truth, "astype": Column.cast, "try_cast": _try_cast}.items():
        setattr(Column, name, method)


def _truth(_column: Column) -> bool:
    """Every sqlframe column is true, so `a and b` would silently mean `b`. sqlframe's own code relies on that truth."""
    if is_user_code(sys._getframe(1)):
        raise column_has_no_truth()
    return True


def _try_cast(column: Column, dataType: str) -> Column:
    return Column(exp.TryCast(**{**column.cast(dataType).column_expression.args, "safe": True}))
