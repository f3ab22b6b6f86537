"""Finds which months an input's files hold, and copies out the few rows that stray from a large file's month."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from nyc_flows.engines.batches import batches
from nyc_flows.engines.duck import Duck
from nyc_flows.engines.engine import Engine
from nyc_flows.model.manifest import DataFile, InputSnapshot
from nyc_flows.model.schema import Column, Schema, quote
from nyc_flows.store.scan import in_month, month_of
from nyc_flows.store.staging import Staging
from nyc_flows.store.store import Store, scan

# A file this large, and this nearly of one month, has its other rows copied out. Otherwise each stray month would
# scan all of it.
STRAYS_FROM_ROWS = 50_000
_MAIN_SHARE = 0.9

RowsByMonth = dict[str, int]


def with_months(
    engine: Engine, store: Store, snapshot: InputSnapshot, time: Column, earlier: InputSnapshot | None
) -> InputSnapshot:
    """`snapshot` with the months of every file. What `earlier` knows of a file is taken over, its strays included."""
    known = earlier.months if earlier else {}
    months = {file.key: known.get(file.key) or _months_from_stats(file, time) for file in snapshot.files}
    unknown = batches([file for file in snapshot.files if not months[file.key]], lambda file: file.rows)
    for found in engine.run([partial(_count_months, store, batch, time) for batch in unknown]):
        months |= found
    strays = {key: copy for key, copy in earlier.strays.items() if key in months} if earlier else {}
    return snapshot.model_copy(update={"months": months, "strays": strays})


def with_strays(engine: Engine, store: Store, staging: Staging, snapshot: InputSnapshot, time: Column) -> InputSnapshot:
    """`snapshot` with a copy of the strays of each file that should have one."""
    wanted = [file for file in snapshot.files if file.key not in snapshot.strays and _has_strays(file, snapshot)]
    tasks = [
        partial(_copy_strays, store, staging, file, snapshot.columns, time, _main_month(snapshot.months[file.key]))
        for file in wanted
    ]
    copies = dict(zip((file.key for file in wanted), engine.run(tasks), strict=True))
    return snapshot.model_copy(update={"strays": snapshot.strays | copies})


def files_for_month(files: Iterable[DataFile], month: str | None, snapshot: InputSnapshot) -> tuple[DataFile, ...]:
    """`files`, with the copy of its strays in place of a file whose main month is another."""

    def smallest(file: DataFile) -> DataFile:
        is_stray_month = file.key in snapshot.strays and month != _main_month(snapshot.months[file.key])
        return snapshot.strays[file.key] if is_stray_month else file

    return tuple(map(smallest, files))


def _months_from_stats(file: DataFile, time: Column) -> RowsByMonth:
    """The file's one month, if its minimum and maximum show that it has only one. Otherwise nothing."""
    stats = file.stats.get(time.name)
    span = f"{stats.min}|{stats.max}" if stats and stats.nulls == 0 else ""
    one_month = re.fullmatch(r"([1-8]\d{3}-\d\d)-[\d :.+]+\|\1-[\d :.+]+", span)
    return {one_month[1]: file.rows} if one_month else {}


def _main_month(months: RowsByMonth) -> str:
    return max(months, key=months.__getitem__)


def _has_strays(file: DataFile, snapshot: InputSnapshot) -> bool:
    return file.rows >= STRAYS_FROM_ROWS and _MAIN_SHARE <= max(snapshot.months[file.key].values()) / file.rows < 1


def _count_months(store: Store, files: Sequence[DataFile], time: Column, duck: Duck) -> dict[str, RowsByMonth]:
    months = {}
    with store.local(files) as paths, duck.connect() as connection:
        for file, path in zip(files, paths, strict=True):
            # Days first: a cast to DATE is cheap, and formatting a month is not.
            days = f"SELECT CAST({quote(time.name)} AS DATE) AS day, count(*) AS n FROM ({scan([path], (time,))})"
            query = f"SELECT {month_of(Column('day', 'DATE'))}, sum(n) FROM ({days} GROUP BY 1) GROUP BY 1 ORDER BY 1"
            months[file.key] = dict(connection.execute(query).fetchall())
    return months


def _copy_strays(
    store: Store, staging: Staging, file: DataFile, columns: Schema, time: Column, main_month: str, duck: Duck
) -> DataFile:
    with store.local([file]) as paths, staging.store.draft(staging.table, side=True) as draft, duck.connect() as db:
        (copy,) = draft.write(db, f"FROM ({scan(paths, columns)}) WHERE ({in_month(time, main_month)}) IS NOT TRUE")
    return copy
