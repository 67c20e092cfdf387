"""Each workload's FP32 rate against its operations for each byte, under the limits that the same run measured."""

from dataclasses import dataclass

from scops.bench.report.chart import Chart, Point, logarithmic_axis
from scops.bench.report.markup import Content, table, tag
from scops.bench.report.run_view import RunView
from scops.bench.results.model import BenchResult
from scops.bench.wording import number

_PEAK = "fp32"  # it moves next to no memory, so it has no place along the axis
_STREAMS = ("triad", "read")


@dataclass(frozen=True)
class Roof:
    gigabytes: float  # a second
    gigaflops: float

    def over(self, intensity: float) -> float:
        return min(self.gigaflops, self.gigabytes * intensity)


def roof_of(view: RunView) -> Roof | None:
    """The roof, from the tests that are made for it: another test may be served by a cache."""
    rows = [row for row in view.valid_rows if row.group == "roofline" or row.workload in (_PEAK, *_STREAMS)]
    rates = [((row.nbytes or 0) / row.seconds, (row.flops or 0) / row.seconds) for row in rows if row.seconds]
    names = {row.workload for row in rows if row.seconds}
    if _PEAK not in names or names.isdisjoint(_STREAMS):
        return None
    nbytes, flops = map(max, zip(*rates, strict=True))
    return Roof(nbytes / 1e9, flops / 1e9) if nbytes and flops else None


def roofline(view: RunView) -> Content:
    if not (roof := roof_of(view)):
        return tag("p.empty", "Not available: it needs valid results of triad and fp32.")
    placed = [(point, row) for row in view.valid_rows if (point := _point(row)) and row.workload != _PEAK]
    sweeps = {api: sorted(p for p, row in placed if row.group == "roofline" and row.api == api) for api in view.apis}
    fastest = {row.workload: (point, row) for point, row in sorted(placed, key=lambda pair: pair[0][1])}
    shown = sorted((pair for pair in fastest.values() if pair[1].group != "roofline"), key=lambda pair: pair[0])

    ridge = roof.gigaflops / roof.gigabytes
    x = logarithmic_axis("FP32 operations for each byte", [ridge / 4, ridge * 4, *(point[0] for point, _ in placed)])
    y = logarithmic_axis("GFLOP/s", [roof.over(x.low * 2), roof.gigaflops, *(point[1] for point, _ in placed)])
    chart = Chart(x, y)
    outline = [(at, roof.over(at)) for at in (x.low, ridge, x.high)]
    lines = [chart.line("area", outline, is_filled=True), chart.line("roof", outline)]
    lines += [chart.line(f"trace.{view.colours[api]}", points) for api, points in sweeps.items() if points]
    marks: list[Content] = [chart.dot(f"dot.{view.colours[api]}", p, 3) for api in sweeps for p in sweeps[api]]
    for index, (point, row) in enumerate(shown, 1):
        marks += chart.dot(f"mark.{view.colours[row.api]}", point, 10), chart.label("index", str(index), point, dy=4)

    limits = f"Limits: {number(roof.gigabytes)} GB/s and {number(roof.gigaflops)} GFLOP/s"
    legend = tag("p.legend", tag("span.api.rule", limits), map(view.api, view.apis))
    figure = tag("div", chart.draw(f"Roofline. {limits}. The table lists its points.", lines, marks), legend)
    body = (
        [
            (tag(f"span.index.{view.colours[row.api]}", str(index)), row.workload),
            number(intensity),
            number(rate),
            f"{rate / roof.over(intensity):.0%}",
        ]
        for index, ((intensity, rate), row) in enumerate(shown, 1)
    )
    points = table(["Workload", "Per byte", "GFLOP/s", "Of limit"], body) if shown else None
    return tag("div.panel.roofline", figure, points)


def _point(row: BenchResult) -> Point | None:
    if row.flops and row.nbytes and row.seconds:
        return row.flops / row.nbytes, row.flops / row.seconds / 1e9
    return None
