"""Observes a queue while a step runs: it sees every launch and copy, and times them.

Work is deferred until the step waits for it, and then runs once and in order under the device's timer. Nothing is
repeated, so the step's results stay right, and kernels whose time depends on their data see the true data.
"""

import contextlib
import functools
import math
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from scops.runtime.backends.protocol import Event
from scops.runtime.device import Device
from scops.runtime.marker import sleep_until
from scops.runtime.memory.array import Array
from scops.runtime.memory.interop import in_step
from scops.runtime.queue import HeldLaunch
from scops.runtime.tracing.checked_call import CheckedCall
from scops.runtime.tracing.timer import Submission, timer_of
from scops.runtime.tracing.trace import Trace, TracedLaunch

Step = Callable[[], object]

_MOST_DEFERRED = 256  # launches: drivers' queues hold more than this without blocking
_RUN_SECONDS = 3e-3  # of a run of steps, so that the markers' jitter is lost in it
_LONGEST_RUN = 32  # steps
_FEWEST_RUNS, _MOST_RUNS = 3, 15
_SLOW_STEP_SECONDS = 0.2  # beyond which one run must do


class _KnownBatch(NamedTuple):
    calls: list[CheckedCall]
    arrays: set[Array]
    submission: Submission


class Tracer:
    """A `LaunchObserver`. `swap` gives the call to make in the place of each; those that `single_out` picks are timed
    alone. After `follow`, `calls` has the call behind each launch of the trace.
    """

    def __init__(
        self,
        device: Device,
        swap: Callable[[CheckedCall], CheckedCall] | None = None,
        single_out: Callable[[CheckedCall], bool] | None = None,
    ) -> None:
        self._queue, self._timer = device._open(), timer_of(device)
        self._swap, self._single_out = swap, single_out
        self._lock = threading.RLock()  # the reaper's thread makes markers too
        self._deferred: list[Submission] = []
        self._deferred_launches = 0
        self._batches: dict[object, _KnownBatch] = {}
        self._trace, self._overhead = Trace(0), 0.0  # the second is the host's time inside the tracer
        self._timed_alone: dict[int, float] = {}  # seconds, by index in `calls`
        self.calls: list[CheckedCall] = []

    def follow(self, step: Step, steps: int = 1) -> Trace:
        """Runs `step` so many times. Launches from other threads are not seen."""
        queue, trace = self._queue, Trace(steps)
        queue.wait()
        self._trace, self._overhead, self._timed_alone, self.calls = trace, 0.0, {}, []
        position = queue.position
        with queue.observed_by(self):
            try:
                start = time.perf_counter()
                for _ in range(steps):
                    step()
                trace.own = time.perf_counter() - start - self._overhead
            finally:
                with self._lock:
                    self._flush()
        queue.wait()
        trace.kernels, trace.has_work = max(0.0, trace.kernels), queue.position > position
        trace.launches = [
            TracedLaunch(kernel.name, launch.global_size, launch.local_size, self._timed_alone.get(index))
            for index, (kernel, launch, _) in enumerate(self.calls)
        ]
        return trace

    def launch(self, check: Callable[[], HeldLaunch]) -> None:
        start = time.perf_counter()  # not `_busy`, whose own cost would be most of a launch's
        with self._lock:
            overhead, call = self._overhead, CheckedCall.of(check())
            self._trace.submissions += 1
            with in_step(self._queue, call.arguments):
                self._launch(call)
        self._overhead = overhead + time.perf_counter() - start

    def replay(self, launches: Sequence[HeldLaunch], recording: Any, times: int, owner: object) -> None:
        with self._busy():
            if owner not in self._batches:
                self._batches[owner] = self._read_batch(launches, recording)
            calls, arrays, submission = self._batches[owner]
            self._trace.submissions += times
            with in_step(self._queue, arrays):
                for _ in range(times):
                    if self._single_out:
                        for call in calls:
                            self._launch(call)
                    else:
                        self.calls += calls
                        self._defer(submission)

    def move(self, submit: Callable[[], None], nbytes: int) -> None:
        with self._busy():
            self._trace.submissions += 1
            self._trace.moved_bytes += nbytes
            self._defer(Submission(submit))

    def transfer(self, copy: Callable[[], object], nbytes: int) -> None:
        with self._busy():
            self._flush()
            start = time.perf_counter()
            copy()
            self._trace.transfers += time.perf_counter() - start
            self._trace.copies += 1
            self._trace.transferred_bytes += nbytes

    def order(self, submit: Callable[[], None]) -> None:
        """Another library's stream can be ordered only against work that has been submitted."""
        with self._busy():
            self._flush()
            submit()

    def mark(self, timed: bool) -> Event:
        with self._busy():
            if self._deferred:
                self._trace.waits += 1
                self._flush()
            event = self._queue.backend.mark(timed)
            sleep_until(event.done)  # here, so that the wait is not taken for the step's own time
            return event

    def _read_batch(self, launches: Sequence[HeldLaunch], recording: Any) -> _KnownBatch:
        calls = [CheckedCall.of(held) for held in launches]
        arrays = {argument for call in calls for argument in call.arguments if isinstance(argument, Array)}
        if self._swap:
            return _KnownBatch(calls, arrays, self._timer.recorded([self._swap(call) for call in calls]))
        replay = functools.partial(self._queue.backend.replay, recording, 1)
        return _KnownBatch(calls, arrays, Submission(replay, len(calls)))

    def _launch(self, call: CheckedCall) -> None:
        self.calls.append(call)
        submission = self._timer.direct(self._swap(call) if self._swap else call)
        if self._single_out and self._single_out(call):
            self._flush()
            self._deferred.append(submission)
            self._timed_alone[len(self.calls) - 1] = self._flush()
        else:
            self._defer(submission)

    def _defer(self, submission: Submission) -> None:
        self._deferred.append(submission)
        self._deferred_launches += submission.recorded or 1
        if self._deferred_launches >= _MOST_DEFERRED:
            self._flush()

    def _flush(self) -> float:
        """Runs the deferred work, and returns its time on the device."""
        submissions, self._deferred, self._deferred_launches = self._deferred, [], 0
        seconds = self._timer.time(submissions) if submissions else 0.0
        self._trace.kernels += seconds
        return seconds

    @contextlib.contextmanager
    def _busy(self) -> Iterator[None]:
        start = time.perf_counter()
        with self._lock:
            overhead = self._overhead
            yield
            self._overhead = overhead + time.perf_counter() - start


