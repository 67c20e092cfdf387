"""Runs one system through the APIs of a device. They take turns, AB BA, so that heat and drift reach all alike."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scops.base.errors import Error, InputError
from scops.base.progress import duration
from scops.base.stop import Stop
from scops.bench.clients import folders
from scops.bench.fold import attribution, stages
from scops.bench.fold.device import FoldDevice
from scops.bench.fold.process import ApiProcess, concurrent_groups, prepare, side_by_side
from scops.bench.fold.result import FoldResult, Score
from scops.bench.harness import setting
from scops.bench.results import verdicts
from scops.bench.results.model import ApiVerdict, BenchResult
from scops.bench.results.statistics import FEWEST_SAMPLES
from scops.science.fold import names, require_openmm, score
from scops.science.fold.core_settings import CoreSettings
from scops.science.fold.names import BuiltIn, WorkUnit
from scops.science.fold.targets import Unreachable

LONGEST_SECONDS = 86400
_LONGEST_LAP_SECONDS = 5.0  # between two checks
_WARM_UP_SECONDS, _WARM_UP_SHARE = 0.5, 0.1
_TELL_SECONDS = 20.0
SHARED = "Another program was using the card, so its speed is too low and its watts are shared."


@dataclass(frozen=True)
class FoldRequest:
    source: BuiltIn | WorkUnit | None  # by default the size that suits the device
    seconds: float  # for each API
    is_qualifying: bool = False  # then only the best API runs, and its last state too is held against the reference

    @property
    def precision(self) -> str | None:
        """The precision that a Folding@home core would use."""
        return self.source.core.precision if isinstance(self.source, WorkUnit) else None


def request(word: str | None, seconds: float, is_qualifying: bool = False) -> FoldRequest:
    """Raises InputError."""
    if not 0 < seconds <= LONGEST_SECONDS:
        raise InputError(f"--seconds must be above 0 and at most {LONGEST_SECONDS}, not {seconds:g}")
    source = None if word is None else names.find(folders.unit_named(word))
    require_openmm()
    return FoldRequest(source, seconds, is_qualifying)


def run_benchmark(
    asked: FoldRequest, device: FoldDevice, stop: Stop, tell: Callable[[str], None] = lambda line: None
) -> FoldResult:
    """Raises Stopped, and InputError for a bad work unit or a device that OpenMM cannot reach at all."""
    processes = [ApiProcess(target, stop) for target in device.targets]
    try:
        return _Benchmark(asked, device, processes, tell).run()
    finally:
        for process in processes:
            process.worker.close()


class _Benchmark:
    def __init__(
        self, asked: FoldRequest, device: FoldDevice, processes: Sequence[ApiProcess], tell: Callable[[str], None]
    ) -> None:
        self._asked, self._device, self._processes, self._tell = asked, device, list(processes), tell
        self._skipped = dict(device.skipped)

    def run(self) -> FoldResult:
        device, is_shared = self._device, setting.is_busy(self._device.sensors.read())
        if is_shared:
            self._tell("Another program is using the card: pause it for a true speed")
        version, processes = self._reach(), self._processes
        source = self._asked.source or (names.SMALL if device.kind == "cpu" else names.LARGE)
        if isinstance(source, WorkUnit):
            self._tell(f"Reading the unit in {source.folder}")
        loaded: stages.Loaded | None = next(filter(None, side_by_side(processes, stages.load, source)), None)
        if loaded is None:
            raise Error(f"OpenMM failed while it loaded {source.name}: {processes[0].failure}")
        for group in concurrent_groups(processes, device.sensors):
            apis = ", ".join(process.target.api for process in group)
            self._tell(f"Compiling and checking {loaded.name} ({loaded.atoms:,} atoms) on {device.name} through {apis}")
            self._run_group(group)
        valid = [process for process in processes if not process.failure]
        slowest = min(score.ns_per_day(process.laps) for process in valid) if len(valid) > 1 else None
        unit_steps = source.core.steps if isinstance(source, WorkUnit) else None
        scores = [process.row(loaded.atoms, slowest, unit_steps) for process in processes]
        notes = self._notes_on(source) if isinstance(source, WorkUnit) else []
        if is_shared:
            notes.append(SHARED)
        verdict = _verdict(scores, valid) if slowest else None
        passed = len(valid) == len(processes)
        return FoldResult(passed, device.name, device.kind, *loaded, version, scores, verdict, self._skipped, notes)

    def _notes_on(self, unit: WorkUnit) -> list[str]:
        """Raises InputError if a failure was the unit's."""
        notes = [] if unit.core == CoreSettings() else [f"As core.xml says, {unit.core}."]
        for process in self._processes:
            if process.failure:
                self._tell(f"{process.target.api} failed: {process.failure}. Trying the unit on the reference platform")
                notes.append(attribution.examine(process, unit, min(self._asked.seconds, _LONGEST_LAP_SECONDS)))
        return notes

    def _reach(self) -> str:
        """Leaves out the APIs by which OpenMM cannot reach the device. Gives OpenMM's version."""
        reached: list[ApiProcess] = []
        version = ""
        for process in self._processes:
            process.submit(stages.reach, process.target)
        for process in self._processes:
            if not (reached and self._asked.is_qualifying):
                try:
                    version = process.result() or version
                    reached.append(process)
                    continue
                except Unreachable as error:
                    self._skipped[process.target.api] = str(error)
            process.worker.close()
        if not reached:
            reasons = "; ".join(f"{api}: {reason}" for api, reason in self._skipped.items())
            raise InputError(f"OpenMM cannot use {self._device.name}. {reasons}")
        self._processes = reached
        return version

    def _run_group(self, group: Sequence[ApiProcess]) -> None:
        seconds = self._asked.seconds
        prepare(group, min(_WARM_UP_SECONDS, _WARM_UP_SHARE * seconds))
        rounds, due = max(FEWEST_SAMPLES, 2 * math.ceil(seconds / _LONGEST_LAP_SECONDS / 2)), 0.0
        for number in range(rounds):
            if not (running := [process for process in group if not process.failure]):
                break
            if time.monotonic() >= due:
                left, due = len(running) * seconds * (1 - number / rounds), time.monotonic() + _TELL_SECONDS
                self._tell(f"Folding: {duration(left)} left")
            for process in reversed(running) if number % 2 else running:
                process.run_lap(seconds / rounds, self._device.sensors)
        if self._asked.is_qualifying:
            side_by_side(group, stages.recheck)
        for process in group:
            process.worker.close()


def _verdict(scores: Sequence[Score], valid: Sequence[ApiProcess]) -> ApiVerdict:
    """The verdict that `scops bench` would give."""
    rows = [
        BenchResult(
            "fold", each.api, "ns/day", each.valid, error=each.error, watts=each.watts, throttling=each.throttling
        )
        for each in scores
    ]
    costs = {process.target.api: [lap.seconds / lap.nanoseconds for lap in process.laps] for process in valid}
    return verdicts.judge(rows, costs, {})
