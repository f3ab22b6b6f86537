"""Reduces a table to the bounded number of points that its chart draws."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from nyc_flows.engines.duck import Duck
from nyc_flows.model.errors import FlowsError, Location
from nyc_flows.model.manifest import Content
from nyc_flows.model.schema import TIME_TYPES, Column, find_column, quote
from nyc_flows.orchestration.ui.statistics import is_number
from nyc_flows.spec.common import Chart
from nyc_flows.store.store import Store, scan

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MOST_SERIES = 8
MOST_POINTS = 300
MOST_CATEGORIES = 40
# Above this, the arithmetic of an axis could overflow. It also leaves out NaN, which DuckDB sorts last.
_LARGEST = 1e100

Axis = Literal["time", "number", "category"]
Order = Literal["largest", "latest"]


class Point(NamedTuple):
    x: float
    """Seconds since 1970, a number, or the index of a category."""
    y: float


@dataclass(frozen=True)
class Plot:
    chart: Chart
    axis: Axis
    series: dict[str, list[Point]]
    categories: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out or merged."""


def read_plot(store: Store, content: Content, chart: Chart, where: Location) -> Plot:
    """Rows with the same x and series are summed. Those with no x, or no finite y, are left out."""
    x, y = (find_column(content.columns, name, where) for name in (chart.x, chart.y))
    if not is_number(y):
        raise FlowsError(f"A chart's y must be a number, and '{y.name}' is {y.type}.", where)
    series = find_column(content.columns, chart.series, where) if chart.series else None
    label = f"coalesce(CAST({quote(series.name)} AS VARCHAR), 'null')" if series else "''"
    axis = _axis(chart, x)
    with store.local(content.files) as paths, Duck().connect() as duck:
        rows = f"SELECT {label} AS s, {quote(x.name)} AS x, CAST({quote(y.name)} AS DOUBLE) AS y"
        duck.execute(
            f"CREATE TABLE points AS SELECT s, x, sum(y) AS y FROM ({rows} FROM ({scan(paths, content.columns)})) "
            f"WHERE x IS NOT NULL AND abs(y) < {_LARGEST} GROUP BY s, x"
        )
        notes = _keep(duck, "s", MOST_SERIES, "largest", "series")
        if axis != "category":
            return _line_plot(duck, chart, axis, notes + (_drop_strays(duck) if axis == "time" else ()))
        order: Order = "latest" if x.type in TIME_TYPES else "largest"
        return _category_plot(duck, chart, notes + _keep(duck, "x", MOST_CATEGORIES, order, f"values of {x.name}"))


def _axis(chart: Chart, x: Column) -> Axis:
    if chart.type == "line" and x.type in TIME_TYPES:
        return "time"
    return "number" if chart.type == "line" and is_number(x) else "category"


def _keep(duck: "DuckDBPyConnection", column: str, most: int, order: Order, what: str) -> tuple[str, ...]:
    ((count,),) = duck.execute(f"SELECT count(DISTINCT {column}) FROM points").fetchall()
    if count <= most:
        return ()
    rank = f"sum(abs(y)) DESC, {column}" if order == "largest" else f"{column} DESC"
    kept = f"SELECT {column} FROM points GROUP BY {column} ORDER BY {rank} LIMIT {most}"
    duck.execute(f"DELETE FROM points WHERE {column} NOT IN ({kept})")
    return (f"the {most} {order} of {count:,} {what}",)


def _drop_strays(duck: "DuckDBPyConnection") -> tuple[str, ...]:
    """Real files hold a few rows dated years away, which would squeeze all the others into a sliver."""
    middle = "SELECT quantile_disc(epoch(x), 0.1) AS low, quantile_disc(epoch(x), 0.9) AS high FROM points"
    near = "epoch(x) BETWEEN low - 3 * (high - low) AND high + 3 * (high - low)"
    ((count,),) = duck.execute(f"DELETE FROM points USING ({middle}) WHERE high > low AND NOT {near}").fetchall()
    return (f"{count:,} left out as far away in time",) if count else ()


def _line_plot(duck: "DuckDBPyConnection", chart: Chart, axis: Axis, notes: tuple[str, ...]) -> Plot:
    # Python's dates end at the years 1 and 9999.
    at, drawable = (
        ("epoch(x)", "year(x) BETWEEN 1 AND 9998")
        if axis == "time"
        else ("CAST(x AS DOUBLE)", f"abs(CAST(x AS DOUBLE)) < {_LARGEST}")
    )
    parts = f"SELECT s, {at} AS x, y, ntile({MOST_POINTS}) OVER (PARTITION BY s ORDER BY x) AS part FROM points"
    rows = duck.execute(
        f"SELECT s, avg(x), avg(y), count(*) FROM ({parts} WHERE {drawable}) GROUP BY s, part ORDER BY s, part"
    ).fetchall()
    merged = max((row[3] for row in rows), default=1)
    notes += (f"a point is the mean of up to {merged:,} neighbours",) if merged > 1 else ()
    return Plot(chart, axis, _by_series(rows), notes=notes)


def _category_plot(duck: "DuckDBPyConnection", chart: Chart, notes: tuple[str, ...]) -> Plot:
    rows = duck.execute(
        "SELECT s, dense_rank() OVER (ORDER BY x) - 1 AS place, y, CAST(x AS VARCHAR) FROM points ORDER BY s, place"
    ).fetchall()
    names = {place: name for _, place, _, name in rows}
    return Plot(chart, "category", _by_series(rows), tuple(names[place] for place in sorted(names)), notes)


def _by_series(rows: list[tuple]) -> dict[str, list[Point]]:
    series: dict[str, list[Point]] = {}
    for name, x, y, _ in rows:
        series.setdefault(name, []).append(Point(x, y))
    return series
