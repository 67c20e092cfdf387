"""Joins a card's power log to the tasks that ran meanwhile."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from scops.bench.clients.history import Floats, History, Tasks, integral, running, timed
from scops.bench.clients.sharing import on_card
from scops.bench.watch.power_log import PowerLog
from scops.bench.wording import listed

_LEAST_COVERED, _MOST_PAUSED = 0.9, 0.05  # of a task's time


class TaskEnergy(NamedTuple):
    """The tasks that the log covers, and figures for each."""

    tasks: Tasks
    joules: Floats
    watts: Floats  # of the whole card

    def as_costs(self) -> Tasks:
        """The tasks with their joules in place of their seconds, to be compared as times are."""
        costs = self.tasks.copy()
        costs["seconds"] = self.joules
        return costs


class EnergyShares:
    """At each moment, the card's power is divided evenly among the tasks that run on it."""

    def __init__(
        self, log: PowerLog, chosen: Sequence[History], histories: Sequence[History], note: Callable[[str], None]
    ) -> None:
        """`chosen` are those of the `histories` that the user has asked about."""
        self._log, self.names = log, {each.name for each in chosen}
        users = on_card([each for each in histories if self._is_candidate(each)])
        users = [each for each in users if len(self._during_log(each))]
        if len(slots := sorted({each.slot for each in users if each.slot})) > 1:
            note(f'Several cards folded. Name the one that was logged, {log.device}, as in --app "{slots[0]}".')
            users = []
        elif not users:
            note("No task ran on a card while the power was logged.")
        elif len(guessed := [each.name for each in users if each.is_on_card is None]) > 1:
            note(f"The card's power was divided among {listed(guessed)}. If some ran on the CPU, choose with --app.")
        self.names &= {each.name for each in users}
        self._times = np.column_stack([log.start, log.end]).ravel()
        self._watts = self._between_rows(log.watts)
        if users:
            changes, counts = running([self._during_log(each) for each in users])
            self._moments = np.union1d(self._times, changes)
            middles = (self._moments[1:] + self._moments[:-1]) / 2
            sharers = _at(middles, changes, counts) / max(each.cards for each in users)
            self._shares = _at(middles, self._times, self._watts) / np.maximum(sharers, 1)

    def of(self, history: History) -> TaskEnergy | None:
        if not self.names.intersection(each.name for each in history.parts or [history]):
            return None
        tasks = self._during_log(history)
        covered = integral(self._times, self._between_rows(np.ones_like(self._log.watts)), tasks)
        is_known = covered >= _LEAST_COVERED * tasks["seconds"]
        is_known &= tasks["end"] - tasks["start"] <= (1 + _MOST_PAUSED) * tasks["seconds"]
        if not is_known.any():
            return None
        tasks, covered = tasks[is_known], covered[is_known]
        joules = integral(self._moments, self._shares, tasks) * tasks["seconds"] / covered
        return TaskEnergy(tasks, joules, integral(self._times, self._watts, tasks) / covered)

    def clocks(self, history: History) -> tuple[float, float] | None:
        """The median clocks of the core and the memory, if the log has them for most of these tasks."""
        found, log = self.of(history), self._log
        if not found or 2 * len(found.tasks) < len(timed(history.tasks)):
            return None
        is_busy = _at((log.start + log.end) / 2, *running([found.tasks])) > 0
        is_busy &= (log.core_mhz > 0) & (log.memory_mhz > 0)
        if not is_busy.any():
            return None
        return float(np.median(log.core_mhz[is_busy])), float(np.median(log.memory_mhz[is_busy]))

    def _is_candidate(self, history: History) -> bool:
        """BOINC's other tasks on the card take their share even if the user has not asked about them."""
        return history.name in self.names or (history.client == "boinc" and bool(history.is_on_card))

    def _during_log(self, history: History) -> Tasks:
        tasks = timed(history.tasks)
        during: Tasks = tasks[(tasks["end"] > self._log.start[0]) & (tasks["start"] < self._log.end[-1])]
        return during

    def _between_rows(self, values: Floats) -> Floats:
        """Each row's value, and then zero for the gap up to the next row."""
        return np.column_stack([values, np.zeros_like(values)]).ravel()[:-1]


def _at(moments: Floats, times: Floats, rates: Floats) -> Floats:
    """The values at these moments of a quantity that has these rates between these times, and is zero outside."""
    return np.concatenate([[0], rates, [0]])[np.searchsorted(times, moments, "right")]
