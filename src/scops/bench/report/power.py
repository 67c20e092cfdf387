"""The card's power over the whole run."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from scops.bench.report.chart import Chart, linear_axis
from scops.bench.report.markup import Content, share, tag
from scops.bench.report.run_view import RunView
from scops.bench.results.model import PowerSample
from scops.bench.wording import number

_COLUMNS = 600  # of each, only the least and the most are drawn


def power(view: RunView) -> Content:
    samples, card = sorted(view.run.power, key=lambda sample: sample.seconds), view.run.device
    most = max((sample.watts for sample in samples), default=0)
    if not most or samples[0].seconds == samples[-1].seconds:
        return tag("p.empty", "Not available: this run has no readings from a power sensor.")
    end = samples[-1].seconds
    chart = Chart(linear_axis("Seconds", end), linear_axis("Watts", 1.12 * max(most, card.limit_watts or 0)))
    drawn = list(_extremes(samples, end))
    lines = [chart.line("area", ((sample.seconds, sample.watts) for sample in drawn), is_filled=True)]
    for api, group in groupby(pairwise(drawn), key=lambda pair: pair[1].api):
        pairs = list(group)
        points = [(sample.seconds, sample.watts) for sample in (pairs[0][0], *(later for _, later in pairs))]
        lines.append(chart.line(f"trace.{view.colours.get(api or '', 'between')}", points))
    marks = []
    for name, watts, dy in (("limit", card.limit_watts, -6), ("idle", card.idle_watts, 14)):
        if watts:
            lines.append(chart.line("level", [(0, watts), (end, watts)]))
            marks.append(chart.label("end.halo", f"{name} {watts:,.0f} W", (end, watts), dy=dy))
    description = f"Power over {number(end)} seconds, which reaches {number(most)} watts."
    legend = tag("p.legend", map(view.api, view.apis), tag("span.api.between", "Setting up, or taking turns"))
    stages = tag("div.stages", _stages(samples, end), aria_hidden="true")
    return tag("div.panel.power", stages, chart.draw(description, lines, marks), legend)


def _extremes(samples: list[PowerSample], end: float) -> Iterator[PowerSample]:
    for _, column in groupby(samples, key=lambda sample: int(sample.seconds / end * _COLUMNS)):
        ranked = sorted(column, key=lambda sample: sample.watts)
        yield from sorted({ranked[0], ranked[-1]}, key=lambda sample: sample.seconds)


def _stages(samples: list[PowerSample], end: float) -> Iterator[Content]:
    """The name of each workload, over its time."""
    for name, group in groupby((sample for sample in samples if sample.workload), key=lambda sample: sample.workload):
        seconds = [sample.seconds for sample in group]
        place = f"left:{share(seconds[0] / end)};width:{share((seconds[-1] - seconds[0]) / end)}"
        yield tag("div", tag("span", name), style=place, title=name)
