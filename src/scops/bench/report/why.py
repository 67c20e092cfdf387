"""For each workload: where its time and energy went, and the evidence."""

from collections.abc import Callable, Iterator
from dataclasses import astuple

from scops.bench.report.bars import outcome
from scops.bench.report.markup import Content, Html, missing, share, table, tag
from scops.bench.report.run_view import RunView, api_name, with_prefix
from scops.bench.results.model import ApiVerdict, BenchResult
from scops.bench.results.why import without_absences
from scops.bench.wording import change, counted, number
from scops.runtime.tracing.trace import KernelUsage

_PARTS = ("Kernels", "Idle gaps", "Transfers")
_MOST_OPEN, _MOST_KERNELS = 6, 4
_SENSORS: dict[str, Callable[[BenchResult], str | None]] = {
    "Power": lambda row: f"{number(row.watts)} W" if row.watts else None,
    "Energy": lambda row: with_prefix(row.joules, "J") if row.joules else None,
    "Core clock": lambda row: f"{row.core_mhz:,.0f} MHz" if row.core_mhz else None,
    "Memory clock": lambda row: f"{row.memory_mhz:,.0f} MHz" if row.memory_mhz else None,
    "Throttling": lambda row: None if row.throttling is None else ", ".join(row.throttling) or "none",
}
_KERNEL_FACTS: dict[str, Callable[[KernelUsage], str | None]] = {
    "registers": lambda kernel: None if kernel.registers is None else str(kernel.registers),
    "spills": lambda kernel: None if kernel.spilled_bytes is None else f"{kernel.spilled_bytes:,} B",
    "occupancy": lambda kernel: None if kernel.occupancy is None else f"{kernel.occupancy:.0%}",
    "instructions": lambda kernel: f"{sum(kernel.instructions.values()):,}" if kernel.instructions else None,
}


def why(view: RunView) -> Iterator[Content]:
    """A card for each workload. Those with a winner come first, and all but a few are folded away."""
    names = list(filter(view.valid, view.rows))
    won = [name for name, verdict in view.verdicts.items() if verdict.outcome == "winner"]
    first = won[: _MOST_OPEN // (3 if view.letter else 1)] or names[: 1 if view.letter else 3]
    rest = [name for name in dict.fromkeys([*won, *names]) if name not in first]
    yield tag("div.cards", (_card(view, name) for name in first)) if names else tag("p.empty", "No valid results.")
    if rest:
        cards = tag("div.cards", (_card(view, name) for name in rest))
        yield tag("details", tag("summary", f"The same for {counted(len(rest), 'more test')}"), cards)


def _card(view: RunView, name: str) -> Html:
    rows, verdict = view.valid(name), view.verdicts.get(name)
    return tag(
        "article.panel.card",
        tag("header", tag("h4", name), outcome(view, name)),
        (tag("p", without_absences(verdict.why, view.run.device.unusable)), _ratios(verdict)) if verdict else None,
        _time_split(rows),
        _evidence(view, rows),
    )


def _ratios(verdict: ApiVerdict) -> Content:
    if not (verdict.slower and verdict.faster and verdict.time_ratio):
        return None
    interval = " to ".join(map(change, verdict.ci95)) if verdict.ci95 else ""
    terms = (("Time", verdict.time_ratio, interval), ("Power", verdict.power_ratio, ""))
    cells = (
        tag("div", tag("dt", name), tag("dd", change(ratio) if ratio else missing(), tag("small", note)))
        for name, ratio, note in (*terms, ("Energy", verdict.energy_ratio, ""))
    )
    return tag("p.note", f"{api_name(verdict.slower)} against {api_name(verdict.faster)}"), tag("dl.ratios", cells)


def _time_split(rows: list[BenchResult]) -> Content:
    splits = [(row.api, astuple(row.split)) for row in rows if row.split]
    if not (longest := max((sum(parts) for _, parts in splits), default=0)):
        return None
    drawn = []
    for api, parts in splits:
        pieces = (tag(f"i.part{index}", style=f"width:{share(part / longest)}") for index, part in enumerate(parts))
        stack = tag("span.stack", pieces, aria_hidden="true")
        total = tag("span.value", with_prefix(sum(parts), "s"))
        drawn.append(tag("div.bar", tag("span.name", api_name(api)), stack, total))
    return tag("div.bars.split", drawn)


def _evidence(view: RunView, rows: list[BenchResult]) -> Content:
    lines: list[tuple[Content, list[str | None]]] = []
    for index, part in enumerate(_PARTS):
        seconds = [astuple(row.split)[index] if row.split else None for row in rows]
        if any(seconds):
            times = [None if each is None else with_prefix(each, "s") for each in seconds]
            lines.append((tag(f"span.api.part{index}", part), times))
    lines.append(("Host cores busy", [None if row.host_cores is None else f"{row.host_cores:.2f}" for row in rows]))
    sensors = [(name, [read(row) for row in rows]) for name, read in _SENSORS.items()]
    has_sensors = any(any(cells) for _, cells in sensors)
    lines += sensors if has_sensors else [("Power and clocks", [None] * len(rows))]
    lines += _kernel_lines(rows)
    body = ([name, *(cell or missing() for cell in cells)] for name, cells in lines)
    return table(["In one step", *(view.api(row.api) for row in rows)], body)


def _kernel_lines(rows: list[BenchResult]) -> Iterator[tuple[Content, list[str | None]]]:
    kernels = [{kernel.name: kernel for kernel in row.kernels} for row in rows]
    names = list(dict.fromkeys(name for each in kernels for name in each))
    for name in names[:_MOST_KERNELS]:
        for fact, read in _KERNEL_FACTS.items():
            cells = [read(each[name]) if name in each else None for each in kernels]
            if set(cells) - {None, "0 B"}:
                yield (tag("code", name), f" {fact}"), cells
