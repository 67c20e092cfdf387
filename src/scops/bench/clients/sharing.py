"""Which tasks ran on a card together, and how many at once get the most done."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

import numpy as np
from numpy.typing import NDArray

from scops.bench.clients.change import time_ratio
from scops.bench.clients.history import DAY, History, Period, Tasks, mean_running, timed
from scops.bench.results.statistics import FEWEST_SAMPLES

_MOST_AT_ONCE = 4
_RECENT_SECONDS, _RECENT_TASKS = 30 * DAY, 300
_NEAR_WHOLE, _SELDOM = 0.15, 0.1  # of a mean number of running tasks


@dataclass(frozen=True)
class AtOnce:
    """These fields are keys of the JSON."""

    tasks: int  # on each card
    count: int
    median_seconds: float
    per_day: float
    is_best: bool  # the fewest that no other number beats beyond the scatter


def on_card(histories: Sequence[History]) -> list[History]:
    """An application that fills a core may be a CPU's, or may spin while it waits for the card.

    It counts as the card's unless it runs beside those that are known to be.
    """
    known = [timed(each.tasks) for each in histories if each.is_on_card]

    def seems_so(history: History) -> bool:
        tasks = timed(history.tasks)
        return history.is_on_card is None and bool(len(tasks)) and mean_running(known, tasks).mean() < _SELDOM

    return [each for each in histories if each.is_on_card or seems_so(each)]


def compare_at_once(history: History, others: Sequence[History]) -> list[AtOnce]:
    """From the overlap of recent tasks. It is empty unless they ran in at least two ways."""
    if history.client != "boinc" or history.is_on_card is False:
        return []
    recent = Period(since=history.last - _RECENT_SECONDS)
    if not len(tasks := timed(history.within(recent).tasks)):
        return []
    rivals = [timed(each.within(recent).tasks) for each in others if each is not history and each.is_on_card]
    shares = mean_running([tasks], tasks) / history.cards
    if np.median(shares) > _MOST_AT_ONCE + _NEAR_WHOLE:  # as on a CPU
        return []
    is_alone = mean_running(rivals, tasks) < _SELDOM
    levels: dict[int, Tasks] = {}
    for level in range(1, _MOST_AT_ONCE + 1):
        is_at_level = is_alone & (np.abs(shares - level) < _NEAR_WHOLE * level**0.5)
        if len(chosen := tasks[_in_long_runs(is_at_level)][-_RECENT_TASKS:]) >= FEWEST_SAMPLES:
            levels[level] = chosen
    if len(levels) < 2:
        return []
    pairs = len(levels) * (len(levels) - 1) // 2

    def beats(level: int, other: int) -> bool:
        found = time_ratio(levels[other], levels[level], pairs)
        return found._replace(value=found.value * other / level).verdict == "faster"

    unbeaten = [other for other in levels if not any(beats(level, other) for level in levels if level != other)]
    medians = {level: float(np.median(chosen["seconds"])) for level, chosen in levels.items()}
    return [
        AtOnce(level, len(levels[level]), median, level * history.cards * DAY / median, [level] == unbeaten[:1])
        for level, median in medians.items()
    ]


def app_config(history: History, at_once: int) -> str:
    """The client runs as many tasks as have shares that add up to 1 or less."""
    name = escape(history.app.name) if history.app else "APP_NAME"
    cpus = history.app.cpus if history.app else 1
    return (
        f"<app_config>\n  <app>\n    <name>{name}</name>\n    <gpu_versions>\n"
        f"      <gpu_usage>{100 // at_once / 100:g}</gpu_usage>\n      <cpu_usage>{cpus:g}</cpu_usage>\n"
        "    </gpu_versions>\n  </app>\n</app_config>"
    )


def _in_long_runs(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A setting holds for several tasks in a row. A lone one may have shared the card with a task of no known kind."""
    runs = np.cumsum(np.append(True, flags[1:] != flags[:-1]))
    kept: NDArray[np.bool_] = flags & (np.bincount(runs)[runs] >= FEWEST_SAMPLES)
    return kept
