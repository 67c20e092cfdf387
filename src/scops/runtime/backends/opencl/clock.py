"""Holds a device's clock against the host's. Apple's driver counts ticks of 41.67 ns, and Mesa 22 counts nothing."""

import time
from typing import NamedTuple

import pyopencl as cl

_NANOSECOND = 1e-9
_CHECK_SECONDS, _MEASURING_SECONDS = 0.002, 0.2
_TRIES = 3
_SLACK = 1.5  # for a coarse clock


class _Stamp(NamedTuple):
    """One reading of the device's clock, and the host's times between which it was taken."""

    ticks: int
    before: float
    after: float


class ClockQueue:
    """Profiling slows every launch in its queue, so the clock is read by a tiny copy in a queue of its own.

    Not every driver stamps a marker or a fill.
    """

    def __init__(self, context: cl.Context) -> None:
        self._queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self._source, self._target = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(4)) for _ in "st")

    def read(self, after: list[cl.Event] | None = None) -> cl.Event:
        """Queues a reading, which is the event's `profile.end`."""
        event = cl.enqueue_copy(self._queue, self._target, self._source, byte_count=4, wait_for=after)
        self._queue.flush()
        return event

    def tick_seconds(self) -> float | None:
        """A nanosecond, unless the host's clock disproves it. It is None if the clock stands still."""
        first = self._stamp()
        for seconds in (_CHECK_SECONDS, _MEASURING_SECONDS):
            time.sleep(seconds)
            last = self._stamp()
            ticks, least, most = last.ticks - first.ticks, last.before - first.after, last.after - first.before
            if least / _SLACK <= ticks * _NANOSECOND <= most * _SLACK:
                return _NANOSECOND
        return (least + most) / 2 / ticks if ticks > 0 else None

    def _stamp(self) -> _Stamp:
        """The quickest of a few, as either side may be busy."""
        stamps = []
        for _ in range(_TRIES):
            before = time.perf_counter()
            (event := self.read()).wait()
            stamps.append(_Stamp(event.profile.end, before, time.perf_counter()))
        return min(stamps, key=lambda stamp: stamp.after - stamp.before)
