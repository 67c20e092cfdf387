"""Answers `scops tasks`: reads the logs, and gathers each application's figures and comparisons."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scops.base.errors import InputError
from scops.bench.clients import change, folding, sharing, sources
from scops.bench.clients.boinc_state import BoincProject
from scops.bench.clients.change import TimeRatio
from scops.bench.clients.energy import EnergyShares
from scops.bench.clients.figures import TaskFigures, figures
from scops.bench.clients.history import History, Period
from scops.bench.sensitivity import can_tell
from scops.bench.watch import power_log
from scops.bench.watch.experiment import Clock, ClockExperiment, conclude
from scops.bench.wording import listed

_SAME_AT_ONCE = 1.25  # a smaller ratio may come from gaps between tasks


@dataclass(frozen=True)
class TasksRequest:
    path: Path | None = None  # by default the usual places
    period: Period = Period()  # noqa: RUF009
    app: str = ""  # a part of the wanted names
    changed_at: float | None = None
    clocks: tuple[Clock, tuple[float, float]] | None = None  # in MHz, before and after
    power: Path | None = None
    points: float | None = None  # for a task, where the logs have none


@dataclass(frozen=True)
class TaskChange:
    before: TaskFigures
    after: TaskFigures
    ratio: TimeRatio | None  # None if either side has too few tasks
    energy_ratio: TimeRatio | None  # of a task's joules
    experiment: ClockExperiment | None = None

    @property
    def is_at_once_alike(self) -> bool:
        return 1 / _SAME_AT_ONCE < (self.after.at_once or 1) / (self.before.at_once or 1) < _SAME_AT_ONCE


@dataclass(frozen=True)
class AppSummary:
    history: History
    whole: TaskFigures
    change: TaskChange | None
    levels: list[sharing.AtOnce]

    @property
    def app_config(self) -> str | None:
        return next((sharing.app_config(self.history, each.tasks) for each in self.levels if each.is_best), None)

    def as_json(self) -> dict[str, Any]:
        history, content = self.history, asdict(self.whole)
        if self.change:
            ratio, experiment = self.change.ratio, self.change.experiment
            content |= {
                "before": asdict(self.change.before),
                "after": asdict(self.change.after),
                "ratio": ratio and ratio.value,
                "ratio_ci95": ratio and ratio.interval,
                "change": ratio.verdict if ratio else "undecided",
                "energy_ratio_ci95": self.change.energy_ratio and self.change.energy_ratio.interval,
                "experiment": experiment and asdict(experiment),
            }
        names = {"name": history.name, "client": history.client, "project": history.project}
        return names | content | {"concurrency": list(map(asdict, self.levels)), "app_config": self.app_config}


@dataclass(frozen=True)
class TasksResult:
    files: list[Path]
    changed_at: float | None
    applications: list[AppSummary]  # Folding@home's slots, and then the latest first
    projects: list[BoincProject] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {
            "files": list(map(str, self.files)),
            "changed_at": self.changed_at and datetime.fromtimestamp(self.changed_at, UTC).isoformat(),
            "applications": [each.as_json() for each in self.applications if not each.history.parts],
            "slots": [each.as_json() for each in self.applications if each.history.parts],
            "projects": [
                {
                    "name": each.title,
                    "count": each.successes,
                    "failures": each.failures,
                    "points_per_day": each.points_per_day,
                }
                for each in self.projects
            ],
            "notes": self.notes,
        }


def analyse(asked: TasksRequest, tell: Callable[[str], None] = lambda line: None) -> TasksResult:
    """Raises InputError."""
    _check(asked)
    log = power_log.read(asked.power) if asked.power else None
    found = sources.read(asked.path, asked.period, tell)
    chosen = sorted(_choose(asked, found), key=lambda each: -each.last)
    shares = EnergyShares(log, chosen, found.histories, found.notes.append) if log else None
    chosen = [*folding.slots(chosen), *chosen]
    changes = [None] * len(chosen) if asked.changed_at is None else _changes(asked, asked.changed_at, chosen, shares)
    applications = [
        AppSummary(each, _figures(each, shares), changed, sharing.compare_at_once(each, found.histories))
        for each, changed in zip(chosen, changes, strict=True)
    ]
    if shares and shares.names and not any(each.whole.joules_per_task for each in applications):
        found.notes.append("No task ran wholly while the power was logged: log for longer.")
    if asked.changed_at is not None and not any(each and each.ratio for each in changes):
        fewest = change.FEWEST_TASKS
        found.notes.append(f"No application has {fewest} tasks on each side of {local_time(asked.changed_at)}.")
    return TasksResult(found.files, asked.changed_at, applications, found.projects, found.notes)


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %z", time.localtime(moment))


def _check(asked: TasksRequest) -> None:
    if asked.period.since >= asked.period.until:
        raise InputError("--since must come before --until")
    if asked.points is not None and not 0 < asked.points < 1e12:
        raise InputError(f"--points must be above 0, not {asked.points:g}")
    if asked.clocks:
        if asked.changed_at is None:
            raise InputError("give --changed-at with the clocks: the time at which you changed them")
        conclude(*asked.clocks, (1, 1), None)  # which refuses clocks that can tell nothing


def _choose(asked: TasksRequest, found: sources.ClientLogs) -> list[History]:
    if not found.histories:
        when = "" if asked.period == Period() else " in that period"
        raise InputError(" ".join([f"no task finished{when} in {listed(list(map(str, found.files)))}.", *found.notes]))
    chosen = [each for each in found.histories if asked.app.strip().casefold() in each.name.casefold()]
    if not chosen:
        raise InputError(
            f"no name has {asked.app!r} in it: there are {listed([each.name for each in found.histories])}"
        )
    if asked.points is not None:
        if len(chosen) > 1:
            raise InputError(
                f"--points is for one application: choose from {listed([e.name for e in chosen])} with --app"
            )
        chosen[0].tasks["points"] = asked.points
    return chosen


def _figures(history: History, shares: EnergyShares | None) -> TaskFigures:
    """The units of different projects have no time in common."""
    found = figures(history, shares.of(history) if shares else None)
    return replace(found, median_seconds=None, ci95=None, joules_per_task=None) if history.parts else found


def _changes(
    asked: TasksRequest, moment: float, chosen: Sequence[History], shares: EnergyShares | None
) -> Sequence[TaskChange | None]:
    pairs = [change.sides(each, moment) for each in chosen]
    comparisons = sum(change.can_compare(*pair) for pair in pairs)
    changes = []
    for before, after in pairs:
        ratio = change.compare(before, after, comparisons) if change.can_compare(before, after) else None
        energy_ratio = _energy_ratio(before, after, shares, comparisons) if shares and ratio else None
        found = TaskChange(_figures(before, shares), _figures(after, shares), ratio, energy_ratio)
        clocks = asked.clocks or (shares and _logged_clocks(shares.clocks(before), shares.clocks(after)))
        if ratio and clocks and found.is_at_once_alike and before.is_on_card is not False:
            found = replace(found, experiment=conclude(*clocks, (1, ratio.value), ratio.noise))
        changes.append(found)
    return changes


def _energy_ratio(before: History, after: History, shares: EnergyShares, comparisons: int) -> TimeRatio | None:
    def in_joules(history: History) -> History:
        found = shares.of(history)
        tasks = found.as_costs() if found else history.tasks[:0]
        return replace(history, tasks=tasks, parts=list(map(in_joules, history.parts)))

    pair = in_joules(before), in_joules(after)
    return change.compare(*pair, comparisons) if change.can_compare(*pair) else None


def _logged_clocks(
    before: tuple[float, float] | None, after: tuple[float, float] | None
) -> tuple[Clock, tuple[float, float]] | None:
    """The one clock that changed. If both did, nothing tells their effects apart."""
    if not before or not after:
        return None
    core, memory = zip(before, after, strict=True)
    if can_tell(core) == can_tell(memory):
        return None
    return ("core", core) if can_tell(core) else ("memory", memory)
