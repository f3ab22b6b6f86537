"""Finds which periods an input's files hold, and copies out the few rows that stray from a large file's period."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial

from nyc_flows.engines.batches import batches
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Engine
from nyc_flows.model.manifest import DataFile, InputSnapshot
from nyc_flows.model.periods import Unit, label_of, start_of, start_sql
from nyc_flows.model.schema import Column, Schema, quote
from nyc_flows.planner.slicing import main_period
from nyc_flows.store.scan import PeriodFilter
from nyc_flows.store.staging import Staging
from nyc_flows.store.store import Store, scan

# A file this large, and this nearly of one period, has its other rows copied out. Otherwise each stray period would
# scan all of it.
STRAYS_FROM_ROWS = 50_000
_MAIN_SHARE = 0.9

RowsByPeriod = dict[str, int]


def count_periods(
    engine: Engine, store: Store, files: Sequence[DataFile], time: Column, unit: Unit, known: Mapping[str, RowsByPeriod]
) -> dict[str, RowsByPeriod]:
    """For each file, its rows in each period. A file is read only if neither `known` nor its statistics tell."""
    periods = {file.key: known.get(file.key) or _from_statistics(file, time, unit) for file in files}
    unknown = batches([file for file in files if not periods[file.key]], lambda file: file.rows)
    for found in engine.run([partial(_count, store, batch, time, unit) for batch in unknown]):
        periods |= found
    return periods


def with_strays(
    engine: Engine, store: Store, staging: Staging, snapshot: InputSnapshot, time: Column, unit: Unit
) -> InputSnapshot:
    """`snapshot` with a copy of the strays of each file that should have one."""
    wanted = [file for file in snapshot.files if file.key not in snapshot.strays and _has_strays(file, snapshot)]
    mains = [PeriodFilter(time, unit, (main_period(snapshot, file),)) for file in wanted]
    tasks = [partial(_copy_strays, store, staging, snapshot.columns, *pair) for pair in zip(wanted, mains, strict=True)]
    copies = dict(zip((file.key for file in wanted), engine.run(tasks), strict=True))
    return snapshot.model_copy(update={"strays": snapshot.strays | copies})


def _from_statistics(file: DataFile, time: Column, unit: Unit) -> RowsByPeriod:
    """The file's one period, if its minimum and maximum show that it has only one. Otherwise nothing."""
    stats = file.stats.get(time.name)
    bounds = (stats.min, stats.max) if stats and stats.nulls == 0 else (None, None)
    days = [re.fullmatch(r"([1-8]\d{3}-\d\d-\d\d)[\d :.+]*", bound or "") for bound in bounds]
    starts = {start_of(date.fromisoformat(day[1]), unit) if day else None for day in days}
    (start, *others) = starts
    return {label_of(start, unit): file.rows} if start and start.year > 1000 and not others else {}


def _has_strays(file: DataFile, snapshot: InputSnapshot) -> bool:
    return file.rows >= STRAYS_FROM_ROWS and _MAIN_SHARE <= max(snapshot.periods[file.key].values()) / file.rows < 1


def _count(store: Store, files: Sequence[DataFile], time: Column, unit: Unit, duck: Duck) -> dict[str, RowsByPeriod]:
    periods = {}
    with store.local(files) as paths, duck.connect() as connection:
        for file, path in zip(files, paths, strict=True):
            # Days first: a cast to DATE is cheap, and finding the period is not.
            days = f"SELECT CAST({quote(time.name)} AS DATE) AS day, count(*) AS n FROM ({scan([path], (time,))})"
            query = f"SELECT {start_sql('day', 'DATE', unit)}, sum(n) FROM ({days} GROUP BY 1) GROUP BY 1 ORDER BY 1"
            periods[file.key] = {label_of(start, unit): rows for start, rows in connection.execute(query).fetchall()}
    return periods


def _copy_strays(
    store: Store, staging: Staging, columns: Schema, file: DataFile, main: PeriodFilter, duck: Duck
) -> DataFile:
    with store.local([file]) as paths, staging.store.draft(staging.table, side=True) as draft, duck.connect() as db:
        (copy,) = draft.write(db, f"FROM ({scan(paths, columns)}) WHERE ({main.sql}) IS NOT TRUE")
    return copy
