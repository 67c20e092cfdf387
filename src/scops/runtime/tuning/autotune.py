"""Finds the fastest of several ways to do one job on one card: check, then time.

Each entrant has a process of its own. So they compile side by side, one that is late can be dropped at once, a fault
spoils no other's context, and the caller is left holding nothing on the card.
"""

import functools
import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, TypeVar

from scops.base.errors import CheckFailed, Error
from scops.base.stop import Stop, Stopped
from scops.base.worker import Deadline, Worker, usable_cores
from scops.runtime.device import Device
from scops.runtime.sensors import Sensors

_MOST_PROCESSES = 5  # each takes over 300 MB of the host's memory too, and all must fit in 2 GB
_CONTEXT_BYTES = 600 << 20  # what a driver may take on the card for each process
_COMPILER_THREADS = 3  # that an entrant keeps busy
_WARM_UP_SECONDS = 0.6  # a card runs above its power limit for the first half second
_ROUNDS = 5
_SENSOR_SECONDS = 0.05
_LONGEST_PREPARATION_SECONDS, _LONGEST_TURN_SECONDS = 1500.0, 120.0  # after which an entrant is taken to have hung
_BUSY_LOAD = 0.2  # a desktop takes less
_UNSTEADY = 0.08  # the spread of the winner's middle rounds, over their median

Stopwatch = Callable[[float], float]


class Entrant(Hashable, Protocol):
    """It must survive pickling."""

    def prepare(self) -> Stopwatch:
        """Compiles, and checks the answer. The result runs for about the seconds given, and returns those of a step."""


E = TypeVar("E", bound=Entrant)


@dataclass(frozen=True)
class Rules:
    budget_seconds: float  # after which entrants that are not ready are dropped
    turn_seconds: float  # for which an entrant runs in each round


@dataclass
class Outcome(Generic[E]):
    """An entrant that the budget did not reach is in neither table."""

    seconds: dict[E, float] = field(default_factory=dict)  # of a step, the fastest first
    failures: dict[E, str] = field(default_factory=dict)
    doubt: str | None = None  # why the times may not hold on an idle card
    wrong: set[E] = field(default_factory=set)  # those of the failures that ran, and gave a wrong answer


def room(device: Device, nbytes: int) -> int:
    """How many processes that each allocate `nbytes` may use the device at once."""
    sensors = Sensors(device.id)
    free = device.limits.memory - (sensors.used_bytes() or 0)
    fitting = int(0.75 * free) // (nbytes + _CONTEXT_BYTES)
    return 1 if sensors.is_exclusive() else max(1, min(fitting, _MOST_PROCESSES))


def compilers() -> int:
    """How many processes may compile at once."""
    return max(2, math.ceil(usable_cores() / _COMPILER_THREADS))


def hold(entrants: Sequence[E], device: Device, nbytes: int, rules: Rules, stop: Stop) -> Outcome[E]:
    """`entrants` come with the most promising first, and none allocates more than `nbytes`. Raises Stopped."""
    return _Contest(entrants, room(device, nbytes), Sensors(device.id), rules, stop).run()


