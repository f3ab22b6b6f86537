import base64
import random
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from nyc_flows.orchestration.ui.chart_time_axis import time_ticks
from nyc_flows.orchestration.ui.metadata import describe

SVG = "{http://www.w3.org/2000/svg}"


def shown(site, chart, query):
    site.flow(f"transform:\n  t: {{chart: {chart}}}", t=query)
    return describe(site.load(), site.build()["f.t"])["chart"].value


def drawn(site, chart, query):
    encoded = shown(site, chart, query).removeprefix("![chart](data:image/svg+xml;base64,").removesuffix(")")
    return ElementTree.fromstring(base64.b64decode(encoded, validate=True))


def texts(svg):
    return [element.text for element in svg.iter(f"{SVG}text")]


def with_class(svg, tag, name):
    return [element for element in svg.iter(f"{SVG}{tag}") if name in element.get("class", "").split()]


def lines_of(svg):
    """The (x, y) points of each line."""
    numbers = [list(map(float, re.findall(r"-?[\d.]+", line.get("d")))) for line in with_class(svg, "path", "nofill")]
    return [list(zip(line[::2], line[1::2], strict=True)) for line in numbers]


def test_a_line_chart_has_axes_and_a_legend(site):
    query = "select date '2016-01-01' + i::int as day, i as trips, c from range(91) r(i), (values ('a'), (null)) v(c)"
    svg = drawn(site, "{x: day, y: trips, series: c}", query)

    assert {"trips by day", "day", "trips", "2016-02-11", "0", "80", "a", "null"} <= set(texts(svg))
    lines = lines_of(svg)
    assert [len(points) for points in lines] == [91, 91]
    heights = [y for _, y in lines[0]]
    assert heights == sorted(heights, reverse=True)


def test_bars_rise_from_zero_in_proportion_to_their_sums(site):
    svg = drawn(site, "{type: bar, x: n, y: v}", "from (values (10, 60), (9, 50), (10, 40)) t(n, v)")

    short, tall = (float(bar.get("height")) for bar in with_class(svg, "rect", "rect"))
    assert tall == pytest.approx(2 * short)
    assert texts(with_class(svg, "g", "x")[0]) == ["9", "10"]


def test_points_series_and_categories_are_bounded(site):
    query = "select i, i % 20 as s, i as y from range(20000) r(i)"
    svg = drawn(site, "{x: i, y: y, series: s}", query)
    assert [len(points) for points in lines_of(svg)] == [300] * 8
    assert "the 8 largest of 20 series; a point is the mean of up to 4 neighbours" in texts(svg)

    assert "the 40 largest of 20,000 values of i" in texts(drawn(site, "{type: bar, x: i, y: y}", query))


def test_stray_dates_are_left_out_of_a_line_and_bars_keep_the_latest(site):
    query = "select date '2016-01-01' + i::int as x, 100 - i as y from range(60) r(i) union select date '2009-01-01', 1"
    line = texts(drawn(site, "{x: x, y: y}", query))
    assert {"1 left out as far away in time", "2016-01-14"} <= set(line)

    bars = texts(drawn(site, "{type: bar, x: x, y: y}", query))
    assert {"the 40 latest of 61 values of x", "2016-02-29"} <= set(bars)


def test_a_users_text_stays_text(site):
    query = "select '<script>&' || chr(1) as x, '</text><a>' as s, 1 as y"
    svg = drawn(site, "{type: bar, x: x, y: y, series: s, title: '](a) <img>'}", query)
    assert {"<script>& ", "</text><a>", "](a) <img>"} <= set(texts(svg))
    tags = {element.tag.removeprefix(SVG) for element in svg.iter()}
    assert tags == {"svg", "defs", "style", "title", "g", "rect", "text", "path"}
    assert not re.search(rb"href|url\(|@import", ElementTree.tostring(svg))


def test_the_chart_library_is_imported_only_to_draw():
    code = "import sys, nyc_flows.orchestration.ui.chart_svg; sys.exit('pygal' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "rows",
    [
        "(date '2016-01-01', 'nan'::double), (null, 1)",
        "(date 'infinity', 1), (date '0001-01-01', 2), (date '9998-12-31', 3)",
        "(timestamptz '2016-01-01 10:30:00+00', 0)",
        "(1e308, -1.7e308), (-1e308, 1.7e308)",
        "(5e-324, 5e-324), (0, 0)",
        "(1e99, -1e99), (-1e99, 1e99)",
        "(1e17, 1e17), (1e17 + 16, 1e17 + 16)",
        "(1e-300, 1e-300), (2e-300, 2e-300)",
        "(1e50, 1e50)",
    ],
)
@pytest.mark.parametrize("kind", ["line", "bar"])
def test_odd_values_are_drawn_or_left_out(site, rows, kind):
    svg = drawn(site, f"{{type: {kind}, x: x, y: y}}", f"from (values {rows}) t(x, y)")
    assert "y by x" in texts(svg)
    assert not re.search(rb"\bnan\b", ElementTree.tostring(svg))


def test_a_wrong_column_is_named_in_place_of_the_chart(site):
    assert "Did you mean 'fare'" in shown(site, "{x: day, y: far}", "select 'a' as day, 1 as fare")
    assert "must be a number" in shown(site, "{x: fare, y: day}", "select 'a' as day, 1 as fare")


def test_ticks_are_few_and_distinct():
    rng = random.Random(1)
    for _ in range(500):
        low = rng.choice([-1, 0, 1]) * 10 ** rng.uniform(-3, 9)
        high = low + 10 ** rng.uniform(-3, 9)
        ticks = time_ticks(low, high + 1)
        assert all(low <= tick.at <= high + 1 for tick in ticks)
        assert 1 <= len({tick.label for tick in ticks}) == len(ticks) <= 8