def first_calls(device: Device, step: Step) -> list[CheckedCall]:
    """Runs one step, and returns its first call of each kernel."""
    tracer = Tracer(device)
    tracer.follow(step)
    first: dict[object, CheckedCall] = {}
    for call in tracer.calls:
        first.setdefault(call.kernel, call)
    return list(first.values())


def trace_runs(tracer: Tracer, step: Step, seconds: float, budget: float) -> list[Trace]:
    """Traces several runs of steps that take `seconds` each, for about `budget` seconds in all."""
    steps = min(math.ceil(_RUN_SECONDS / max(seconds, 1e-9)), _LONGEST_RUN)
    return [tracer.follow(step, steps) for _ in _runs(seconds, budget)]


def step_seconds(device: Device, step: Step, budget: float) -> float:
    """The median time of a step in a run of steps, without a tracer."""

    def run(steps: int) -> float:
        step()  # keeps the device busy, so that it does not wait for the host once the clock has started
        start = device.mark()
        for _ in range(steps):
            step()
        return device.mark().seconds_since(start) / steps

    began = time.perf_counter()
    rough = max(run(1), (time.perf_counter() - began) / 2)  # a driver may stamp the first marker late
    steps = math.ceil(4 * _RUN_SECONDS / rough)
    return max(statistics.median(run(steps) for _ in _runs(rough, budget)), 1e-9)


def _runs(seconds: float, budget: float) -> Iterator[None]:
    """Yields once for each run that there is time for, where a step takes `seconds`."""
    fewest, deadline = 1 if seconds > _SLOW_STEP_SECONDS else _FEWEST_RUNS, time.perf_counter() + budget
    for count in range(1, _MOST_RUNS + 1):
        yield
        if count >= fewest and time.perf_counter() > deadline:
            return
