"""One system on one of OpenMM's platforms: checked against the reference, timed, and watched."""

import contextlib
import math
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import openmm

from scops.base.errors import DeviceError, InputError
from scops.science.fold import checks, platforms, systems, work_units
from scops.science.fold.job import EVERYTHING, FoldJob, plain, snapshot
from scops.science.fold.names import BuiltIn, WorkUnit
from scops.science.fold.score import Lap
from scops.science.fold.targets import Target

_CHUNK_SECONDS = 0.02  # of the steps between two looks at the clock
_FEWEST_DOUBLINGS = 2
_REPLAY_STRIDE = 8  # steps between two checks
# Minimising need only remove clashes. It ends when no force is over a fifth of what the sanity check allows.
_MINIMISED_FORCE, _MINIMISER_ITERATIONS, _MINIMISER_ROUNDS = 10_000.0, 100, 50
_WHOLE_STATE = EVERYTHING | {"parameters": True, "integratorParameters": True}


def load(source: BuiltIn | WorkUnit) -> FoldJob:
    return systems.build(source) if isinstance(source, BuiltIn) else work_units.read(source)


class Simulation:
    """Making one checks the first state, and may take minutes. Every method may raise CheckFailed or DeviceError.

    It starts from the job's state, or from a `later` one that another simulation has reached.
    """

    def __init__(self, job: FoldJob, target: Target, later: Any = None) -> None:
        self.job, self.steps, self._chunk = job, 0, 1
        properties = platforms.properties_of(target)
        if later is None:
            positions = plain(job.state.getPositions(asNumpy=True))
            checks.finite_vectors(positions, "position", self._when)
            checks.overlap(positions, job.masses)
            checks.finite(job.reference, "on the reference platform")
        try:
            self._context = job.context(target.platform, properties)
        except Exception as error:  # OpenMM raises several kinds
            raise DeviceError(f"OpenMM's {target.platform} platform does not start: {error}") from None
        platforms.confirm(self._context, target)
        self._integrator = self._context.getIntegrator()
        with self._guarded():
            self._context.setState(job.state if later is None else later)
            if later is None:
                self.accuracy = self._prepare()
            self._first = self._context.getState(**_WHOLE_STATE)
        self._mark_start()

    def warm_up(self, seconds: float) -> float:
        """Compiles the kernels, and gives roughly the time of a step.

        It starts with single steps, since a system that is flying apart can make later ones endless.
        """
        if not (first := self.advance(1)).nanoseconds > 0:
            raise InputError(f"the integrator of {self.job.name} must have a step size above 0")
        self.watch()
        laps: list[Lap] = []
        while len(laps) < _FEWEST_DOUBLINGS or time.perf_counter() < first.start + first.seconds + seconds:
            laps.append(self.advance(1 << len(laps)))
            self.watch()
        step_seconds = min(lap.seconds / lap.steps for lap in laps)
        self._chunk = math.ceil(_CHUNK_SECONDS / step_seconds)
        return step_seconds

    def advance(self, steps: int | None = None, seconds: float = 0.0) -> Lap:
        """Takes `steps`, or else steps for `seconds`. The clock stops when the device has finished them."""
        start, goal, parts = time.perf_counter(), self.steps + (steps or 1), []
        while self.steps < goal or time.perf_counter() < start + seconds:
            if self.steps == self._last_step:
                self._start_over()
            parts.append(self._take(goal - self.steps if steps else self._chunk, start + seconds))
        _, passed, taken, nanoseconds, host_passed = map(sum, zip(*parts, strict=True))
        return Lap(start, passed, int(taken), nanoseconds, host_passed)

    def replay(self, steps: int, seconds: float) -> None:
        """Takes up to `steps` within `seconds`, and watches after every few."""
        end = time.perf_counter() + seconds
        while self.steps < steps and time.perf_counter() < end:
            self.advance(min(max(1, self.steps), _REPLAY_STRIDE, steps - self.steps))
            self.watch()

    @property
    def steps_after_sound(self) -> tuple[int, int | None]:
        """The steps since `sound`, the last state that passed the checks, and from there to the unit's end if any."""
        return self.steps - self._sound_step, self.job.core.steps and self._last_step - self._sound_step

    def watch(self) -> None:
        """The NaN and sanity checks."""
        with self._guarded():
            self._check_positions()  # first, since working out forces from NaNs may fault the device
            state = self._context.getState(**_WHOLE_STATE)
        checks.finite(seen := snapshot(state), self._when)
        checks.sanity(seen, self._when)
        self.sound, self._sound_step = state, self.steps

    def recheck(self) -> checks.Accuracy:
        """The accuracy check, on the state as it is now."""
        with self._guarded():
            state = self._context.getState(**_WHOLE_STATE)
            checks.finite(seen := snapshot(state), self._when)
            return checks.accuracy(seen, self.job.reference_at(state), self._when, self.job.core.tolerances)

    def _prepare(self) -> checks.Accuracy:
        if self.job.core.minimize:
            self._minimise()
            accuracy = self.recheck()  # not before: in a clash, no device's forces have the digits to pass it
        else:
            seen = snapshot(self._context.getState(**EVERYTHING))
            accuracy = checks.accuracy(seen, self.job.reference, self._when, self.job.core.tolerances)
        self._context.applyConstraints(self._integrator.getConstraintTolerance())
        return accuracy

    def _minimise(self) -> None:
        for _ in range(_MINIMISER_ROUNDS):
            openmm.LocalEnergyMinimizer.minimize(self._context, maxIterations=_MINIMISER_ITERATIONS)
            forces = plain(self._context.getState(forces=True).getForces(asNumpy=True))
            if not np.abs(forces).max() > _MINIMISED_FORCE:
                return

    def _take(self, chunk: int, end: float) -> Lap:
        """Chunks until the time `end`, and at least one. It stops at the unit's last step."""
        earlier = self.steps
        with self._guarded():
            then, host_start, start = plain(self._context.getTime()), time.process_time(), time.perf_counter()
            while self.steps < self._last_step and (self.steps == earlier or time.perf_counter() < end):
                self.steps += (count := min(chunk, self._last_step - self.steps))
                self._integrator.step(count)
            state = self._context.getState(velocities=True)  # the cheapest request that waits for the device
            passed, host_passed = time.perf_counter() - start, time.process_time() - host_start
        return Lap(start, passed, self.steps - earlier, (plain(state.getTime()) - then) / 1000, host_passed)

    def _start_over(self) -> None:
        """A unit need not be stable beyond its own length, as when it pulls a protein apart."""
        self.watch()
        with self._guarded():
            self._context.setState(self._first)
        self._mark_start()

    def _mark_start(self) -> None:
        self.sound, self._sound_step = self._first, self.steps
        self._last_step = self.steps + (self.job.core.steps or sys.maxsize)

    @property
    def _when(self) -> str:
        return f"by step {self.steps:,}" if self.steps else "before the first step"

    def _check_positions(self) -> None:
        positions = self._context.getState(positions=True).getPositions(asNumpy=True)
        checks.finite_vectors(plain(positions), "position", self._when)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """OpenMM may meet a NaN before the watch does."""
        try:
            yield
        except openmm.OpenMMException as error:
            with contextlib.suppress(openmm.OpenMMException):
                self._check_positions()
            raise DeviceError(f"OpenMM failed {self._when}: {error}") from None
