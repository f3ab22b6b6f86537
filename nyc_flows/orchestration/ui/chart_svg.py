"""Draws a chart as SVG, with pygal. Importing this module does not import pygal: drawing does."""

import sys
from functools import cache
from types import ModuleType
from typing import Any

from nyc_flows.orchestration.ui.chart_points import Plot
from nyc_flows.orchestration.ui.chart_time_axis import time_ticks

# After Okabe and Ito's palette, whose colours people with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#8A8000", "#333333")
_CSS = """inline:
.axis .guide.line, .axis .major.line { stroke: #e4e4e4 !important; stroke-dasharray: none !important }
.series .line { stroke-width: 1.8 !important; stroke-linejoin: round }
.footnote { font: 10px sans-serif; fill: #666; text-anchor: end }
"""
_WIDTH, _HEIGHT = 720, 380
_MOST_DOTS = 40
# These count characters.
_LONGEST_TITLE = 80
_LONGEST_FOOTNOTE = 130
_LONGEST_AXIS_TITLE = 34
_LONGEST_LABEL = 19
_AXIS_WIDTH = 85


def draw(plot: Plot) -> str:
    """The plot as an SVG document that holds no script and fetches nothing."""
    graph = _category_graph(plot) if plot.axis == "category" else _xy_graph(plot)
    graph.add_xml_filter(_remove_interactive_parts)
    if plot.notes:
        graph.add_xml_filter(lambda root: _add_footnote(root, "; ".join(plot.notes)))
    return graph.render(is_unicode=True)


def _category_graph(plot: Plot) -> Any:
    """Bars, or lines whose points stand at equal distances."""
    pygal = _import_pygal()
    graph = pygal.Bar(**_settings(plot)) if plot.chart.type == "bar" else pygal.Line(**_settings(plot))
    labels = [_label(category, _LONGEST_LABEL) for category in plot.categories]
    graph.x_labels = labels
    if len(labels) * (max(map(len, labels), default=0) + 1) > _AXIS_WIDTH:
        graph.x_label_rotation = 60
    for name, points in plot.series.items():
        values = {point.x: point.y for point in points}
        graph.add(_label(name, _LONGEST_LABEL), [values.get(index) for index in range(len(labels))])
    return graph


def _xy_graph(plot: Plot) -> Any:
    """Lines whose points are placed to scale, by number or by time."""
    graph = _import_pygal().XY(**_settings(plot), x_value_formatter=_format_number)
    places = [point.x for points in plot.series.values() for point in points]
    graph.xrange = _range_if_flat(places)
    if plot.axis == "time" and places:
        graph.x_labels = [{"value": tick.at, "label": tick.label} for tick in time_ticks(min(places), max(places))]
    for name, points in plot.series.items():
        graph.add(_label(name, _LONGEST_LABEL), [tuple(point) for point in points], show_dots=len(points) <= _MOST_DOTS)
    return graph


def _settings(plot: Plot) -> dict[str, Any]:
    chart = plot.chart
    style = _import_pygal().style.Style(
        background="white",
        plot_background="white",
        colors=_COLOURS,
        opacity=1,
        stroke_opacity=1,
        font_family="sans-serif",
        title_font_size=13,
        legend_font_size=12,
        label_font_size=11,
        major_label_font_size=11,
        no_data_font_size=16,
    )
    values = [point.y for points in plot.series.values() for point in points]
    return {
        "width": _WIDTH,
        "height": _HEIGHT,
        "explicit_size": True,
        "style": style,
        "css": ["file://style.css", "file://graph.css", _CSS],
        # By default, the document loads a script for tooltips from the internet.
        "js": [],
        "no_prefix": True,
        "title": _label(chart.title or f"{chart.y} by {chart.x}", _LONGEST_TITLE),
        "x_title": _label(chart.x, _LONGEST_TITLE),
        "y_title": _label(chart.y, _LONGEST_AXIS_TITLE),
        "no_data_text": "There is nothing to draw.",
        "show_legend": bool(chart.series),
        "truncate_label": -1,
        "truncate_legend": -1,
        "range": _range_if_flat([*values, 0] if chart.type == "bar" else values),
        "max_scale": 8,
        "value_formatter": _format_number,
    }


def _range_if_flat(values: list[float]) -> tuple[float, float] | None:
    """An axis range for values that floating point can hardly tell apart, on which pygal would divide by zero.

    For other values it is None, which lets pygal choose.
    """
    if not values:
        return None
    low, high = min(values), max(values)
    if high - low > max(abs(low) * 1e-11, 1e-100):
        return None
    margin = max(abs(low) / 100, 1)
    return low - margin, high + margin


def _format_number(number: float) -> str:
    # There is no comma below 10,000, so that a year looks like one.
    return f"{number:,.12g}" if abs(number) >= 10_000 else f"{number:.12g}"


def _label(text: str, longest: int) -> str:
    """A user's text, cut to length and without the control characters that XML cannot hold. pygal escapes the rest."""
    if len(text) > longest:
        text = f"{text[: longest - 1]}…"
    return "".join(character if character.isprintable() else " " for character in text)


def _remove_interactive_parts(root: Any) -> Any:
    """Dagster shows the chart as an image, so pygal's script and its data for tooltips would only take up room."""
    for parent in list(root.iter()):
        for child in list(parent):
            if child.tag in ("script", "desc") or "tooltip-overlay" in child.get("class", ""):
                parent.remove(child)
    return root


def _add_footnote(root: Any, text: str) -> Any:
    footnote = root.makeelement("text", {"x": str(_WIDTH - 8), "y": str(_HEIGHT - 4), "class": "footnote"})
    footnote.text = _label(text, _LONGEST_FOOTNOTE)
    root.append(footnote)
    return root


@cache
def _import_pygal() -> ModuleType:
    import pygal.style

    # pygal adds an import hook for its map plugins to the whole process. It makes Python warn at each failed import.
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, pygal.PluginImportFixer)]
    return pygal
