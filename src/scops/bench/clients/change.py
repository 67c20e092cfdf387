"""Whether like tasks took another time after a change. docs/reference/tasks.md describes the method."""

import math
from typing import Literal, NamedTuple

import numpy as np

from scops.bench.clients.history import DAY, Floats, History, Period, Tasks, timed
from scops.bench.results.statistics import MARGIN
from scops.bench.watch.experiment import LEAST_SCATTER, ratio_noise, student_t

FEWEST_TASKS = 3  # on each side, or projects on both
_NEAR_SECONDS, _NEAR_TASKS = 14 * DAY, 50
_BATCHES, _SPREADS, _SPREAD_OF_MAD = 10, 3, 1.4826

ChangeVerdict = Literal["faster", "slower", "same", "undecided"]


class TimeRatio(NamedTuple):
    value: float
    noise: float  # the interval reaches a factor of 1 + this either way

    @property
    def interval(self) -> tuple[float, float]:
        return self.value / (1 + self.noise), self.value * (1 + self.noise)

    @property
    def verdict(self) -> ChangeVerdict:
        """A room's temperature can move times by under 1%, so that is no change, however many tasks show it."""
        low, high = self.interval
        if low > 1 and self.value > MARGIN:
            return "slower"
        if high < 1 and self.value < 1 / MARGIN:
            return "faster"
        return "same" if low >= 1 / MARGIN and high <= MARGIN else "undecided"


def sides(history: History, moment: float) -> tuple[History, History]:
    """The tasks near the change, without those that ran across it. Older ones may be from another card or driver."""
    before, after = history.within(Period(until=moment)), history.within(Period(since=moment))
    since = before.tasks["start"][-_NEAR_TASKS:].min(initial=moment - _NEAR_SECONDS)
    until = after.tasks["end"][:_NEAR_TASKS].max(initial=moment + _NEAR_SECONDS)
    return before.within(Period(since=since)), after.within(Period(until=until))


def can_compare(before: History, after: History) -> bool:
    if before.parts:
        return len(_project_changes(before, after)) >= FEWEST_TASKS
    return min(len(timed(before.tasks)), len(timed(after.tasks))) >= FEWEST_TASKS


def compare(before: History, after: History, comparisons: int) -> TimeRatio:
    """A slot gets few units of each of many projects, so there each project is one sample of the change."""
    if not before.parts:
        return time_ratio(before.tasks, after.tasks, comparisons)
    logs = np.array(_project_changes(before, after))
    reach = student_t(len(logs) - 1, _chance(comparisons)) * max(logs.std(ddof=1), LEAST_SCATTER) / math.sqrt(len(logs))
    return TimeRatio(math.exp(logs.mean()), math.expm1(min(reach, 100)))


def time_ratio(before: Tasks, after: Tasks, comparisons: int = 1) -> TimeRatio:
    """After over before. All the intervals of so many comparisons hold together 95 times in 100."""
    logs = [_clipped(each) for each in _log_costs(timed(before), timed(after))]
    # Neighbours in time are alike, through heat and through their data. The means of batches show that scatter too.
    batches = [np.array([part.mean() for part in np.array_split(each, min(len(each), _BATCHES))]) for each in logs]
    chance = _chance(comparisons)
    noises = [ratio_noise(np.exp(first).tolist(), np.exp(second).tolist(), chance) for first, second in (logs, batches)]
    return TimeRatio(math.exp(logs[1].mean() - logs[0].mean()), max(noise or 0 for noise in noises))


def _chance(comparisons: int) -> float:
    return 1 - 0.05 / comparisons  # Bonferroni's correction


def _project_changes(before: History, after: History) -> list[float]:
    """The logarithm of the ratio for each project that ran on both sides."""
    pairs = ([timed(side.tasks)["seconds"] for side in pair] for pair in zip(before.parts, after.parts, strict=True))
    return [math.log(np.median(second) / np.median(first)) for first, second in pairs if len(first) and len(second)]


def _log_costs(*several: Tasks) -> list[Floats]:
    """The logarithms of the times, or of the times for each unit of work if the project's estimates explain them."""
    plain = [np.log(tasks["seconds"]) for tasks in several]
    if not all((tasks["size"] > 0).all() for tasks in several):
        return plain
    scaled = [logs - np.log(tasks["size"]) for logs, tasks in zip(plain, several, strict=True)]
    return min(plain, scaled, key=lambda parts: float(np.concatenate(parts).var()))


def _clipped(logs: Floats) -> Floats:
    """Limits the weight of a task that shared the card with a game, or ended early."""
    if len(logs) < _BATCHES:  # too few to tell what is unusual
        return logs
    centre = np.median(logs)
    reach = _SPREADS * _SPREAD_OF_MAD * np.median(np.abs(logs - centre))
    clipped: Floats = np.clip(logs, centre - reach, centre + reach)
    return clipped
