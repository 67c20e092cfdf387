"""Axes and lines in SVG. Places are shares of the box, so that a chart fits any width and its text keeps its size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from scops.bench.report.markup import Content, Html, share, tag

Point = tuple[float, float]
_MOST_TICKS = 6


@dataclass(frozen=True)
class ChartAxis:
    title: str
    low: float
    high: float
    ticks: list[float]
    is_logarithmic: bool = False

    def place(self, value: float) -> float:
        if self.is_logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def linear_axis(title: str, high: float) -> ChartAxis:
    decade = 10.0 ** math.floor(math.log10(high / _MOST_TICKS))
    step = next(decade * factor for factor in (1, 2, 5, 10, 20) if high / (decade * factor) < _MOST_TICKS + 1)
    return ChartAxis(title, 0, high, [step * index for index in range(int(high / step) + 1)])


def logarithmic_axis(title: str, values: list[float]) -> ChartAxis:
    low, high = min(values) / 2, max(values) * 2
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    ticks = [10.0**power for power in powers[:: len(powers) // (_MOST_TICKS + 1) + 1]]
    if len(ticks) < 3:
        near = (factor * 10.0**power for power in range(powers.start - 1, powers.stop) for factor in (1, 2, 5))
        ticks = [tick for tick in near if low <= tick <= high]
    return ChartAxis(title, low, high, ticks, is_logarithmic=True)


@dataclass(frozen=True)
class Chart:
    x: ChartAxis
    y: ChartAxis

    def _place(self, point: Point) -> Point:
        return self.x.place(point[0]), 1 - self.y.place(point[1])

    def line(self, style: str, points: Iterable[Point], is_filled: bool = False) -> Html:
        places = [self._place(point) for point in points]
        if is_filled:
            places = [(places[0][0], 1), *places, (places[-1][0], 1)]
        return tag(f"polyline.{style}", points=" ".join(f"{1000 * x:.1f},{1000 * y:.1f}" for x, y in places))

    def label(self, style: str, text: str, point: Point, dx: int = 0, dy: int = 0) -> Html:
        x, y = map(share, self._place(point))
        return tag(f"text.{style}", text, x=x, y=y, dx=dx, dy=dy)

    def dot(self, style: str, point: Point, radius: int) -> Html:
        x, y = map(share, self._place(point))
        return tag(f"circle.{style}", cx=x, cy=y, r=radius)

    def draw(self, description: str, lines: Content, marks: Content) -> Html:
        x, y = self.x, self.y
        grid = [self.line("grid", [(tick, y.low), (tick, y.high)]) for tick in x.ticks if x.is_logarithmic]
        grid += [self.line("grid", [(x.low, tick), (x.high, tick)]) for tick in y.ticks]
        ticks = [self.label("middle", _short(tick), (tick, y.low), dy=18) for tick in x.ticks]
        ticks += [self.label("end", _short(tick), (x.low, tick), dx=-8, dy=4) for tick in y.ticks]
        titles = tag("text", y.title, x=-40, y=-14), tag("text.middle", x.title, x="50%", y="100%", dy=38)
        stretched = tag("svg", grid, lines, viewBox="0 0 1000 1000", preserveAspectRatio="none")
        return tag("div.plot", tag("svg", stretched, ticks, titles, marks, role="img", aria_label=description))


def _short(tick: float) -> str:
    return f"{tick / 1e3:g}k" if 1e3 <= tick < 1e6 else f"{tick / 1e6:g}M" if 1e6 <= tick < 1e9 else f"{tick:g}"
