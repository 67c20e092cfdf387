"""What one step of a workload launches and copies, and where its time goes. The method is the same on every API.

Everything here runs whole steps, so the workload's check holds afterwards as it did before.
"""

import math
import statistics
import time
from collections.abc import Callable, Sequence

from scops.bench.results.model import Split
from scops.bench.tracer import Call, Trace, Tracer
from scops.bench.workload import Workload
from scops.runtime.device import Device

_RUN_SECONDS = 3e-3  # of a run of steps, so that the markers' jitter is lost in it
_LONGEST_RUN = 32  # steps
_FEWEST_RUNS, _MOST_RUNS = 3, 15
_SLOW_STEP_SECONDS = 0.2  # beyond which one run must do


def split_of(traces: Sequence[Trace], seconds: float) -> Split:
    """The parts add up to `seconds`, the time of a step."""
    kernels = statistics.median(trace.kernels / trace.steps for trace in traces)
    transfers = statistics.median(trace.transfers / trace.steps for trace in traces)
    scale = seconds / (kernels + transfers) if kernels + transfers > seconds else 1.0
    return Split(kernels * scale, max(0.0, seconds - kernels - transfers), transfers * scale)


def kernels_of(workload: Workload, device: Device) -> list[Call]:
    """The first launch of each kernel in a step."""
    first: dict[object, Call] = {}
    for call in Tracer(device).follow(workload.step).calls:
        first.setdefault(call.kernel, call)
    return list(first.values())


def follow(workload: Workload, device: Device, seconds: float, budget: float) -> list[Trace]:
    """Several runs of steps that take `seconds` each."""
    tracer, steps = Tracer(device), run_length(seconds)
    traces: list[Trace] = []
    _repeat(lambda: traces.append(tracer.follow(workload.step, steps)), seconds, budget)
    return traces


def step_seconds(workload: Workload, device: Device, budget: float) -> float:
    """The median time of a step among others, with nothing in the way."""

    def run(steps: int) -> float:
        workload.step()  # keeps the device busy, so that it does not wait for the host once the clock has started
        start = device.mark()
        for _ in range(steps):
            workload.step()
        return device.mark().seconds_since(start) / steps

    began = time.perf_counter()
    rough = max(run(1), (time.perf_counter() - began) / 2)  # a driver may stamp the first marker late
    steps = math.ceil(4 * _RUN_SECONDS / rough)
    samples: list[float] = []
    _repeat(lambda: samples.append(run(steps)), rough, budget)
    return max(statistics.median(samples), 1e-9)


def run_length(seconds: float) -> int:
    return min(math.ceil(_RUN_SECONDS / max(seconds, 1e-9)), _LONGEST_RUN)


def _repeat(run: Callable[[], None], seconds: float, budget: float) -> None:
    fewest, deadline = 1 if seconds > _SLOW_STEP_SECONDS else _FEWEST_RUNS, time.perf_counter() + budget
    for count in range(1, _MOST_RUNS + 1):
        run()
        if count >= fewest and time.perf_counter() > deadline:
            return
