"""The check that the `keys` of a merge identify each row."""

from collections.abc import Sequence

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.schema import quote


def check_keys(duck: Duck, rows: str, keys: Sequence[str], where: Location) -> None:
    """Raise an error that shows a null or repeated key, if the DuckDB query `rows` has one."""
    names = ", ".join(map(quote, keys))
    has_null = " OR ".join(f"{quote(key)} IS NULL" for key in keys)
    texts = ", ".join(f"coalesce(CAST({quote(key)} AS VARCHAR), 'null')" for key in keys)
    with duck.connect() as connection:
        found = connection.execute(
            f"SELECT count(*), {has_null}, {texts} FROM ({rows})"
            f" GROUP BY {names} HAVING count(*) > 1 OR {has_null} LIMIT 1"
        ).fetchone()
    if found is None:
        return
    count, is_null, *values = found
    key = ", ".join(f"{name} = {value}" for name, value in zip(keys, values, strict=True))
    problem = f"A merge key cannot be null, and a row has {key}" if is_null else f"{count} rows have the key {key}"
    raise FlowsError(f"{problem}. Correct the rows, choose other keys, or use sync: overwrite.", where)
