"""Times a launch. The method is the same for every API: it uses nothing but launches, batches and markers."""

import math
import numbers
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from scops.base.errors import InputError
from scops.runtime.launch.batch import Batch
from scops.runtime.queue import Queue

_FEWEST_SAMPLES = 3
_RUN_SECONDS = 5e-3  # of a run of launches between two markers, so that the markers' own cost is lost in it
_LONGEST_BATCH = 50
_EAGER_SECONDS = 2e-3


@dataclass(frozen=True)
class Timing:
    """The times of one launch, in seconds. `device` is from the device's clock, and the others from the host's."""

    compile: float  # building the program, or loading it if `cached`
    cached: bool
    first: float  # from the first call until its end was seen
    later: float  # the same for later calls, each on an idle device
    host: float  # of that, inside the call
    queue: float  # of that, neither inside the call nor running
    device: float  # for one of many launches back to back
    launches: int  # how often the kernel ran

    def __str__(self) -> str:
        cached = " (cached)" if self.cached else ""
        return (
            f"compile {time_text(self.compile)}{cached}, first launch {time_text(self.first)}, "
            f"later {time_text(self.later)}: host {time_text(self.host)}, queue {time_text(self.queue)}, "
            f"device {time_text(self.device)}"
        )


def measure(queue: Queue, launch: Callable[[], None], seconds: float, compile_seconds: float, cached: bool) -> Timing:
    if not isinstance(seconds, numbers.Real) or not 0 <= seconds < math.inf:
        raise InputError(f"seconds must be a finite number, 0 or more, not {seconds!r}")
    queue.wait()
    _, first = _alone(queue, launch)
    singles, deadline = [], time.perf_counter() + seconds / 2
    while len(singles) < _FEWEST_SAMPLES or time.perf_counter() < deadline:
        singles.append(_alone(queue, launch))
    host, later = map(statistics.median, zip(*singles, strict=True))
    device, count = _back_to_back(queue, launch, math.ceil(_RUN_SECONDS / later), seconds / 2)
    queue.wait()
    waiting = max(0.0, later - host - device)
    return Timing(compile_seconds, cached, first, later, host, waiting, device, 1 + len(singles) + count)


def _alone(queue: Queue, launch: Callable[[], None]) -> tuple[float, float]:
    """The times until the call returns and until its work has ended. An ordinary wait would sleep past that."""
    start = time.perf_counter()
    launch()
    returned = time.perf_counter()
    end = queue.mark(timed=False)
    while not end.done():
        if (waited := time.perf_counter() - start) > _EAGER_SECONDS:
            time.sleep(waited / 100)
        elif sys.platform == "win32":
            time.sleep(0)
        else:
            os.sched_yield()  # a CPU's driver may need this core
    return returned - start, time.perf_counter() - start


def _back_to_back(queue: Queue, launch: Callable[[], None], length: int, seconds: float) -> tuple[float, int]:
    """The median over runs of about `length` launches of the time for one, and how many there were in all."""
    size = min(length, _LONGEST_BATCH)
    with Batch(queue) as batch:
        for _ in range(size):
            launch()
    times, deadline = length // size, time.perf_counter() + seconds
    samples: list[float] = []
    while len(samples) < _FEWEST_SAMPLES or time.perf_counter() < deadline:
        batch.run()  # keeps the device busy, so that it does not wait for the host once the clock has started
        start = queue.mark(timed=True)
        batch.run(times)
        samples.append(queue.mark(timed=True).seconds_since(start) / (size * times))
    return statistics.median(samples), len(samples) * size * (times + 1)


def time_text(seconds: float) -> str:
    """A time, or a difference of times, to three digits."""
    size = abs(seconds)
    scale, unit = (1, "s") if size >= 0.9995 else (1e3, "ms") if size >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale if size >= 1e-9 else 0:.3g} {unit}"
