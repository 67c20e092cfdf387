"""Takes the APIs through the stages of a workload. Nothing else runs while one of them is timed."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from scops.base.errors import Error
from scops.bench.harness.meter import PowerMeter
from scops.bench.harness.pace import BenchPace
from scops.bench.harness.pool import RunnerCall, WorkerPool
from scops.bench.harness.runner import CaseRunner
from scops.bench.harness.samples import Samples
from scops.bench.loading import Handle
from scops.bench.suite.builtin import WHOLE_JOBS
from scops.runtime.sensors import AVERAGING_SECONDS

_WAKING_SECONDS = 0.4  # for a card to raise its clocks after it has idled
_SHORTEST_SETUP_SECONDS, _SETUP_STEPS = 60.0, 3  # the limit of a setup or a check: at least so long, or so many steps'
_METERING_SECONDS = 4.0  # that a steady run may take beyond its last step
_LONGEST_SPLIT_STEP_SECONDS = 0.5


@dataclass(eq=False)
class WorkloadCases:
    """One workload, through every API."""

    handle: Handle
    cases: list[Samples]
    must_run_alone: bool = False  # it ran out of memory beside others
    first: "WorkloadCases | None" = None  # the measurement that this one repeats in new processes

    @property
    def running(self) -> list[Samples]:
        return [case for case in self.cases if not case.failure]

    @property
    def must_restart(self) -> bool:
        """Whether another workload's fault has ended a process that it still needed."""
        return any(case.is_lost and not case.is_checked for case in self.running)


@dataclass(frozen=True)
class Measurer:
    """The stages of measuring, in the order in which a run calls them."""

    pool: WorkerPool
    meter: PowerMeter
    pace: BenchPace
    device_id: str
    quick: bool
    timeout: float  # of a step

    def prepare(self, workloads: Sequence[WorkloadCases]) -> None:
        """Compiles, and works out the references, side by side."""
        calls, checks = [], {}
        for case in _running(workloads):
            checks[case] = self._slow_call(case, CaseRunner.check, "check()", "after its first step")
            calls += [
                self._slow_call(case, CaseRunner.set_up, "setup()", self.device_id, self.quick),
                RunnerCall(case, CaseRunner.step_once, (), self.timeout, "a step"),
                checks[case],
            ]
        self.pool.run(calls, self.meter.sample)
        for case, check in checks.items():
            case.info = check.result

    def time(self, workload: WorkloadCases, after_idling: bool) -> None:
        pace, began = self.pace, time.perf_counter()
        for case in workload.running:
            seconds = max(pace.warm_up, _WAKING_SECONDS / len(workload.cases) if after_idling else 0)
            case.rough_seconds = self._timed_call(case, CaseRunner.warm_up, seconds, pace.turn) or 0.0
        if workload.must_restart or not workload.running:
            return
        slowest = max(case.rough_seconds for case in workload.running)
        for number in range(rounds := pace.rounds_for(slowest)):
            for case in _in_turn(workload.running, number):
                if turn := self._timed_call(
                    case, CaseRunner.turn, pace.steps(case.rough_seconds), pace.lead_in(slowest)
                ):
                    case.turns.append(turn)
            if number == rounds - 1:
                self.meter.sample_now(workload.handle.name)
            elif number % 2:
                self.meter.sample(workload.handle.name)
        if workload.first:
            return
        shared = self.meter.readings(began + pace.warm_up, time.perf_counter())
        if self.meter.has_power and (pace.meters_all or workload.handle.group in (*WHOLE_JOBS, "user")):
            for number in range(pace.energy_rounds if self.meter.has_counter else 1):
                for case in _in_turn(workload.running, number):
                    self._meter(case)
        for case in workload.running:
            case.readings = case.readings or shared

    def check(self, workloads: Sequence[WorkloadCases]) -> None:
        checks = {
            t: self._slow_call(t, CaseRunner.check, "check()", "after its last step") for t in _running(workloads)
        }
        self.pool.run(list(checks.values()), self.meter.sample)
        for case, check in checks.items():
            if check.result:
                case.accept(check.result)

    def pictures(self, workloads: Sequence[WorkloadCases], in_full: bool) -> list[RunnerCall]:
        """Fetches the picture of the first valid API, or that of each if they are wanted `in_full`."""
        cases = [case for workload in workloads for case in workload.running[: None if in_full else 1]]
        calls = [self._slow_call(case, CaseRunner.pictures, "picture()", in_full, is_optional=True) for case in cases]
        self.pool.run(calls)
        return calls

    def trace(self, workload: WorkloadCases) -> dict[str, Error]:
        """Splits the time of a step, and returns the failures by API. Call it after the last check: it costs no row."""
        failures: dict[str, Error] = {}
        for case in workload.running:
            seconds = statistics.median(case.step_seconds())
            if case.info and not case.info.times_itself and seconds < _LONGEST_SPLIT_STEP_SECONDS:
                arguments = seconds, case.turns[0].steps, self.pace.lead_in(seconds), self.pace.split
                call = self._slow_call(case, CaseRunner.trace, "a step", *arguments, is_optional=True)
                self.pool.run([call])
                case.split, case.kernels = call.result or (None, [])
                if call.failure:
                    failures[case.api] = call.failure
        return failures

    def release(self, workloads: Sequence[WorkloadCases]) -> None:
        cases = [case for workload in workloads for case in workload.cases]
        self.pool.run([self._slow_call(case, None, "its release", self.device_id, is_optional=True) for case in cases])

    def _meter(self, case: Samples) -> None:
        if case.info and case.info.times_itself and case.handle.group not in WHOLE_JOBS:
            return  # the sensors cannot see a part of a step
        settling = self.pace.settling if self.meter.has_counter else AVERAGING_SECONDS
        follow = functools.partial(self.meter.follow, case.handle.name, case.api)
        seconds = settling + self.pace.metering
        if steady := self._timed_call(case, CaseRunner.keep_busy, seconds, case.rough_seconds, meanwhile=follow):
            window = steady.start + settling, steady.busy_until
            case.readings += self.meter.readings(*window)
            if watts := self.meter.watts(*window):
                case.power_runs.append((watts, steady.step_seconds))

    def _timed_call(
        self,
        case: Samples,
        method: Callable[..., object],
        *arguments: object,
        meanwhile: Callable[[], None] | None = None,
    ) -> Any:
        """Makes a call while nothing else runs, and returns its result, or None if it fails."""
        seconds = self.timeout + (_METERING_SECONDS if meanwhile else 0)
        self.pool.run([call := RunnerCall(case, method, arguments, seconds, "a step")], meanwhile)
        return call.result

    def _slow_call(
        self,
        case: Samples,
        method: Callable[..., object] | None,
        doing: str,
        *arguments: object,
        is_optional: bool = False,
    ) -> RunnerCall:
        seconds = max(_SHORTEST_SETUP_SECONDS, _SETUP_STEPS * self.timeout)
        return RunnerCall(case, method, arguments, seconds, doing, is_optional)


def _in_turn(cases: list[Samples], round_number: int) -> list[Samples]:
    """The order ABBA, in which a drift reaches every API alike."""
    return cases[::-1] if round_number % 2 else cases


def _running(workloads: Sequence[WorkloadCases]) -> list[Samples]:
    return [case for workload in workloads if not workload.must_restart for case in workload.running]
