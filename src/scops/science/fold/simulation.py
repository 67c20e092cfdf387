"""One system on one of OpenMM's platforms: checked against the reference, timed, and watched."""

import contextlib
import math
import time
from collections.abc import Iterator

import openmm

from scops.base.errors import DeviceError, InputError
from scops.science.fold import checks, platforms, systems, work_units
from scops.science.fold.job import EVERYTHING, Job, plain, snapshot
from scops.science.fold.names import BuiltIn, WorkUnit
from scops.science.fold.score import Lap
from scops.science.fold.targets import Target

_CHUNK_SECONDS = 0.02  # of the steps between two looks at the clock
_FEWEST_DOUBLINGS = 2


def load(source: BuiltIn | WorkUnit) -> Job:
    return systems.build(source) if isinstance(source, BuiltIn) else work_units.read(source)


class Simulation:
    """Making one checks the first state, and may take minutes. Every method may raise CheckFailed or DeviceError."""

    def __init__(self, job: Job, target: Target) -> None:
        self.job, self.steps, self._chunk = job, 0, 1
        properties, positions = platforms.properties_of(target), plain(job.state.getPositions(asNumpy=True))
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
            self._context.setState(job.state)
            self.accuracy = checks.accuracy(snapshot(self._context.getState(**EVERYTHING)), job.reference, self._when)
            self._context.applyConstraints(self._integrator.getConstraintTolerance())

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
        chunk, earlier = steps or self._chunk, self.steps
        with self._guarded():
            then, host_start, start = plain(self._context.getTime()), time.process_time(), time.perf_counter()
            while self.steps == earlier or time.perf_counter() < start + seconds:
                self.steps += chunk
                self._integrator.step(chunk)
            state = self._context.getState(velocities=True)  # the cheapest request that waits for the device
            passed, host_passed = time.perf_counter() - start, time.process_time() - host_start
        return Lap(start, passed, self.steps - earlier, (plain(state.getTime()) - then) / 1000, host_passed)

    def watch(self) -> None:
        """The NaN and sanity checks."""
        with self._guarded():
            self._check_positions()  # first, since working out forces from NaNs may fault the device
            seen = snapshot(self._context.getState(**EVERYTHING))
        checks.finite(seen, self._when)
        checks.sanity(seen, self._when)

    def recheck(self) -> None:
        """The accuracy check, on the state as it is now."""
        with self._guarded():
            state = self._context.getState(**EVERYTHING, parameters=True, integratorParameters=True)
            checks.accuracy(snapshot(state), self.job.reference_at(state), self._when)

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
