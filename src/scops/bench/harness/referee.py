"""Takes the APIs through the stages of a workload. Nothing else runs while one of them is timed."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from scops.base.errors import Error
from scops.bench.harness.crew import Call, Crew
from scops.bench.harness.meter import AVERAGING_SECONDS, Meter
from scops.bench.harness.pace import Pace
from scops.bench.harness.tally import Tally
from scops.bench.harness.trial import Trial
from scops.bench.loading import Handle
from scops.bench.suite.builtin import WHOLE_JOBS

_WAKING_SECONDS = 0.4  # for a card to raise its clocks after it has idled
_SHORTEST_SETUP_SECONDS, _SETUP_STEPS = 60.0, 3  # the limit of a setup or a check: at least so long, or so many steps'
_METERING_SECONDS = 4.0  # that a steady run may take beyond its last step
_LONGEST_SPLIT_STEP_SECONDS = 0.5


@dataclass(eq=False)
class Match:
    """One workload, through every API."""

    handle: Handle
    tallies: list[Tally]
    needs_room: bool = False  # it ran out of memory beside others

    @property
    def running(self) -> list[Tally]:
        return [tally for tally in self.tallies if not tally.failure]

    @property
    def is_spoiled(self) -> bool:
        """By another's fault, so that it must start again."""
        return any(tally.is_lost and not tally.is_checked for tally in self.running)


@dataclass(frozen=True)
class Referee:
    crew: Crew
    meter: Meter
    pace: Pace
    device_id: str
    quick: bool
    timeout: float  # of a step

    def prepare(self, matches: Sequence[Match]) -> None:
        """Compiles, and works out the references, side by side."""
        calls, checks = [], {}
        for tally in _running(matches):
            checks[tally] = self._patient(tally, Trial.check, "check()", "after its first step")
            calls += [
                self._patient(tally, Trial.set_up, "setup()", self.device_id, self.quick),
                Call(tally, Trial.step_once, (), self.timeout, "a step"),
                checks[tally],
            ]
        self.crew.run(calls, self.meter.sample)
        for tally, check in checks.items():
            tally.sheet = check.result

    def time(self, match: Match, after_idling: bool) -> None:
        pace, began = self.pace, time.perf_counter()
        for tally in match.running:
            seconds = max(pace.warm_up, after_idling * _WAKING_SECONDS / len(match.tallies))
            tally.rough_seconds = self._alone(tally, Trial.warm_up, seconds, pace.turn) or 0.0
        if match.is_spoiled or not match.running:
            return
        slowest = max(tally.rough_seconds for tally in match.running)
        for number in range(rounds := pace.rounds_for(slowest)):
            for tally in match.running[:: (-1) ** number]:
                if turn := self._alone(tally, Trial.turn, pace.steps(tally.rough_seconds), pace.lead_in(slowest)):
                    tally.turns.append(turn)
            if number == rounds - 1:
                self.meter.sample_now(match.handle.name)
            elif number % 2:
                self.meter.sample(match.handle.name)
        shared = self.meter.readings(began + pace.warm_up, time.perf_counter())
        if self.meter.has_power and (pace.meters_all or match.handle.group in (*WHOLE_JOBS, "user")):
            for number in range(pace.energy_rounds if self.meter.has_counter else 1):
                for tally in match.running[:: (-1) ** number]:
                    self._meter(tally)
        for tally in match.running:
            tally.readings = tally.readings or shared

    def check(self, matches: Sequence[Match]) -> None:
        checks = {t: self._patient(t, Trial.check, "check()", "after its last step") for t in _running(matches)}
        self.crew.run(list(checks.values()), self.meter.sample)
        for tally, check in checks.items():
            if check.result:
                tally.accept(check.result)

    def pictures(self, matches: Sequence[Match], in_full: bool) -> list[Call]:
        """Of the first valid API, or of each if they are wanted `in_full`."""
        tallies = [tally for match in matches for tally in match.running[: None if in_full else 1]]
        calls = [self._patient(tally, Trial.pictures, "picture()", in_full, is_optional=True) for tally in tallies]
        self.crew.run(calls)
        return calls

    def look_inside(self, match: Match) -> dict[str, Error]:
        """After the last check, so that nothing here can cost a row. Gives what went wrong, by API."""
        failures: dict[str, Error] = {}
        for tally in match.running:
            seconds = statistics.median(tally.step_seconds())
            if tally.sheet and not tally.sheet.times_itself and seconds < _LONGEST_SPLIT_STEP_SECONDS:
                arguments = seconds, tally.turns[0].steps, self.pace.lead_in(seconds), self.pace.split
                call = self._patient(tally, Trial.look_inside, "a step", *arguments, is_optional=True)
                self.crew.run([call])
                tally.split, tally.kernels = call.result or (None, [])
                failures |= {tally.api: call.failure} if call.failure else {}
        return failures

    def release(self, matches: Sequence[Match]) -> None:
        tallies = [tally for match in matches for tally in match.tallies]
        self.crew.run(
            [self._patient(tally, None, "its release", self.device_id, is_optional=True) for tally in tallies]
        )

    def _meter(self, tally: Tally) -> None:
        if tally.sheet and tally.sheet.times_itself and tally.handle.group not in WHOLE_JOBS:
            return  # the sensors cannot see a part of a step
        settling = self.pace.settling if self.meter.has_counter else AVERAGING_SECONDS
        follow = functools.partial(self.meter.follow, tally.handle.name, tally.api)
        seconds = settling + self.pace.metering
        if stretch := self._alone(tally, Trial.keep_busy, seconds, tally.rough_seconds, meanwhile=follow):
            window = stretch.start + settling, stretch.busy_until
            tally.readings += self.meter.readings(*window)
            if watts := self.meter.watts(*window):
                tally.draws.append((watts, stretch.step_seconds))

    def _alone(
        self,
        tally: Tally,
        method: Callable[..., object],
        *arguments: object,
        meanwhile: Callable[[], None] | None = None,
    ) -> Any:
        """None if it fails."""
        seconds = self.timeout + (_METERING_SECONDS if meanwhile else 0)
        self.crew.run([call := Call(tally, method, arguments, seconds, "a step")], meanwhile)
        return call.result

    def _patient(
        self,
        tally: Tally,
        method: Callable[..., object] | None,
        doing: str,
        *arguments: object,
        is_optional: bool = False,
    ) -> Call:
        seconds = max(_SHORTEST_SETUP_SECONDS, _SETUP_STEPS * self.timeout)
        return Call(tally, method, arguments, seconds, doing, is_optional)


def _running(matches: Sequence[Match]) -> list[Tally]:
    return [tally for match in matches if not match.is_spoiled for tally in match.running]
