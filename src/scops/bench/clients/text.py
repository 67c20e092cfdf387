"""The result of `scops tasks` as tables and sentences."""

from collections.abc import Callable, Iterator, Sequence

from scops.bench.clients.analysis import AppSummary, TaskChange, TasksResult, local_time
from scops.bench.clients.change import TimeRatio
from scops.bench.clients.figures import TaskFigures
from scops.bench.wording import change, counted, number, one_line, percent, time_taken

_MOST_ROWS = 30
_JOULES_IN_KWH = 3.6e6


def _interval(seen: TaskFigures) -> str | None:
    if not (seen.ci95 and seen.median_seconds):
        return None
    return " to ".join(change(end / seen.median_seconds) for end in seen.ci95)


def _form(value: float | None, form: Callable[[float], str] = number) -> str | None:
    return form(value) if value else None


_COLUMNS: dict[str, Callable[[TaskFigures], str | None]] = {
    "tasks": lambda seen: f"{seen.count:,}",
    "median": lambda seen: _form(seen.median_seconds, time_taken),
    "95% interval": _interval,
    "frame": lambda seen: _form(seen.frame_seconds, time_taken),
    "tasks/day": lambda seen: _form(seen.per_day),
    "points/day": lambda seen: _form(seen.points_per_day),
    "CPU": lambda seen: _form(seen.cpu_share, percent),
    "failures": lambda seen: _form(seen.failures, "{:,}".format),
    "bad states": lambda seen: _form(seen.bad_states, "{:,}".format),
    "watts": lambda seen: _form(seen.watts),
    "joules/task": lambda seen: _form(seen.joules_per_task),
    "tasks/kWh": lambda seen: _form(seen.joules_per_task and _JOULES_IN_KWH / seen.joules_per_task),
    "points/day/watt": lambda seen: _form(seen.points_per_day_per_watt),
}


def table(result: TasksResult) -> list[list[str]]:
    """It has only the columns that some row fills."""
    rows: list[tuple[str, TaskFigures]] = []
    for each in _shown(result):
        rows.append((one_line(each.history.name), each.whole))
        if each.change and each.change.ratio:
            rows += [("  before", each.change.before), ("  after", each.change.after)]
    columns = {title: cell for title, cell in _COLUMNS.items() if any(cell(seen) for _, seen in rows)}
    return [["application", *columns], *([name, *(c(seen) or "-" for c in columns.values())] for name, seen in rows)]


def remarks(result: TasksResult) -> Iterator[str]:
    if (hidden := len(result.applications) - _MOST_ROWS) > 0:
        yield f"{counted(hidden, 'more application')} can be chosen with --app, and --json lists all."
    if result.changed_at is not None:
        yield f"The change was at {local_time(result.changed_at)}."
    pooled = {part.name for each in result.applications for part in each.history.parts}
    for each in _shown(result):
        incidents = () if each.history.name in pooled else _incidents(each.whole)
        if lines := [*incidents, *(_change(each.change) if each.change else ()), *_levels(each)]:
            yield from ("", f"{one_line(each.history.name)}:", *(f"  {line}" for line in lines))
    last = [
        f"{one_line(each.title)} counts {counted(each.failures or 0, 'failure')} for {each.successes:,} good tasks here"
        + (f", and has lately credited {each.points_per_day:,.0f} points a day." if each.points_per_day else ".")
        for each in result.projects
        if each.successes is not None
    ]
    yield from ["", *last, *result.notes] if last or result.notes else []


def _shown(result: TasksResult) -> Sequence[AppSummary]:
    """Whole slots come first, and then the applications that could be compared."""
    ordered = sorted(result.applications, key=lambda e: not (e.history.parts or (e.change and e.change.ratio)))
    return ordered[:_MOST_ROWS]


def _incidents(seen: TaskFigures) -> Iterator[str]:
    if reasons := list(seen.failure_reasons.items())[:5]:
        yield f"Failures: {', '.join(f'{reason} ({count:,})' for reason, count in reasons)}."
    if seen.bad_states:
        yield f"The core met {counted(seen.bad_states, 'bad state')}. If several projects do, lower the card's clocks."
    if seen.fallbacks:
        yield f"The core fell back from CUDA to OpenCL in {counted(seen.fallbacks, 'run')}: {seen.fallback_reason}"


def _change(found: TaskChange) -> Iterator[str]:
    before, after = found.before, found.after
    if not found.ratio:
        return
    verdict = {
        "faster": "Tasks are faster since the change",
        "slower": "Tasks are slower since the change",
        "same": "Tasks take the same time since the change",
        "undecided": "No change stands out from the scatter",
    }[found.ratio.verdict]
    yield f"{verdict}: time {_with_interval(found.ratio)}."
    if not found.is_at_once_alike and before.per_day and after.per_day:
        yield (
            f"However, {after.at_once:.2g} ran at once after it and {before.at_once:.2g} before, "
            f"so compare tasks a day: {change(after.per_day / before.per_day)}."
        )
    if energy := found.energy_ratio:
        amount = {"faster": "less", "slower": "more", "same": "the same", "undecided": "neither clearly more nor less"}
        yield f"A task takes {amount[energy.verdict]} energy: {_with_interval(energy)}."
    yield from found.experiment.evidence if found.experiment else ()


def _with_interval(ratio: TimeRatio) -> str:
    return f"{change(ratio.value)} (95%: {' to '.join(map(change, ratio.interval))})"


def _levels(summary: AppSummary) -> Iterator[str]:
    for each in summary.levels:
        yield f"{each.tasks} at once: {number(each.per_day)} a day, from {each.count:,} tasks."
    if config := summary.app_config:
        best = next(each.tasks for each in summary.levels if each.is_best)
        yield f"Run {best} at once, as no other number was clearly better."
        path = f"projects/{one_line(summary.history.project)}/app_config.xml"
        yield f"Merge this into {path}, and have BOINC read its config files:"
        yield from (f"  {line}" for line in config.splitlines())
        if not summary.history.app:
            yield "If these tasks run on a card, replace APP_NAME with their <app_name> from client_state.xml."
