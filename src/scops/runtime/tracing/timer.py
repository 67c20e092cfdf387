"""Times work on the device with the host out of the way.

A kernel holds the queue while the work is submitted behind it. The time that as many empty kernels take is then
subtracted, and with it the markers' own cost and the device's pause between two launches.
"""

import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scops.runtime.device import Device
from scops.runtime.marker import sleep_until
from scops.runtime.tracing.checked_call import CheckedCall

SOURCE = Path(__file__).with_suffix(".cl")
_TRIAL_TURNS, _TRIAL_LAUNCHES, _TRIALS = 1 << 18, 32, 3
_SHORTEST_HOLD_SECONDS, _USUAL_HOLD_SECONDS, _LONGEST_HOLD_SECONDS = 3e-4, 0.01, 0.3
_NEVER_BLOCKING = 512  # launches: more may fill the driver's queue, and then a longer hold only delays them


class Submission(NamedTuple):
    """One call of a back end that queues work."""

    submit: Callable[[], object]
    recorded: int = 0  # the launches in it, if it replays a recording
    owners: object = None  # what must stay alive until it has run


class DeviceTimer:
    """The timer of one device. It calls the back end directly, so it works while the queue is observed."""

    def __init__(self, device: Device) -> None:
        self._queue = device._open()
        self._backend = self._queue.backend
        program, out = device.compile(SOURCE), device.empty(1, np.float32)
        self._hold = CheckedCall.from_arguments(program["hold"], out, 0, global_size=1, local_size=1)
        self._nothing = CheckedCall.from_arguments(program["nothing"], out, global_size=1, local_size=1)
        self._enqueue_hold = self._backend.prepare(self._hold.launch)
        self._empty = {0: self.direct(self._nothing)}  # by `Submission.recorded`
        self._empty_seconds: dict[tuple[int, ...], float] = {}
        self._submitting_seconds: dict[object, float] = {}
        self._turn_seconds, self.call_seconds = 1.0, 0.0
        trial = [Submission(functools.partial(self._queue_hold, _TRIAL_TURNS))]
        self._turn_seconds = max(1e-10, min(self._elapsed(trial) for _ in range(_TRIALS)) / _TRIAL_TURNS)
        self.call_seconds = statistics.median(self._time_a_call() for _ in range(_TRIAL_LAUNCHES))

    def direct(self, call: CheckedCall) -> Submission:
        return Submission(functools.partial(self._backend.prepare(call.launch), *call.launch.values), owners=call)

    def recorded(self, calls: Sequence[CheckedCall]) -> Submission:
        recording = self._backend.record([call.launch for call in calls])
        submit = functools.partial(self._backend.replay, recording.handle, 1)
        self._queue.keep(submit, recording)
        return Submission(submit, len(calls), calls)

    def time(self, work: Sequence[Submission]) -> float:
        """Runs the work once, waits, and returns its seconds. Noise can make the result a little negative."""
        shape = tuple(submission.recorded for submission in work)
        seconds = self._elapsed(work, shape)
        if shape not in self._empty_seconds:
            for size in set(shape) - set(self._empty):
                self._empty[size] = self.recorded([self._nothing] * size)
            empty = [self._empty[size] for size in shape]
            samples = [self._elapsed(empty, ("empty", shape)) for _ in range(_TRIALS)]
            self._empty_seconds[shape] = statistics.median(samples)
        return seconds - self._empty_seconds[shape]

    def _elapsed(self, work: Sequence[Submission], kind: object = None) -> float:
        """The hold allows for what submitting work of this `kind` took last time, so a slow driver is not timed."""
        launches = sum(submission.recorded or 1 for submission in work)
        usual = min(2 * self.call_seconds * launches, _USUAL_HOLD_SECONDS)
        needed = max(usual, 1.5 * self._submitting_seconds.get(kind, 0))
        hold = _SHORTEST_HOLD_SECONDS + min(needed, _LONGEST_HOLD_SECONDS)
        pieces = math.ceil(hold / _USUAL_HOLD_SECONDS)
        for _ in range(pieces):
            self._queue_hold(int(hold / pieces / self._turn_seconds))
        start, began = self._backend.mark(True), time.perf_counter()
        for submission in work:
            submission.submit()
        if kind and launches <= _NEVER_BLOCKING:
            self._submitting_seconds[kind] = time.perf_counter() - began
        end = self._backend.mark(True)
        sleep_until(lambda: start.done() and end.done())
        return end.seconds_since(start)

    def _queue_hold(self, turns: int) -> None:
        self._enqueue_hold(self._hold.launch.values[0], turns.to_bytes(4, "little"))

    def _time_a_call(self) -> float:
        start = time.perf_counter()
        self._empty[0].submit()
        return time.perf_counter() - start


@functools.cache
def timer_of(device: Device) -> DeviceTimer:
    return DeviceTimer(device)
