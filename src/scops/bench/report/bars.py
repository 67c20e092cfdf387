"""Every figure as a bar, with its interval. A bar shows a speed, so that a longer one is always better."""

from collections.abc import Iterator

from scops.bench.diff.sides import arguments_of
from scops.bench.report.markup import Content, Html, missing, share, tag
from scops.bench.report.run_view import GROUPS, RunView, api_name, lead
from scops.bench.results.model import BenchResult
from scops.bench.wording import counted, number, percent

_OUTCOMES = {"tie": "Tie", "undecided": "Too close to call", "only_api": "Only one API"}


def bars(views: list[RunView]) -> Iterator[Content]:
    examples = {name: rows[0] for view in views for name, rows in view.rows.items()}
    for group, title in GROUPS.items():
        members = [row for row in examples.values() if (row.group if row.group in GROUPS else "user") == group]
        panel = tag("div.panel.tests", (_test(example, views) for example in members))
        if members and group == "roofline" and len(members) < len(examples):
            yield tag("details", tag("summary", f"{title}: {counted(len(members), 'test')}"), panel)
        elif members:
            yield tag("h3", title), panel
    skipped = [
        tag("li", view.badge, tag("strong", name), f": {reason}")
        for view in views
        for name, reason in view.run.skipped.items()
    ]
    if skipped:
        yield tag("h3", "Left out"), tag("ul.panel.plain", skipped)


def _test(example: BenchResult, views: list[RunView]) -> Html:
    name = example.workload
    # Only figures of the same revision and arguments share a scale.
    scales: dict[object, float] = {}
    for view in views:
        for row in view.valid(name):
            scales[_kind(view, row)] = max(scales.get(_kind(view, row), 0), *_speeds(row))
    about = [row for view in views for row in view.valid(name)] or [example]
    return tag(
        "div.test",
        tag(
            "div.about",
            tag("h4", name),
            (tag("p", text) for text in dict.fromkeys(row.tests for row in about)),
            tag("p.note", about[0].arguments if len(scales) == 1 else ""),
        ),
        tag(
            "div.entries",
            (_entry(view, name, scales) for view in views),
            tag("p.caution", "Not comparable: the scales differ.") if len(scales) > 1 else None,
        ),
    )


def _speeds(row: BenchResult) -> tuple[float, float, float]:
    """The figure and the ends of its interval, or their reciprocals if it is a time."""
    value = row.value or 1
    low, high = row.ci95 or (value, value)
    return (value, low, high) if row.higher_is_better else (1 / value, 1 / (high or value), 1 / (low or value))


def _kind(view: RunView, row: BenchResult) -> tuple[int, str, str]:
    return row.revision, arguments_of(row, view.run), row.unit


def _entry(view: RunView, name: str, scales: dict[object, float]) -> Html:
    if not (rows := view.rows.get(name)):
        return tag("div.entry", view.badge, tag("div.bars", missing("not run")))
    drawn = [_bar(view, row, scales.get(_kind(view, row), 1)) for row in rows]
    kinds = dict.fromkeys(_kind(view, row) for row in rows if row.valid and len(scales) > 1)
    notes = (tag("p.note", sizes, f" (revision {revision})" if revision > 1 else "") for revision, sizes, _ in kinds)
    return tag("div.entry", view.badge, tag("div.bars", drawn, notes), outcome(view, name))


def _bar(view: RunView, row: BenchResult, scale: float) -> Html:
    label = tag("span.name", api_name(row.api))
    if not row.valid or not row.value:
        return tag(
            "div.bar.invalid", label, tag("span.error", tag("strong", "Invalid"), row.error and f": {row.error}")
        )
    whisker = margin = exact = None
    length, start, end = (speed / scale for speed in _speeds(row))
    if row.ci95:
        low, high = row.ci95
        whisker = tag("i.interval", style=f"left:{share(start)};width:{share(end - start)}")
        margin = tag("small", f" ±{percent(max(high - row.value, row.value - low) / row.value)}")
        exact = f"95% interval: {low:.6g} to {high:.6g} {row.unit}"
    fill = tag(f"i.fill.{view.colours[row.api]}", style=f"width:{share(length)}")
    value = tag("span.value", tag("b", number(row.value)), f" {row.unit}", margin)
    return tag("div.bar", label, tag("span.track", fill, whisker, aria_hidden="true"), value, title=exact)


def outcome(view: RunView, name: str) -> Content:
    verdict = view.verdicts.get(name)
    if verdict is None or len(view.apis) == 1:
        return tag("p.outcome")
    if verdict.outcome != "winner" or not verdict.winner:
        return tag("p.outcome", tag("span.chip", _OUTCOMES[verdict.outcome]))
    words = f"{api_name(verdict.winner)} {lead(verdict.time_ratio) if verdict.time_ratio else 'wins'}"
    return tag("p.outcome", tag(f"span.chip.won.{view.colours[verdict.winner]}", words))
