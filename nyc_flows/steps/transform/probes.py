"""Looks into stored files: which months they hold, and whether two sets of them hold the same rows."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from nyc_flows.connections.objects import MissingObjectError
from nyc_flows.engines.batches import batches
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Engine
from nyc_flows.engines.fingerprint import Fingerprint, fingerprint
from nyc_flows.model.manifest import DataFile, InputSnapshot
from nyc_flows.model.ref import Ref
from nyc_flows.model.schema import Column, Schema, quote
from nyc_flows.runner.job import Job
from nyc_flows.store.scan import Scan, in_month, local_paths, month_of
from nyc_flows.store.store import Store, scan

# A file this large, and this nearly of one month, has its other rows copied out. Otherwise each stray month would
# scan all of it.
STRAYS_FROM_ROWS = 50_000
_MAIN_SHARE = 0.9


def probe_months(
    job: Job, seen: InputSnapshot, time: Column, earlier: InputSnapshot | None, *, copy_strays: bool
) -> InputSnapshot:
    """`seen` with the months of every file. `earlier` holds probes of the same columns that need no repeating."""
    files = [file for part in seen.slices.values() for file in part]
    known = earlier.months if earlier else {}
    months = {file.key: found for file in files if (found := known.get(file.key) or _months_from_stats(file, time))}
    strays = {key: copy for key, copy in earlier.strays.items() if key in months} if earlier else {}
    table = job.table.ref if copy_strays else None
    groups = batches([file for file in files if file.key not in months], lambda file: file.rows)
    for found_months, found_strays in job.engine.run(
        [partial(_probe, job.store, table, group, seen.columns, time) for group in groups]
    ):
        months |= found_months
        strays |= found_strays
    return seen.model_copy(update={"months": {file.key: months[file.key] for file in files}, "strays": strays})


def files_for_month(files: Iterable[DataFile], month: str | None, seen: InputSnapshot) -> tuple[DataFile, ...]:
    """`files`, with the copy of its strays in place of a file whose main month is another."""
    return tuple(
        seen.strays[file.key] if file.key in seen.strays and month != _main_month(seen.months[file.key]) else file
        for file in files
    )


def fingerprints(engine: Engine, store: Store, readings: Iterable[Scan]) -> list[Fingerprint | None]:
    """The fingerprint of each reading, or None where a file can no longer be read."""
    groups = batches(list(readings), lambda reading: sum(file.rows for file in reading.files))
    return [found for group in engine.run([partial(_hash, store, g) for g in groups]) for found in group]


def _months_from_stats(file: DataFile, time: Column) -> dict[str, int] | None:
    stats = file.stats.get(time.name)
    span = f"{stats.min}|{stats.max}" if stats and stats.nulls == 0 else ""
    one_month = re.fullmatch(r"([1-8]\d{3}-\d\d)-[\d :.+]+\|\1-[\d :.+]+", span)
    return {one_month[1]: file.rows} if one_month else None


def _main_month(months: dict[str, int]) -> str:
    return max(months, key=months.__getitem__)


def _probe(
    store: Store, table: Ref | None, files: Sequence[DataFile], columns: Schema, time: Column, duck: Duck
) -> tuple[dict[str, dict[str, int]], dict[str, DataFile]]:
    months, strays = {}, {}
    name = quote(time.name)
    with store.local(files) as paths, duck.connect() as connection:
        for file, path in zip(files, paths, strict=True):
            # Days first: a cast to DATE is cheap, and formatting a month is not.
            days = f"SELECT CAST({name} AS DATE) AS day, count(*) AS n FROM ({scan([path], (time,))}) GROUP BY 1"
            query = f"SELECT {month_of(Column('day', 'DATE'))}, sum(n) FROM ({days}) GROUP BY 1 ORDER BY 1"
            found = months[file.key] = dict(connection.execute(query).fetchall())
            main = _main_month(found)
            if table and file.rows >= STRAYS_FROM_ROWS and _MAIN_SHARE <= found[main] / file.rows < 1:
                with store.draft(table, side=True) as draft:
                    others = f"FROM ({scan([path], columns)}) WHERE ({in_month(time, main)}) IS NOT TRUE"
                    (strays[file.key],) = draft.write(connection, others)
    return months, strays


def _hash(store: Store, readings: Sequence[Scan], duck: Duck) -> list[Fingerprint | None]:
    import duckdb

    found: list[Fingerprint | None] = []
    with duck.connect() as connection:
        for reading in readings:
            try:
                with local_paths(store, [reading]) as paths:
                    rows = reading.query(paths)
                    found.append(fingerprint(connection, rows, reading.columns, ordered=reading.ordered))
            except (MissingObjectError, duckdb.IOException, duckdb.InvalidInputException):
                found.append(None)
    return found
