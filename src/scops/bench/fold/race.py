"""Runs one system through the APIs of a device. They take turns, AB BA, so that heat and drift reach all alike."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scops.base.errors import Error, InputError
from scops.base.progress import duration
from scops.base.stop import Stop
from scops.bench.fold import attribution, stages
from scops.bench.fold.outcome import Outcome, Score
from scops.bench.fold.runner import Runner, heats, prepare, side_by_side
from scops.bench.fold.venue import Venue
from scops.bench.harness import setting
from scops.bench.results import verdicts
from scops.bench.results.model import Result, Verdict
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
class Request:
    source: BuiltIn | WorkUnit | None  # by default the size that suits the device
    seconds: float  # for each API
    is_qualifying: bool = False  # then only the best API runs, and its last state too is held against the reference

    @property
    def precision(self) -> str | None:
        """That which a core would use."""
        return self.source.core.precision if isinstance(self.source, WorkUnit) else None


def request(word: str | None, seconds: float, is_qualifying: bool = False) -> Request:
    """Raises InputError."""
    if not 0 < seconds <= LONGEST_SECONDS:
        raise InputError(f"--seconds must be above 0 and at most {LONGEST_SECONDS}, not {seconds:g}")
    source = None if word is None else names.find(word)
    require_openmm()
    return Request(source, seconds, is_qualifying)


def race(asked: Request, venue: Venue, stop: Stop, tell: Callable[[str], None] = lambda line: None) -> Outcome:
    """Raises Stopped, and InputError for a bad work unit or a device that OpenMM cannot reach at all."""
    runners = [Runner(target, stop) for target in venue.targets]
    try:
        return _Race(asked, venue, runners, tell).run()
    finally:
        for runner in runners:
            runner.worker.close()


class _Race:
    def __init__(self, asked: Request, venue: Venue, runners: Sequence[Runner], tell: Callable[[str], None]) -> None:
        self._asked, self._venue, self._runners, self._tell = asked, venue, list(runners), tell
        self._skipped = dict(venue.skipped)

    def run(self) -> Outcome:
        venue, is_shared = self._venue, setting.is_busy(self._venue.sensors.read())
        if is_shared:
            self._tell("Another program is using the card: pause it for a true speed")
        version, runners = self._reach(), self._runners
        source = self._asked.source or (names.SMALL if venue.kind == "cpu" else names.LARGE)
        loaded: stages.Loaded | None = next(filter(None, side_by_side(runners, stages.load, source)), None)
        if loaded is None:
            raise Error(f"OpenMM failed while it loaded {source.name}: {runners[0].failure}")
        for heat in heats(runners, venue.sensors):
            apis = ", ".join(runner.target.api for runner in heat)
            self._tell(f"Compiling and checking {loaded.name} ({loaded.atoms:,} atoms) on {venue.name} through {apis}")
            self._run_heat(heat)
        valid = [runner for runner in runners if not runner.failure]
        slowest = min(score.ns_per_day(runner.laps) for runner in valid) if len(valid) > 1 else None
        scores = [runner.row(loaded.atoms, slowest) for runner in runners]
        notes = self._notes_on(source) if isinstance(source, WorkUnit) else []
        if is_shared:
            notes.append(SHARED)
        verdict = _verdict(scores, valid) if slowest else None
        passed = len(valid) == len(runners)
        return Outcome(passed, venue.name, venue.kind, *loaded, version, scores, verdict, self._skipped, notes)

    def _notes_on(self, unit: WorkUnit) -> list[str]:
        """Raises InputError if a failure was the unit's."""
        notes = [] if unit.core == CoreSettings() else [f"As core.xml says, {unit.core}."]
        for runner in self._runners:
            if runner.failure:
                self._tell(f"{runner.target.api} failed: {runner.failure}. Trying the unit on the reference platform")
                notes.append(attribution.examine(runner, unit, min(self._asked.seconds, _LONGEST_LAP_SECONDS)))
        return notes

    def _reach(self) -> str:
        """Leaves out the APIs by which OpenMM cannot reach the device. Gives OpenMM's version."""
        reached: list[Runner] = []
        version = ""
        for runner in self._runners:
            runner.submit(stages.reach, runner.target)
        for runner in self._runners:
            if not (reached and self._asked.is_qualifying):
                try:
                    version = runner.result() or version
                    reached.append(runner)
                    continue
                except Unreachable as error:
                    self._skipped[runner.target.api] = str(error)
            runner.worker.close()
        if not reached:
            reasons = "; ".join(f"{api}: {reason}" for api, reason in self._skipped.items())
            raise InputError(f"OpenMM cannot use {self._venue.name}. {reasons}")
        self._runners = reached
        return version

    def _run_heat(self, heat: Sequence[Runner]) -> None:
        seconds = self._asked.seconds
        prepare(heat, min(_WARM_UP_SECONDS, _WARM_UP_SHARE * seconds))
        rounds, due = max(FEWEST_SAMPLES, 2 * math.ceil(seconds / _LONGEST_LAP_SECONDS / 2)), 0.0
        for number in range(rounds):
            if not (running := [runner for runner in heat if not runner.failure]):
                break
            if time.monotonic() >= due:
                left, due = len(running) * seconds * (1 - number / rounds), time.monotonic() + _TELL_SECONDS
                self._tell(f"Folding: {duration(left)} left")
            for runner in running[:: (-1) ** number]:
                runner.run_lap(seconds / rounds, self._venue.sensors)
        if self._asked.is_qualifying:
            side_by_side(heat, stages.recheck)
        for runner in heat:
            runner.worker.close()


def _verdict(scores: Sequence[Score], valid: Sequence[Runner]) -> Verdict:
    """By the rule and in the words of `scops bench`."""
    rows = [
        Result("fold", each.api, "ns/day", each.valid, error=each.error, watts=each.watts, throttling=each.throttling)
        for each in scores
    ]
    costs = {runner.target.api: [lap.seconds / lap.nanoseconds for lap in runner.laps] for runner in valid}
    return verdicts.judge(rows, costs, {})
