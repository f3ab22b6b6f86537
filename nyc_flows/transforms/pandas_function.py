"""Calls a pandas transform."""

from collections import Counter

import pandas as pd
import pyarrow as pa

from nyc_flows.model.errors import FlowsError
from nyc_flows.spec.components import Transform
from nyc_flows.transforms.user_code import user_function


def call_pandas(transform: Transform, frames: list[pd.DataFrame]) -> pa.Table:
    """Runs the user's function on `frames`, one for each input, and gives its result with plain Arrow types."""
    with user_function(transform) as function:
        result = function(frames)
        if not isinstance(result, pd.DataFrame):
            raise FlowsError(f"transform must return a pandas DataFrame, not {type(result).__name__}.")
        return _to_arrow(result)


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    """A named index, such as groupby leaves, holds data. An unnamed one only numbers the rows."""
    names = [_column_name(label) for label in frame.columns]
    taken = {name.lower() for name in names}
    levels = [i for i, name in enumerate(frame.index.names) if name is not None and str(name).lower() not in taken]
    columns = [(str(frame.index.names[i]), frame.index.get_level_values(i).to_series()) for i in levels]
    columns += [(name, frame.iloc[:, i]) for i, name in enumerate(names)]
    if not columns:
        raise FlowsError("transform returned a DataFrame with no columns.")
    if repeated := [name for name, count in Counter(name.lower() for name, _ in columns).items() if count > 1]:
        raise FlowsError(f"transform returned more than one column called '{repeated[0]}'. Rename one.")
    return pa.table({name: _to_array(name, values) for name, values in columns})


def _column_name(label: object) -> str:
    """agg() labels its columns with tuples such as ('fare', 'sum')."""
    return "_".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)


def _to_array(name: str, values: pd.Series) -> pa.Array:
    dtype = values.cat.categories.dtype if isinstance(values.dtype, pd.CategoricalDtype) else values.dtype
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        # Through object, so that a label does not depend on whether another row is missing.
        values = values.astype(object).map(str, na_action="ignore").astype("str")
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise FlowsError(f"Column '{name}' does not hold values of one type ({error}). Use astype.") from error
    return array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
