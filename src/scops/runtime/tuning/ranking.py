"""Checks several candidates for one job on one card, and ranks them by speed or by energy.

Each candidate has a process of its own. So they compile side by side, one that is late can be dropped at once, a fault
spoils no other's context, and the caller is left holding nothing on the card.
"""

import functools
import math
import statistics
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, Self, TypeVar

from scops.base.errors import CheckFailed, Error
from scops.base.stop import Stop, Stopped
from scops.base.worker import CALLER, Deadline, Worker, usable_cores
from scops.runtime.device import Device
from scops.runtime.sensors import AVERAGING_SECONDS, Sensors

_MOST_PROCESSES = 5  # each takes over 300 MB of the host's memory too, and all must fit in 2 GB
_CONTEXT_BYTES = 600 << 20  # what a driver may take on the card for each process
_COMPILER_THREADS = 3  # that a candidate keeps busy
_WARM_UP_SECONDS = 0.6  # a card runs above its power limit for the first half second
_ROUNDS = 5
_SENSOR_SECONDS = 0.05
_LONGEST_PREPARATION_SECONDS, _LONGEST_SAMPLE_SECONDS = 1500.0, 120.0  # after which a candidate counts as hung
_LONGEST_RIVAL_SECONDS = 120.0  # for which a second plan is awaited, whatever the budget
_BUSY_LOAD = 0.2  # a desktop takes less
_UNSTEADY = 0.08  # the spread of the winner's middle rounds, over their median

# Runs the job for about the seconds given, and returns the seconds that one step of it took.
StepTimer = Callable[[float], float]


class Timeable(Hashable, Protocol):
    """A candidate that survives pickling."""

    @property
    def plan(self) -> str:
        """Its name, which is the same through every API."""

    def prepare(self) -> StepTimer:
        """Compiles, and checks the answer."""

    def with_plan(self, plan: str) -> Self:
        """Another plan of the same job, through the same API."""


C = TypeVar("C", bound=Timeable)
K = TypeVar("K", bound=Hashable)
L = TypeVar("L", bound=Hashable)


@dataclass(frozen=True)
class TimingBudget:
    total_seconds: float  # after which candidates that are not ready are dropped, except the first two plans
    sample_seconds: float  # for which a candidate runs in each round
    metered_seconds: float = 0  # for which its power is then read. If given, the fewest joules win


@dataclass
class Ranking(Generic[K]):
    """The times and the failures. A candidate that the budget did not reach is in neither table."""

    seconds: dict[K, float] = field(default_factory=dict)  # of a step, the winner first
    failures: dict[K, str] = field(default_factory=dict)
    doubt: str | None = None  # why the times may not hold on an idle card
    wrong: set[K] = field(default_factory=set)  # the failures that ran, and gave a wrong answer
    joules: dict[K, float] = field(default_factory=dict)  # of a step, where the card's power was read

    def relabelled(self, labels: Mapping[K, L]) -> "Ranking[L]":
        return Ranking(
            {labels[each]: seconds for each, seconds in self.seconds.items()},
            {labels[each]: error for each, error in self.failures.items()},
            self.doubt,
            {labels[each] for each in self.wrong},
            {labels[each]: joules for each, joules in self.joules.items()},
        )


def most_processes(device: Device, nbytes: int) -> int:
    """How many processes that each allocate `nbytes` may use the device at once."""
    sensors = Sensors.of(device)
    free = device.limits.memory - (sensors.used_bytes() or 0)
    fitting = int(0.75 * free) // (nbytes + _CONTEXT_BYTES)
    return 1 if sensors.is_exclusive() else max(1, min(fitting, _MOST_PROCESSES))


def most_compilers() -> int:
    """How many processes may compile at once."""
    return max(2, math.ceil(usable_cores() / _COMPILER_THREADS))


def rank(candidates: Sequence[C], device: Device, nbytes: int, budget: TimingBudget, stop: Stop) -> Ranking[C]:
    """`candidates` come with the most promising first, and none allocates more than `nbytes`. Raises Stopped."""
    return _Ranker(candidates, most_processes(device, nbytes), Sensors.of(device), budget, stop).run()


