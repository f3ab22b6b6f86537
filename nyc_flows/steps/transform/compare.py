"""Tells whether replaced files hold the same rows as those that took their place, in the columns that are read."""

from collections.abc import Collection, Sequence
from datetime import date
from functools import partial

from nyc_flows.connections.objects import MissingObjectError
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Engine
from nyc_flows.engines.fingerprint import Fingerprint, row_hash
from nyc_flows.model.periods import label_of, start_sql
from nyc_flows.model.schema import quote
from nyc_flows.planner.changes import Replacement
from nyc_flows.planner.slicing import InputRows, Slicing, Snapshots
from nyc_flows.store.fingerprints import fingerprints
from nyc_flows.store.scan import PeriodFilter, Scan, local_paths
from nyc_flows.store.store import Store


def differing(
    engine: Engine,
    store: Store,
    slicing: Slicing,
    doubtful: Sequence[Replacement],
    inputs: Snapshots,
    ordered: Collection[str],
) -> list[Replacement]:
    """Those of the replacements that changed rows. One whose old files can no longer be read counts as changed."""

    def scan_of(name: str, sides: Sequence[InputRows]) -> Scan:
        files = {file.key: file for rows in sides for file in rows.files}
        return Scan(
            tuple(files.values()), tuple(sorted(inputs[name].columns)), _filter(slicing, name, sides), name in ordered
        )

    # A file can hold many periods, so all of an input's periods are compared in one pass.
    by_period = [one for one in doubtful if one.come.period and one.input not in ordered]
    alone = [one for one in doubtful if not one.come.period or one.input in ordered]
    old = fingerprints(engine, store, [scan_of(one.input, [one.gone]) for one in alone])
    new = fingerprints(engine, store, [scan_of(one.input, [one.come]) for one in alone])
    found = [one for one, before, after in zip(alone, old, new, strict=True) if before is None or before != after]
    for name in dict.fromkeys(one.input for one in by_period):
        periods = [one for one in by_period if one.input == name]
        sides = scan_of(name, [one.gone for one in periods]), scan_of(name, [one.come for one in periods])
        before, after = engine.run([partial(_by_period, store, side) for side in sides])
        found += [one for one in periods if one.part not in before or before[one.part] != after.get(one.part)]
    return found


def _filter(slicing: Slicing, name: str, sides: Sequence[InputRows]) -> PeriodFilter | None:
    time, labels = slicing.divided.get(name), tuple(rows.period for rows in sides if rows.period)
    return PeriodFilter(time, slicing.unit, labels) if time and slicing.unit and labels else None


def _by_period(store: Store, scan: Scan, duck: Duck) -> dict[str | None, Fingerprint]:
    """The fingerprint of each period's rows. Nothing if a file can no longer be read."""
    import duckdb

    assert scan.periods
    time, unit = scan.periods.time, scan.periods.unit
    try:
        with local_paths(store, [scan]) as paths, duck.connect() as connection:
            hashes = f"CAST({quote(time.name)} AS DATE) AS day, count(*) AS n, sum({row_hash(scan.columns)}) AS total"
            days = f"SELECT {hashes} FROM ({scan.query(paths)}) GROUP BY 1"
            query = f"SELECT {start_sql('day', 'DATE', unit)}, sum(n), sum(total) FROM ({days}) GROUP BY 1"
            found: list[tuple[date, int, int]] = connection.execute(query).fetchall()
    except (MissingObjectError, duckdb.IOException, duckdb.InvalidInputException):
        return {}
    return {label_of(start, unit): (rows, total) for start, rows, total in found}
