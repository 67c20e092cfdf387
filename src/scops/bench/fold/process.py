"""One API's process, what has been measured through it, and the row that this makes."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from scops.base.errors import Error, InputError
from scops.base.stop import Stop, Stopped
from scops.base.worker import Deadline, Worker
from scops.bench.fold import stages
from scops.bench.fold.result import Score
from scops.bench.harness.meter import PowerMeter
from scops.bench.harness.pace import FULL
from scops.bench.results import statistics as intervals
from scops.runtime.sensors import AVERAGING_SECONDS, Reading, Sensors
from scops.science.fold import score
from scops.science.fold.checks import Accuracy
from scops.science.fold.score import Lap
from scops.science.fold.targets import Target

_POLL_SECONDS = 0.02  # often enough to place the energy counter's moves
_READING_SECONDS, _FEWEST_READINGS = 0.25, 10  # in a lap
_LONGEST_STAGE_SECONDS = 4 * 3600.0  # coupled constraints and minimising can take a CPU very long
_LONGEST_WARM_UP_SECONDS = 600.0  # in which kernels are compiled
_HUNG_SECONDS, _HUNG_STEPS = 60.0, 100  # by both of which a lap may overrun


@dataclass(eq=False)
class ApiProcess:
    """One API's worker, which the caller closes. After a failure it does nothing, and its results are None."""

    target: Target
    stop: Stop
    worker: Worker = field(default_factory=Worker)
    failure: Error | None = None
    accuracy: Accuracy | None = None
    step_seconds: float = 0.0  # roughly
    laps: list[Lap] = field(default_factory=list)
    watts: list[float] = field(default_factory=list)  # of the laps that the sensors could measure
    reading: Reading = field(default_factory=Reading)  # the last in a lap
    celsius: float | None = None
    throttling: set[str] | None = None

    def submit(self, stage: Callable[..., object], *arguments: object) -> None:
        if not self.failure:
            self.worker.submit(stage, *arguments)

    def result(self, seconds: float = _LONGEST_STAGE_SECONDS, meanwhile: Callable[[], None] | None = None) -> Any:
        """Raises Stopped, and InputError, which is no fault of this API's."""
        if not self.failure:
            deadline = Deadline(seconds)
            while meanwhile and not self.worker.done(deadline):
                self.stop.check()
                time.sleep(_POLL_SECONDS)
                meanwhile()
            self.stop.check()
            try:
                return self.worker.wait(self.stop, deadline)
            except (InputError, Stopped):
                raise
            except Error as error:
                self.failure = error
        self.worker.close()  # or it might keep the card busy during another's turn
        return None

    def run_lap(self, seconds: float, sensors: Sensors) -> None:
        meter, pause = PowerMeter(sensors), min(seconds / _FEWEST_READINGS, _READING_SECONDS)
        # OpenMM waits on the driver in every step, so the sensors are asked as seldom as they allow.
        is_counting = meter.has_counter and not meter.idle.instant_watts
        look = (lambda: meter.follow("fold", self.target.api)) if is_counting else (lambda: meter.sample(pause=pause))
        self.submit(stages.lap, seconds)
        patience = seconds + _HUNG_SECONDS + _HUNG_STEPS * self.step_seconds
        if lap := self.result(patience, look):
            self.laps.append(lap)
            end = lap.start + lap.seconds
            if watts := meter.watts(lap.start + (FULL.settling if meter.has_counter else AVERAGING_SECONDS), end):
                self.watts.append(watts)
            for reading in meter.readings(lap.start, end):
                self._note(reading)

    def row(self, atoms: int, slowest: float | None, unit_steps: int | None) -> Score:
        """`slowest` is the speed of the slowest API, if there are several. A whole work unit has `unit_steps`."""
        names = self.target.api, self.target.platform, self.target.precision
        if self.failure:
            return Score(*names, valid=False, error=" ".join(str(self.failure).split()))
        speed, watts = score.ns_per_day(self.laps), statistics.fmean(self.watts) if self.watts else None
        _, low, high = intervals.estimate([score.ns_per_day([lap]) for lap in self.laps])
        steps, seconds = sum(lap.steps for lap in self.laps), sum(lap.seconds for lap in self.laps)
        unit_seconds = unit_steps * seconds / steps if unit_steps else None
        return Score(
            *names,
            valid=True,
            ns_per_day=speed,
            ci95=(min(low, speed), max(high, speed)),
            scaled_score=score.scaled_score(speed, atoms),
            ppd_ratio=slowest and score.ppd_ratio(speed / slowest),
            watts=watts,
            joules_per_ns=watts and watts * score.DAY / speed,
            celsius=self.celsius,
            throttling=None if self.throttling is None else sorted(self.throttling),
            steps=steps,
            seconds=seconds,
            frame_seconds=unit_seconds and unit_seconds / score.FRAMES,
            unit_seconds=unit_seconds,
            accuracy=self.accuracy,
        )

    def _note(self, reading: Reading) -> None:
        self.reading = reading
        if reading.celsius is not None:
            self.celsius = max(reading.celsius, self.celsius or reading.celsius)
        if reading.throttling is not None:
            self.throttling = {*reading.throttling, *(self.throttling or ())}


def side_by_side(processes: Sequence[ApiProcess], stage: Callable[..., object], *arguments: object) -> list[Any]:
    for process in processes:
        process.submit(stage, *arguments)
    return [process.result() for process in processes]


def concurrent_groups(processes: Sequence[ApiProcess], sensors: Sensors) -> list[Sequence[ApiProcess]]:
    """The groups of processes that may be on the device together.

    A card in exclusive mode allows one context at a time.
    """
    return [[process] for process in processes] if sensors.is_exclusive() else [processes]


def prepare(group: Sequence[ApiProcess], warm_up_seconds: float) -> None:
    """Compiles and checks side by side, which is mostly the host's work. Then each warms up alone."""
    for process, accuracy in zip(group, side_by_side(group, stages.start), strict=True):
        process.accuracy = accuracy
    for process in group:
        process.submit(stages.warm_up, 0)
    for process in group:
        process.result(_LONGEST_WARM_UP_SECONDS)
    for process in group:
        process.submit(stages.warm_up, warm_up_seconds)
        process.step_seconds = process.result(_LONGEST_WARM_UP_SECONDS) or 0.0
