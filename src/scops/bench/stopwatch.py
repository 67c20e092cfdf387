"""Times work on the device with the host out of the way, by the same method on every API.

A kernel holds the queue while the work is submitted behind it. The time that as many empty kernels take is then taken
off, and with it the markers' own cost and the device's pause between two launches.
"""

import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scops.runtime.backends.protocol import Launch, Resource
from scops.runtime.device import Device
from scops.runtime.marker import sleep_until

_TRIAL_TURNS, _TRIAL_LAUNCHES, _TRIALS = 1 << 18, 32, 3
_SHORTEST_HOLD_SECONDS, _USUAL_HOLD_SECONDS, _LONGEST_HOLD_SECONDS = 3e-4, 0.01, 0.3
_NEVER_BLOCKING = 512  # launches: more may fill the driver's queue, and then a longer hold only delays them


class Job(NamedTuple):
    """One call of a back end. It refers to all that must stay alive until it has run."""

    submit: Callable[[], object]
    recorded: int = 0  # the launches in it, if it replays a recording
    owners: object = None


class Stopwatch:
    """It talks to the back end itself, so it works while a tracer stands in for that."""

    def __init__(self, device: Device) -> None:
        self._queue = device._open()
        self._backend = self._queue.backend
        self._program = device.compile(Path(__file__).with_suffix(".cl"))
        self._out = device.empty(1, np.float32)
        self._hold, _ = self._program["hold"]._check((self._out, 0), 1, 1, None)
        self._nothing, _ = self._program["nothing"]._check((self._out,), 1, 1, None)
        self._enqueue_hold = self._backend.prepare(self._hold)
        self._empty_jobs = {0: self.direct(self._nothing)}
        self._floors: dict[tuple[int, ...], float] = {}
        self._submitting: dict[object, float] = {}
        self._turn_seconds, self.call_seconds = 1.0, 0.0
        trial = [Job(functools.partial(self._queue_hold, _TRIAL_TURNS))]
        self._turn_seconds = max(1e-10, min(self._elapsed(trial) for _ in range(_TRIALS)) / _TRIAL_TURNS)
        self.call_seconds = statistics.median(self._time_a_call() for _ in range(_TRIAL_LAUNCHES))

    def direct(self, launch: Launch, owners: object = None) -> Job:
        return Job(functools.partial(self._backend.prepare(launch), *launch.values), owners=owners)

    def recorded(self, launches: Sequence[Launch], owners: object = None) -> Job:
        recording: Resource = self._backend.record(launches)
        submit = functools.partial(self._backend.replay, recording.handle, 1)
        self._queue.keep(submit, recording)
        return Job(submit, len(launches), owners)

    def time(self, jobs: Sequence[Job]) -> float:
        """Runs the jobs once, and waits. Noise can make the result a little negative."""
        shape = tuple(job.recorded for job in jobs)
        seconds = self._elapsed(jobs, shape)
        if shape not in self._floors:
            for size in set(shape) - set(self._empty_jobs):
                self._empty_jobs[size] = self.recorded([self._nothing] * size)
            twins = [self._empty_jobs[size] for size in shape]
            self._floors[shape] = statistics.median(self._elapsed(twins, ("empty", shape)) for _ in range(_TRIALS))
        return seconds - self._floors[shape]

    def _elapsed(self, jobs: Sequence[Job], kind: object = None) -> float:
        """The hold allows for what submitting jobs of this `kind` took last time, so a slow driver is not timed."""
        launches = sum(job.recorded or 1 for job in jobs)
        usual = min(2 * self.call_seconds * launches, _USUAL_HOLD_SECONDS)
        hold = _SHORTEST_HOLD_SECONDS + min(max(usual, 1.5 * self._submitting.get(kind, 0)), _LONGEST_HOLD_SECONDS)
        pieces = math.ceil(hold / _USUAL_HOLD_SECONDS)
        for _ in range(pieces):
            self._queue_hold(int(hold / pieces / self._turn_seconds))
        start, began = self._backend.mark(True), time.perf_counter()
        for job in jobs:
            job.submit()
        if kind and launches <= _NEVER_BLOCKING:
            self._submitting[kind] = time.perf_counter() - began
        end = self._backend.mark(True)
        sleep_until(lambda: start.done() and end.done())
        return end.seconds_since(start)

    def _queue_hold(self, turns: int) -> None:
        self._enqueue_hold(self._hold.values[0], turns.to_bytes(4, "little"))

    def _time_a_call(self) -> float:
        start = time.perf_counter()
        self._empty_jobs[0].submit()
        return time.perf_counter() - start


@functools.cache
def stopwatch(device: Device) -> Stopwatch:
    return Stopwatch(device)