class _Contest(Generic[E]):
    """Runs in heats of as many as there is room for. The leader stays on, as the measure of the next heat."""

    def __init__(self, entrants: Sequence[E], places: int, sensors: Sensors, rules: Rules, stop: Stop) -> None:
        self._entrants, self._waiting = entrants, deque(entrants)
        self._places, self._sensors, self._stop = places, sensors, stop
        self._turn_seconds, self._deadline = rules.turn_seconds, time.monotonic() + rules.budget_seconds
        self._workers: dict[E, Worker] = {}
        self._preparing: dict[E, float] = {}  # since when
        self._deadlines: dict[E, Deadline] = {}  # of each one's last call
        self._preparation_seconds = 0.0  # of the last that got ready
        self._loads: list[float] = []
        self._spreads: dict[E, float] = {}
        self._outcome: Outcome[E] = Outcome()

    def run(self) -> Outcome[E]:
        seconds = self._outcome.seconds
        try:
            while self._may_start():
                self._fill_heat()
                if any(entrant not in seconds for entrant in self._workers):
                    self._time_heat()
                if self._may_start():
                    self._dismiss(*sorted(self._workers, key=seconds.__getitem__)[1 if self._places > 1 else 0 :])
        finally:
            self._dismiss(*self._workers)
        ranked = dict(sorted(seconds.items(), key=lambda item: item[1]))
        return replace(self._outcome, seconds=ranked, doubt=self._doubt(next(iter(ranked))) if ranked else None)

    def _favourite(self) -> E | None:
        """No budget applies to it, so that the winner is never worse than the guess."""
        return next((entrant for entrant in self._entrants if entrant not in self._outcome.failures), None)

    def _may_start(self) -> bool:
        in_time = time.monotonic() + self._preparation_seconds < self._deadline
        return bool(self._waiting) and (in_time or self._waiting[0] == self._favourite())

    def _fill_heat(self) -> None:
        most_preparing = compilers()
        while True:
            while len(self._workers) < self._places and len(self._preparing) < most_preparing and self._may_start():
                entrant = self._waiting.popleft()
                self._workers[entrant], self._preparing[entrant] = Worker(), time.monotonic()
                self._deadlines[entrant] = Deadline(_LONGEST_PREPARATION_SECONDS)
                self._workers[entrant].submit(_prepare, entrant)
            if not self._preparing or (time.monotonic() >= self._deadline and self._favourite() not in self._preparing):
                break
            time.sleep(_SENSOR_SECONDS)
            self._stop.check()
            if not self._outcome.seconds and (load := self._sensors.load()) is not None:  # a heat leaves its own load
                self._loads.append(load)
            for entrant in [each for each in self._preparing if self._workers[each].done(self._deadlines[each])]:
                began = self._preparing.pop(entrant)
                if self._answer(entrant) is not None:
                    self._preparation_seconds = time.monotonic() - began
        self._dismiss(*self._preparing)  # their compilers would disturb the timing

    def _time_heat(self) -> None:
        """The rounds are interleaved, and change direction, so that a drift in the card's clock favours none."""
        self._round(list(self._workers), _WARM_UP_SECONDS / len(self._workers))
        rounds = [self._round(list(self._workers)[:: (-1) ** n], self._turn_seconds) for n in range(_ROUNDS)]
        times = {entrant: sorted(each[entrant] for each in rounds) for entrant in self._workers}
        medians = {entrant: statistics.median(each) for entrant, each in times.items()}
        seconds = self._outcome.seconds
        drift = next((medians[entrant] / seconds[entrant] for entrant in medians if entrant in seconds), 1.0)
        seconds.update({entrant: earlier * drift for entrant, earlier in seconds.items()} | medians)
        self._spreads |= {entrant: (each[-2] - each[1]) / medians[entrant] for entrant, each in times.items()}

    def _round(self, entrants: Sequence[E], seconds: float) -> dict[E, float]:
        times = {}
        for entrant in entrants:
            self._stop.check()
            self._deadlines[entrant] = Deadline(_LONGEST_TURN_SECONDS + seconds)
            self._workers[entrant].submit(_time, entrant, seconds)
            if (step := self._answer(entrant)) is not None:
                times[entrant] = step
        return times

    def _answer(self, entrant: E) -> float | None:
        """None if the entrant failed, which takes it out of the contest."""
        try:
            return float(self._workers[entrant].wait(self._stop, self._deadlines[entrant]))
        except Stopped:
            raise
        except Error as error:
            self._outcome.failures[entrant] = str(error).partition("\n")[0]
            if isinstance(error, CheckFailed):
                self._outcome.wrong.add(entrant)
            self._outcome.seconds.pop(entrant, None)
            self._dismiss(entrant)
            return None

    def _dismiss(self, *entrants: E) -> None:
        for entrant in entrants:
            self._preparing.pop(entrant, None)
            self._workers[entrant].kill()
        for entrant in entrants:
            self._workers.pop(entrant).close()

    def _doubt(self, winner: E) -> str | None:
        # The lower quartile ignores the entrants' own checks, and a program that has just ended.
        if self._loads and sorted(self._loads)[len(self._loads) // 4] > _BUSY_LOAD:
            return "another program is using the card"
        return "the timings were unsteady" if self._spreads[winner] > _UNSTEADY else None


@functools.cache
def _stopwatch(entrant: Entrant) -> Stopwatch:
    return entrant.prepare()


def _prepare(entrant: Entrant) -> float:
    """In the entrant's process. A first, brief run leaves nothing to be set up during the rounds."""
    return _stopwatch(entrant)(0.0)


def _time(entrant: Entrant, seconds: float) -> float:
    return _stopwatch(entrant)(seconds)
