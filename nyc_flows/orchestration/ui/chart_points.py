"""Reduces a table to the bounded number of points that its chart draws.

The work is done in a DuckDB table called `points`, with the columns `series`, `x` and `y`.
"""

from collections import defaultdict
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

_MOST_SERIES = 8
_MOST_POINTS = 300
_MOST_CATEGORIES = 40
# Above this, the arithmetic of an axis could overflow. It also leaves out NaN, which DuckDB sorts last.
_LARGEST = 1e100

Axis = Literal["time", "number", "category"]


class Point(NamedTuple):
    """A point of a line, or the top of a bar."""

    x: float
    """Seconds since 1970, a number, or the index of a category."""
    y: float


@dataclass(frozen=True)
class Plot:
    """Everything that is needed to draw a chart."""

    chart: Chart
    axis: Axis
    """What the x axis shows."""
    series: dict[str, list[Point]]
    categories: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was left out or merged."""


def read_plot(store: Store, content: Content, chart: Chart, where: Location) -> Plot:
    """The points of `chart` for a table that holds `content`.

    Rows with the same x and series are summed. Those with no x, or no finite y, are left out.
    """
    x, y = find_column(content.columns, chart.x, where), find_column(content.columns, chart.y, where)
    if not is_number(y):
        raise FlowsError(f"A chart's y must be a number, and '{y.name}' is {y.type}.", where)
    series = "''"
    if chart.series:
        series = f"coalesce(CAST({quote(find_column(content.columns, chart.series, where).name)} AS VARCHAR), 'null')"
    with store.local(content.files) as paths, Duck().connect() as duck:
        duck.execute(f"""
            CREATE TABLE points AS
            SELECT series, x, sum(y) AS y
            FROM (
                SELECT {series} AS series, {quote(x.name)} AS x, CAST({quote(y.name)} AS DOUBLE) AS y
                FROM ({scan(paths, content.columns)})
            )
            WHERE x IS NOT NULL AND abs(y) < {_LARGEST}
            GROUP BY series, x
        """)
        notes = _keep_top(duck, "series", _MOST_SERIES, "largest", "series")
        axis = _choose_axis(chart, x)
        if axis == "category":
            latest = x.type in TIME_TYPES
            notes += _keep_top(duck, "x", _MOST_CATEGORIES, "latest" if latest else "largest", f"values of {x.name}")
            return _category_plot(duck, chart, notes)
        if axis == "time":
            notes += _drop_stray_times(duck)
        return _line_plot(duck, chart, axis, notes)


def _choose_axis(chart: Chart, x: Column) -> Axis:
    if chart.type == "line" and x.type in TIME_TYPES:
        return "time"
    if chart.type == "line" and is_number(x):
        return "number"
    return "category"


def _keep_top(
    duck: "DuckDBPyConnection", column: str, limit: int, order: Literal["largest", "latest"], noun: str
) -> tuple[str, ...]:
    """Keeps the points of at most `limit` values of `column`, and returns a note if that left any out."""
    ((count,),) = duck.execute(f"SELECT count(DISTINCT {column}) FROM points").fetchall()
    if count <= limit:
        return ()
    rank = f"sum(abs(y)) DESC, {column}" if order == "largest" else f"{column} DESC"
    kept = f"SELECT {column} FROM points GROUP BY {column} ORDER BY {rank} LIMIT {limit}"
    duck.execute(f"DELETE FROM points WHERE {column} NOT IN ({kept})")
    return (f"the {limit} {order} of {count:,} {noun}",)


def _drop_stray_times(duck: "DuckDBPyConnection") -> tuple[str, ...]:
    """Real files hold a few rows dated years away, which would squeeze all the others into a sliver."""
    ((count,),) = duck.execute("""
        DELETE FROM points
        USING (SELECT quantile_disc(epoch(x), 0.1) AS low, quantile_disc(epoch(x), 0.9) AS high FROM points)
        WHERE high > low AND epoch(x) NOT BETWEEN low - 3 * (high - low) AND high + 3 * (high - low)
    """).fetchall()
    return (f"{count:,} left out as far away in time",) if count else ()


def _line_plot(duck: "DuckDBPyConnection", chart: Chart, axis: Axis, notes: tuple[str, ...]) -> Plot:
    """Neighbouring points of a long line are averaged."""
    if axis == "time":
        # Python's dates end at the years 1 and 9999.
        position, is_drawable = "epoch(x)", "year(x) BETWEEN 1 AND 9998"
    else:
        position, is_drawable = "CAST(x AS DOUBLE)", f"abs(CAST(x AS DOUBLE)) < {_LARGEST}"
    rows = duck.execute(f"""
        SELECT series, avg(x), avg(y), count(*)
        FROM (
            SELECT series, {position} AS x, y, ntile({_MOST_POINTS}) OVER (PARTITION BY series ORDER BY x) AS part
            FROM points
            WHERE {is_drawable}
        )
        GROUP BY series, part
        ORDER BY series, part
    """).fetchall()
    series, most_merged = defaultdict(list), 1
    for name, x, y, merged in rows:
        series[name].append(Point(x, y))
        most_merged = max(most_merged, merged)
    if most_merged > 1:
        notes += (f"a point is the mean of up to {most_merged:,} neighbours",)
    return Plot(chart, axis, dict(series), notes=notes)


def _category_plot(duck: "DuckDBPyConnection", chart: Chart, notes: tuple[str, ...]) -> Plot:
    rows = duck.execute("""
        SELECT series, dense_rank() OVER (ORDER BY x) - 1 AS place, y, CAST(x AS VARCHAR)
        FROM points
        ORDER BY series, place
    """).fetchall()
    series, categories = defaultdict(list), {}
    for name, place, y, category in rows:
        series[name].append(Point(place, y))
        categories[place] = category
    return Plot(chart, "category", dict(series), tuple(categories[place] for place in sorted(categories)), notes)
