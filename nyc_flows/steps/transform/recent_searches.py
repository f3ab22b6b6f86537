"""Remembers in this process where the rows with some join keys were found. A file never changes, so that stays true."""

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from nyc_flows.engines.fingerprint import fingerprint
from nyc_flows.model.digest import digest
from nyc_flows.model.schema import Column, Schema, quote
from nyc_flows.planner.row_sets import MatchingRows, RowSet
from nyc_flows.planner.slicing import Snapshots
from nyc_flows.steps.transform.row_sql import by_source

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_ANSWERS = 256

_answers: dict[str, frozenset[str]] = {}
_lock = threading.Lock()


def describe_search(
    connection: "DuckDBPyConnection", rows: MatchingRows, sources: Mapping[RowSet, str], inputs: Snapshots
) -> str:
    """A digest of which columns must have which values in `rows`, whatever query they are wanted for."""
    described = []
    for source, conditions in by_source(rows).items():
        own = [_column(inputs[rows.input].columns, name) for name, _ in conditions]
        wanted = [_column(inputs[source.input].columns, fact.values.column) for _, fact in conditions]
        comparisons = [(fact.casts, fact.values.casts, fact.values.null) for _, fact in conditions]
        columns = tuple(dict.fromkeys(wanted))
        values = f"SELECT DISTINCT {', '.join(quote(column.name) for column in columns)} FROM {sources[source]}"
        described.append((own, wanted, comparisons, fingerprint(connection, values, columns)))
    return digest(described)


def remembered(question: str, search: Callable[[], frozenset[str]]) -> frozenset[str]:
    """The answer that `search` last gave to this question. It is called only if there is none."""
    if (answer := _answers.get(question)) is not None:
        return answer
    answer = search()
    with _lock:
        _answers[question] = answer
        if len(_answers) > _MOST_ANSWERS:
            del _answers[next(iter(_answers))]
    return answer


def _column(columns: Schema, name: str) -> Column:
    return next(column for column in columns if column.name == name)