def suggest(plan: object) -> None:
    """Has this plan timed right after the candidate that this process is preparing. Call it only from a `timer`."""
    CALLER.send(str(plan))


class _Ranker(Generic[C]):
    """Times the candidates in groups that fit the card. The fastest so far joins the next group as its baseline."""

    def __init__(
        self, candidates: Sequence[C], group_size: int, sensors: Sensors, budget: TimingBudget, stop: Stop
    ) -> None:
        self._candidates = list(candidates)
        self._started: set[C] = set()
        self._suggestions: dict[C, str] = {}
        self._group_size, self._sensors, self._stop = group_size, sensors, stop
        self._budget, self._deadline = budget, time.monotonic() + budget.total_seconds
        self._workers: dict[C, Worker] = {}
        self._preparing: dict[C, float] = {}  # since when
        self._deadlines: dict[C, Deadline] = {}  # of each one's last call
        self._preparation_seconds = 0.0  # of the last that got ready
        self._loads: list[float] = []
        self._spreads: dict[C, float] = {}
        self._ranking: Ranking[C] = Ranking()

    def run(self) -> Ranking[C]:
        seconds, joules = self._ranking.seconds, self._ranking.joules
        try:
            while self._next():
                self._fill_group()
                if any(candidate not in seconds for candidate in self._workers):
                    self._time_group()
                if self._budget.metered_seconds:
                    for candidate in [each for each in self._workers if each not in joules]:
                        self._meter(candidate)
                if self._next():
                    kept = 1 if self._group_size > 1 else 0
                    self._close(*sorted(self._workers, key=seconds.__getitem__)[kept:])
        finally:
            self._close(*self._workers)
        ranked = dict(sorted(seconds.items(), key=lambda item: (joules.get(item[0], math.inf), item[1])))
        return replace(self._ranking, seconds=ranked, doubt=self._doubt(next(iter(ranked))) if ranked else None)

    def _essential(self) -> list[C]:
        """The first candidate that has not failed, and the first with another plan. The budget applies to neither."""
        working = [candidate for candidate in self._candidates if candidate not in self._ranking.failures]
        return working[:1] + [candidate for candidate in working if candidate.plan != working[0].plan][:1]

    def _next(self) -> C | None:
        in_time = time.monotonic() + self._preparation_seconds < self._deadline
        allowed = self._essential() + (self._candidates if in_time else [])
        return next((candidate for candidate in allowed if candidate not in self._started), None)

    def _is_awaited(self, candidate: C) -> bool:
        """The best guess always is, so the winner is never worse than it."""
        now, essential = time.monotonic(), self._essential()
        has_time = candidate in essential[:1] or now < self._preparing[candidate] + _LONGEST_RIVAL_SECONDS
        return now < self._deadline or (candidate in essential and has_time)

    def _start(self, candidate: C) -> None:
        self._started.add(candidate)
        self._workers[candidate] = Worker(functools.partial(self._suggestions.__setitem__, candidate))
        self._preparing[candidate] = time.monotonic()
        self._deadlines[candidate] = Deadline(_LONGEST_PREPARATION_SECONDS)
        self._workers[candidate].submit(_prepare, candidate)

    def _fill_group(self) -> None:
        compilers = most_compilers()
        while True:
            while len(self._workers) < self._group_size and len(self._preparing) < compilers and (new := self._next()):
                self._start(new)
            if not any(map(self._is_awaited, self._preparing)):
                break
            time.sleep(_SENSOR_SECONDS)
            self._stop.check()
            # Once a group has been timed, the sensors show that group's load.
            if not self._ranking.seconds and (load := self._sensors.load()) is not None:
                self._loads.append(load)
            for candidate in [each for each in self._preparing if self._workers[each].done(self._deadlines[each])]:
                began = self._preparing.pop(candidate)
                if self._answer(candidate) is not None:
                    self._preparation_seconds = time.monotonic() - began
                self._take_suggestion(candidate)
        self._close(*self._preparing)  # their compilers would disturb the timing

    def _time_group(self) -> None:
        """The rounds are interleaved, and change direction, so that a drift in the card's clock favours none."""
        self._round(list(self._workers), _WARM_UP_SECONDS / len(self._workers))
        rounds = [self._round(list(self._workers)[:: (-1) ** n], self._budget.sample_seconds) for n in range(_ROUNDS)]
        times = {candidate: sorted(each[candidate] for each in rounds) for candidate in self._workers}
        medians = {candidate: statistics.median(each) for candidate, each in times.items()}
        seconds = self._ranking.seconds
        drift = next((medians[candidate] / seconds[candidate] for candidate in medians if candidate in seconds), 1.0)
        seconds.update({candidate: earlier * drift for candidate, earlier in seconds.items()} | medians)
        self._spreads |= {candidate: (each[-2] - each[1]) / medians[candidate] for candidate, each in times.items()}

    def _meter(self, candidate: C) -> None:
        """A power reading looks back in time, so the first ones of a run still show what ran before."""
        self._begin_run(candidate, AVERAGING_SECONDS + self._budget.metered_seconds)
        settled, readings = time.monotonic() + AVERAGING_SECONDS, []
        while not self._workers[candidate].done(self._deadlines[candidate]):
            if time.monotonic() >= settled and (watts := self._sensors.watts()):
                readings.append(watts)
            time.sleep(_SENSOR_SECONDS)
            self._stop.check()
        if (step := self._answer(candidate)) is not None and readings:
            self._ranking.joules[candidate] = step * statistics.median(readings)

    def _begin_run(self, candidate: C, seconds: float) -> None:
        self._stop.check()
        self._deadlines[candidate] = Deadline(_LONGEST_SAMPLE_SECONDS + seconds)
        self._workers[candidate].submit(_time, candidate, seconds)

    def _round(self, candidates: Sequence[C], seconds: float) -> dict[C, float]:
        times = {}
        for candidate in candidates:
            self._begin_run(candidate, seconds)
            if (step := self._answer(candidate)) is not None:
                times[candidate] = step
        return times

    def _take_suggestion(self, candidate: C) -> None:
        if (plan := self._suggestions.pop(candidate, None)) and plan != candidate.plan:
            suggested, place = candidate.with_plan(plan), self._candidates.index(candidate) + 1
            if suggested not in self._candidates[:place]:
                self._candidates[place:] = dict.fromkeys([suggested, *self._candidates[place:]])

    def _answer(self, candidate: C) -> float | None:
        """The seconds of a step, or None if the candidate failed and is now dropped."""
        try:
            return float(self._workers[candidate].wait(self._stop, self._deadlines[candidate]))
        except Stopped:
            raise
        except Error as error:
            self._ranking.failures[candidate] = str(error).partition("\n")[0]
            if isinstance(error, CheckFailed):
                self._ranking.wrong.add(candidate)
            self._ranking.seconds.pop(candidate, None)
            self._ranking.joules.pop(candidate, None)
            self._close(candidate)
            return None

    def _close(self, *candidates: C) -> None:
        for candidate in candidates:
            self._preparing.pop(candidate, None)
            self._workers[candidate].kill()
        for candidate in candidates:
            self._workers.pop(candidate).close()

    def _doubt(self, winner: C) -> str | None:
        # The lower quartile ignores the candidates' own checks, and a program that has just ended.
        if self._loads and sorted(self._loads)[len(self._loads) // 4] > _BUSY_LOAD:
            return "another program is using the card"
        return "the timings were unsteady" if self._spreads[winner] > _UNSTEADY else None


@functools.cache
def _timer(candidate: Timeable) -> StepTimer:
    return candidate.prepare()


def _prepare(candidate: Timeable) -> float:
    """Runs in the candidate's process. A first, brief run leaves nothing to be set up during the rounds."""
    return _timer(candidate)(0.0)


def _time(candidate: Timeable, seconds: float) -> float:
    return _timer(candidate)(seconds)
