"""Draws a plot as SVG."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from nyc_flows.orchestration.ui.chart_axes import Tick, number_ticks, time_ticks
from nyc_flows.orchestration.ui.chart_points import Plot

_WIDTH, _HEIGHT = 720, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 676, 72, 300
_CHARACTER = 6.6
# After Okabe and Ito's palette, whose colours people with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#8A8000", "#333333")


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.start + share * (self.end - self.start), 1)


def draw(plot: Plot) -> str:
    chart = plot.chart
    parts = [
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>',
        _text(16, 24, chart.title or f"{chart.y} by {chart.x}", 80, 'font-size="15" font-weight="bold"'),
        _text(_WIDTH - 8, _HEIGHT - 4, "; ".join(plot.notes), 120, 'text-anchor="end" font-size="10" fill="#666"'),
        *(_figure(plot) if plot.series else [_text(_LEFT, _TOP, "There is nothing to draw.")]),
    ]
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    style = 'font-family="sans-serif" font-size="12" fill="#222"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>{"".join(parts)}</svg>'


def _figure(plot: Plot) -> Iterator[str]:
    values = [point.y for points in plot.series.values() for point in points]
    # A bar's length is its value only from zero.
    values += [0] if plot.chart.type == "bar" else []
    y_ticks = number_ticks(min(values), max(values))
    y = _Scale(y_ticks[0].at, y_ticks[-1].at, _BOTTOM, _TOP)
    x, x_ticks = _x_axis(plot)
    for tick in y_ticks:
        yield f'<path d="M{_LEFT} {y(tick.at)}H{_RIGHT}" stroke="{"#888" if tick.at == 0 else "#e4e4e4"}"/>'
        yield _text(_LEFT - 8, y(tick.at) + 4, tick.label, style='text-anchor="end"')
    yield from _x_labels(x, x_ticks)
    yield _text((_LEFT + _RIGHT) / 2, _HEIGHT - 16, plot.chart.x, style='text-anchor="middle"')
    yield _text(-(_TOP + _BOTTOM) / 2, 20, plot.chart.y, 34, 'text-anchor="middle" transform="rotate(-90)"')
    yield from (_bars if plot.chart.type == "bar" else _lines)(plot, x, y)
    if plot.chart.series:
        yield from _legend(list(plot.series))


def _x_axis(plot: Plot) -> tuple[_Scale, list[Tick]]:
    if plot.axis == "category":
        ticks = [Tick(place, name) for place, name in enumerate(plot.categories)]
        return _Scale(-0.5, len(ticks) - 0.5, _LEFT, _RIGHT), ticks
    places = [point.x for points in plot.series.values() for point in points]
    low, high = min(places), max(places)
    if plot.axis == "time":
        return _Scale(low, high, _LEFT, _RIGHT), time_ticks(low, high)
    ticks = number_ticks(low, high)
    return _Scale(ticks[0].at, ticks[-1].at, _LEFT, _RIGHT), ticks


def _x_labels(x: _Scale, ticks: list[Tick]) -> Iterator[str]:
    widest = max((len(tick.label) for tick in ticks), default=0) * _CHARACTER
    crowded = (widest + 6) * len(ticks) > _RIGHT - _LEFT
    for tick in ticks:
        at = x(tick.at)
        yield f'<path d="M{at} {_BOTTOM}v4" stroke="#888"/>'
        if crowded:
            slant = f'font-size="10" text-anchor="end" transform="rotate(-40 {at} {_BOTTOM + 13})"'
            yield _text(at, _BOTTOM + 13, tick.label, 12, slant)
        else:
            yield _text(at, _BOTTOM + 20, tick.label, style='text-anchor="middle"')


def _lines(plot: Plot, x: _Scale, y: _Scale) -> Iterator[str]:
    for points, colour in zip(plot.series.values(), _COLOURS, strict=False):
        path = " ".join(f"{x(point.x)},{y(point.y)}" for point in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.8" stroke-linejoin="round"/>'
        if len(points) <= 40:
            yield from (f'<circle cx="{x(p.x)}" cy="{y(p.y)}" r="2.5" fill="{colour}"/>' for p in points)


def _bars(plot: Plot, x: _Scale, y: _Scale) -> Iterator[str]:
    share = 0.8 / len(plot.series)
    for index, (points, colour) in enumerate(zip(plot.series.values(), _COLOURS, strict=False)):
        for point in points:
            left = point.x - 0.4 + index * share
            yield f'<path d="M{x(left)} {y(0)}V{y(point.y)}H{x(left + share)}V{y(0)}z" fill="{colour}"/>'


def _legend(names: list[str]) -> Iterator[str]:
    room = (_RIGHT - _LEFT) / 4
    for index, (name, colour) in enumerate(zip(names, _COLOURS, strict=False)):
        left, top = _LEFT + index % 4 * room, 36 + index // 4 * 16
        yield f'<rect x="{left}" y="{top}" width="10" height="10" fill="{colour}"/>'
        yield _text(left + 15, top + 9, name, 19)


def _text(x: float, y: float, text: str, longest: int = 60, style: str = "") -> str:
    # XML has no way to write most control characters.
    shown = "".join(character if character.isprintable() else " " for character in text[: longest + 1])
    shown = f"{shown[: longest - 1]}…" if len(shown) > longest else shown
    return f'<text x="{x}" y="{y}" {style}>{escape(shown)}</text>'
